"""The curved net: a monotone curve for each column, and a plane for each vertex."""
