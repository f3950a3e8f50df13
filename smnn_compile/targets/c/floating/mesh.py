"""The Delaunay net's map, from tables of indices alone. The band keeps the promise, not this."""

import numpy as np

from smnn_compile.errors import InputError
from smnn_compile.geometry.space import Space
from smnn_compile.ir import ops
from smnn_compile.targets.c.floating.code import Code, Function
from smnn_compile.targets.c.floating.vertices import search
from smnn_compile.targets.c.program import require


def simplicial_map(code: Code, op: ops.SimplicialMap | ops.DenseMap, features: Space) -> Function:
    """A walk from the nearest vertex finds the simplex."""
    if op.certified:
        raise InputError(
            "The subdivided complex has no C code. Build the model with --complex witness or "
            "delaunay."
        )
    if isinstance(op, ops.DenseMap):
        raise InputError("The dense form has no C code. Build the model without --form dense.")
    mesh = op.mesh
    count, corners = mesh.simplices.shape
    # The enclosing simplex's corners follow the vertices.
    n = len(mesh.points) - corners
    require((mesh.labels[n:] == op.k).all(), "an enclosing simplex with a class")
    nearest = search(code, features, mesh.points[:n], mesh.labels[:n], op.k)
    require(n == len(code.stored), "a mesh of only some vertices")
    places = np.argsort(np.argsort(mesh.labels[:n], kind="stable"))
    simplices = np.append(places, n + np.arange(corners))[mesh.simplices]
    simplex_at = np.zeros(n + corners, int)
    simplex_at[simplices] = np.arange(count)[:, None]
    code.add_helper("vertex")
    code.add(
        "simplicial_map",
        outer=mesh.points[n:],
        simplices=simplices,
        neighbours=_neighbours(simplices),
        simplex_at=simplex_at[:n],
    )
    code.stack_bytes += 8 * corners * (corners + 1) + 128
    # The walk and then the search of every simplex each solve for at most `count` of them.
    code.work += (2 * count + 1) * (corners + 1) ** 3 + corners * (corners + op.k + 2)
    return nearest._replace(name="simplicial_map")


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
