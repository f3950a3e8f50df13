"""Simplicial complexes: barycentric coordinates, triangulation and subdivision."""
