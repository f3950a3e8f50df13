"""The simplicial-map net: labelled vertices, a complex and a band."""
