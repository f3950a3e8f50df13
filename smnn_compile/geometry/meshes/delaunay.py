"""The Delaunay complex of the vertices, inside a simplex whose corners are unknown."""

import itertools
from dataclasses import replace

import numpy as np
from scipy.spatial import ConvexHull, QhullError, cKDTree

from smnn_compile.geometry import norms
from smnn_compile.geometry.meshes.mesh import Mesh, charts_of, edge_vectors
from smnn_compile.geometry.space import Space

HEIGHT_JITTER = 1e-3
THINNEST = 64  # a simplex is at least this many roundings of its shortest edge thick
UNEVEN = "the vertices are too unevenly spaced for double precision"


class LostVerticesError(ArithmeticError):
    """Double precision cannot triangulate these points."""


def triangulate(space: Space, vertices: np.ndarray, labels: np.ndarray, k: int, seed: int) -> Mesh:
    points = np.vstack([vertices, enclosing_simplex(space, vertices)])
    simplices = anchored(space, points, _lower_hull(space.place(points), len(vertices), seed))
    mesh = without_flats(space, Mesh(points, np.append(labels, [k] * (space.d + 1)), simplices))
    lost = np.count_nonzero(np.bincount(mesh.simplices.ravel(), minlength=len(points)) == 0)
    if lost:
        raise LostVerticesError(f"the triangulation loses {lost:,} of {len(vertices):,} vertices")
    return mesh


def enclosing_simplex(space: Space, vertices: np.ndarray) -> np.ndarray:
    """The corners of a regular simplex around the enclosure and the vertices."""
    d = space.d
    corners = np.vstack([np.eye(d), np.full(d, (1 - np.sqrt(d + 1)) / d)])
    corners -= corners.mean(axis=0)
    corners /= norms.length(corners, 2)[:, None]
    # Rounding must not pull a corner back inside, however coarse the file's type is out there.
    step = norms.length(np.spacing(np.abs(space.centre).astype(space.dtype)) * space.weights, 2)
    inradius = 1.1 * max(space.reach, norms.length(space.place(vertices), 2).max()) + 2 * step
    return space.unplace(corners * d * inradius)


def anchored(space: Space, points: np.ndarray, simplices: np.ndarray) -> np.ndarray:
    """The simplices in a fixed order, each led by an end of its shortest edge.

    Coordinates are computed from the anchor, and are most exact near it. Neighbours come close
    together in the order, and so in memory.
    """
    order = cKDTree(space.place(points), leafsize=1).indices.astype(np.int32)
    ranks = np.sort(np.argsort(order)[simplices], axis=1)
    simplices = order[ranks[np.lexsort(ranks.T[::-1])]]
    ends, lengths = squared_edge_lengths(space, points, simplices)
    rows, first = np.arange(len(simplices)), ends[lengths.argmin(axis=0), 0]
    simplices[rows, 0], simplices[rows, first] = simplices[rows, first], simplices[rows, 0]
    return simplices


def squared_edge_lengths(
    space: Space, points: np.ndarray, simplices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of corners, [E, 2], and each pair's squared length in each simplex, [E, S]."""
    ends = np.array(list(itertools.combinations(range(space.d + 1), 2)))
    corners = [points.take(corner, axis=0) for corner in simplices.T]
    return ends, np.array([(corners[i] - corners[j]) ** 2 @ space.weights**2 for i, j in ends])


def _lower_hull(Z: np.ndarray, n: int, seed: int) -> np.ndarray:
    """Lift to the paraboloid. Raising each height a little breaks the ties of a lattice."""
    Z = Z - np.median(Z[:n], axis=0)
    tree = cKDTree(Z, balanced_tree=False)
    spacing = tree.query(Z[:n], k=[2])[0][:, 0]
    heights = np.einsum("ij,ij->i", Z, Z)
    # Below this, Qhull may keep every vertex and still join the wrong ones.
    simplex_size = np.median(tree.query(Z[: n : n // 1000 + 1], k=[Z.shape[1] + 2])[0])
    if simplex_size**2 < 64 * np.finfo(float).eps * heights.max():
        raise LostVerticesError(UNEVEN)
    heights[:n] += HEIGHT_JITTER * np.random.default_rng(seed).random(n) * spacing**2
    try:
        # Q5 skips a last pass that only measures the hull's thickness.
        facets = ConvexHull(np.column_stack([Z, heights]), qhull_options="Q5").simplices
    except QhullError as error:
        raise LostVerticesError(UNEVEN) from error
    # The only upper facet is the enclosing simplex itself.
    return facets[facets.min(axis=1) < n]


def without_flats(space: Space, mesh: Mesh) -> Mesh:
    """Drop slivers so thin that their coordinates are rounding noise. Neighbours cover them."""
    edges = edge_vectors(space, mesh.points, mesh.simplices)
    gradients = charts_of(space, mesh).gradients
    shortest = np.einsum("sij,sij->is", edges, edges).min(axis=0)
    steepest = np.einsum("sij,sij->is", gradients, gradients).max(axis=0)
    with np.errstate(invalid="ignore"):
        solid = np.sqrt(shortest * steepest) * space.errors.roundings(THINNEST) <= 1
    return mesh if solid.all() else replace(mesh, simplices=mesh.simplices[solid])
