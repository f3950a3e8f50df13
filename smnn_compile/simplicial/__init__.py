"""The simplicial-map net: labelled vertices, a complex that gives scores, and the band."""
