"""Distances to vertices: the witness scores and the band."""
