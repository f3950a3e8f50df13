"""Choose how far the witness complex reaches."""

import numpy as np

from smnn_compile.geometry.neighbours import distance_keys, row_blocks
from smnn_compile.geometry.rounding import to_grid
from smnn_compile.geometry.space import Space

TAUS = 1 + 2.0 ** np.arange(-4, 4.5, 0.5)
SAMPLE_ROWS = 2000
# A class that scores 0 would make the log loss infinite, so count it as one in this many.
FLOOR = 1e-3


def choose_tau(
    space: Space, vertices: np.ndarray, labels: np.ndarray, X: np.ndarray, y: np.ndarray, seed: int
) -> float:
    """The τ of least log loss on some rows. A row that is itself a vertex is scored without it."""
    count = min(SAMPLE_ROWS, int(2e10 / vertices.size) + 100)
    rows = np.random.default_rng(seed).permutation(len(X))[:count]
    order = np.argsort(labels, kind="stable")
    V = space.place(vertices[order])
    classes, starts = np.unique(labels[order], return_index=True)
    losses = np.zeros(len(TAUS))
    for block in row_blocks(len(rows), len(V)):
        z, truth = space.place(to_grid(X[rows[block]], space.dtype)), y[rows[block]]
        squares = distance_keys(z, V) + np.einsum("ij,ij->i", z, z)[:, None]
        nearest = squares.argmin(axis=1)
        itself = np.flatnonzero((V[nearest] == z).all(axis=1) & (len(V) > 1))
        squares[itself, nearest[itself]] = np.inf
        by_class = np.maximum(np.minimum.reduceat(squares, starts, axis=1), 1e-100)
        ratios = by_class / by_class.min(axis=1, keepdims=True)
        for i, tau in enumerate(TAUS):
            scores = np.maximum(tau - ratios, 0)
            own = (scores * (classes == truth[:, None])).sum(axis=1) / scores.sum(axis=1)
            losses[i] -= np.log(own + FLOOR).sum()
    return float(TAUS[losses.argmin()])
