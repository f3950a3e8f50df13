"""Finer meshes of the same space: barycentric subdivision, and splitting longest edges."""

import itertools

import numpy as np

from smnn_compile.geometry.meshes.delaunay import squared_edge_lengths
from smnn_compile.geometry.neighbours import distinct_rows
from smnn_compile.geometry.space import Space
from smnn_compile.rounding.floats import to_grid


def barycentric(
    space: Space, points: np.ndarray, simplices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One simplex for each chain of faces, with the faces' barycentres as its corners."""
    corners = range(simplices.shape[1])
    simplices, points_so_far, count = np.sort(simplices, axis=1), [points], len(points)
    centre_of: dict[tuple[int, ...], np.ndarray] = {(i,): simplices[:, i] for i in corners}
    for size in range(2, len(corners) + 1):
        subsets = list(itertools.combinations(corners, size))
        faces = np.concatenate([simplices[:, subset] for subset in subsets])
        first, which = distinct_rows(faces)
        centre_of |= dict(zip(subsets, np.split(count + which, len(subsets)), strict=True))
        points_so_far.append(to_grid(points[faces[first]].mean(axis=1), space.dtype))
        count += len(first)
    chains = [
        np.column_stack([centre_of[tuple(sorted(order[: i + 1]))] for i in corners])
        for order in itertools.permutations(corners)
    ]
    return np.concatenate(points_so_far), np.concatenate(chains)


def split_longest_edges(
    space: Space, points: np.ndarray, simplices: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Halve the longest edge of as many wanted simplices as can be done at once.

    An edge is split in every simplex around it, so the mesh stays a complex. Returns the points,
    which simplices were split, and their halves.
    """
    ends, lengths = squared_edge_lengths(space, points, simplices)
    a, b = (simplices.T[end].astype(np.int64) for end in ends.T)
    keys, edges = np.unique(np.minimum(a, b) * len(points) + np.maximum(a, b), return_inverse=True)
    edges, each = edges.reshape(a.shape), np.arange(len(simplices))
    # Ranks break ties in length the same way in every simplex.
    length, rank = np.empty(len(keys)), np.empty(len(keys), np.int64)
    length[edges] = lengths
    rank[np.argsort(length, kind="stable")] = np.arange(1, len(keys) + 1)
    longest = edges[rank[edges].argmax(axis=0), each]

    marked = np.zeros(len(keys), bool)
    marked[longest[wanted]] = True
    # A neighbour with a much longer edge splits that first, or it would grow ever thinner.
    thin = (marked[edges] & (16 * lengths < length[longest])).any(axis=0)
    marked[longest[thin]] = True

    # Each simplex votes for its longest marked edge, and an edge needs all its simplices' votes.
    slot = (rank * marked)[edges].argmax(axis=0)
    choice = edges[slot, each]
    chosen = marked & (np.bincount(choice, minlength=len(keys)) == np.bincount(edges.ravel()))
    split = chosen[choice]
    first, second = np.divmod(keys[chosen], len(points))
    middles = to_grid((points[first] + points[second]) / 2, space.dtype)
    halves = np.stack([simplices[split]] * 2)
    for half, end in zip(halves, ends[slot[split]].T, strict=True):
        half[np.arange(len(half)), end] = len(points) + (np.cumsum(chosen) - 1)[choice[split]]
    return np.vstack([points, middles]), split, np.concatenate(halves)
