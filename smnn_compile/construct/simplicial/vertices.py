"""Vertices taken from the rows as they are."""

import numpy as np
from scipy.spatial.distance import cdist

from smnn_compile.geometry import norms
from smnn_compile.geometry.neighbours import RivalSearch, distinct_rows, row_blocks
from smnn_compile.geometry.separation import Separation
from smnn_compile.geometry.space import Space


def with_majority_labels(X: np.ndarray, y: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct point once, with its majority's label. A tie is k, unknown."""
    first, point = distinct_rows(X)
    pairs, votes = np.unique(point * (k + 1) + y, return_counts=True)
    point, label = np.divmod(pairs, k + 1)
    starts = np.flatnonzero(np.diff(point, prepend=-1))
    leads = votes == np.maximum.reduceat(votes, starts)[point]
    labels = np.empty(len(first), np.int64)
    labels[point[leads]] = label[leads]
    labels[np.bincount(point[leads]) > 1] = k
    order = np.argsort(first)
    return X[first[order]], labels[order]


def keep_their_labels(
    space: Space, X: np.ndarray, y: np.ndarray, separation: Separation | None, radius: float
) -> bool:
    """Whether it is known that r < ‖p−q‖₂²/‖p−q‖∗ for all rows p and q of different classes."""
    if separation is None:
        return True
    if not (separation.exact and radius < separation.distance):
        return False
    if space.norm == 2 or radius == 0:
        return True
    Z, widths = space.place(X), space.allowed * (radius / space.radius)
    # Only a rival within the longest move can fail.
    close = RivalSearch(Z, y).of().distance <= norms.longest(widths, space.norm)
    Z, y = Z[close], y[close]
    for block in row_blocks(len(Z), len(Z)):
        spans = cdist(Z[block] * widths, Z * widths, norms.SCIPY_METRIC[norms.DUAL[space.norm]])
        fails = cdist(Z[block], Z, "sqeuclidean") <= spans
        if (fails & (y[block, None] != y)).any():
            return False
    return True


def contested_sizes(vertices: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """[d]: the most that min(|p|, |q|) can be in each column, for p and q of different classes.

    It is 0 in a column where all vertices agree, as no input there moves a bisector.
    """
    largest = np.zeros((labels.max() + 2, vertices.shape[1]))
    np.maximum.at(largest, labels, np.abs(vertices))
    second = np.maximum(np.sort(largest, axis=0)[-2], np.finfo(float).tiny)
    return np.asarray(second * (np.ptp(vertices, axis=0) > 0))
