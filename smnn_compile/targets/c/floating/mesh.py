"""The Delaunay net's map, from tables of indices alone. The band keeps the promise, not this."""

import numpy as np

from smnn_compile.geometry.meshes.mesh import Mesh
from smnn_compile.ir.mathematical import ON_A_FACE
from smnn_compile.targets.c.floating.source import Source

# The comments above the constants.
MESH = "The triangulation. A simplex's neighbour i is across the facet opposite its corner i."


def add_mesh(source: Source, mesh: Mesh, order: np.ndarray) -> None:
    """`order` lists the vertices as they are stored. The enclosing simplex's corners follow."""
    n, (count, corners) = len(order), mesh.simplices.shape
    simplices = np.append(np.argsort(order), n + np.arange(corners))[mesh.simplices]
    simplex_at = np.zeros(n + corners, int)
    simplex_at[simplices] = np.arange(count)[:, None]
    source.define(MESH, SIMPLICES=count, ON_A_FACE=ON_A_FACE)
    source.table(MESH, "outer", mesh.points[n:])
    source.table(MESH, "simplices", simplices)
    source.table(MESH, "neighbours", _neighbours(simplices))
    source.table(MESH, "simplex_at", simplex_at[:n])
    source.stack_bytes += 8 * corners * (corners + 1) + 128
    source.include("mesh.c")


def _neighbours(simplices: np.ndarray) -> np.ndarray:
    """The simplex across the facet opposite each corner, or their count where there is none."""
    count, corners = simplices.shape
    facets = np.stack([np.delete(simplices, i, axis=1) for i in range(corners)], axis=1)
    facets = np.sort(facets.reshape(count * corners, -1), axis=1)
    order = np.lexsort(facets.T)
    shared = (facets[order[:-1]] == facets[order[1:]]).all(axis=1)
    one, other = order[:-1][shared], order[1:][shared]
    neighbours = np.full(count * corners, count)
    neighbours[one], neighbours[other] = other // corners, one // corners
    return neighbours.reshape(count, corners)
