"""Keep fitted vertices off the training rows, so that a file does not hand a row out."""

import numpy as np
from scipy.spatial import cKDTree

from smnn_compile.geometry import norms
from smnn_compile.geometry.neighbours import TREE_DIMENSIONS, distance_keys, row_blocks

# As shares of a row's spacing: how near a vertex may be, and how far one that is nearer moves.
TOO_NEAR, CLEAR = 0.125, 0.2


def off_the_rows(
    points: np.ndarray, X: np.ndarray, own: np.ndarray, promised: np.ndarray
) -> np.ndarray:
    """Move each point that is almost a row, in the net's own metric or in the promise's.

    A row's spacing is at most its distance to any other row, in any metric.
    """
    # Equal rows have equal projections, and sorting those is much faster than sorting rows.
    direction = np.random.default_rng(0).standard_normal(X.shape[1]) * own
    middle = np.median(points, axis=0)
    keys = [((X[block] - middle) * direction).sum(axis=1) for block in row_blocks(*X.shape)]
    rows = np.unique(np.concatenate(keys), return_index=True)[1]
    if len(rows) < 2:
        return points

    def too_near(
        points: np.ndarray, scale: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        first, second = X[_two_nearest(points, X, rows, scale).T]
        away, spacing = (norms.length((first - other) * scale, 2) for other in (points, second))
        near = away < TOO_NEAR * spacing
        return near, first[near], (first - second)[near]

    points = points.copy()
    near, row, outwards = too_near(points, own)
    # Straight away from the row, so that several at one row keep their order, and do not tie.
    offset = points[near] - row
    heading = np.where(offset.any(axis=1, keepdims=True), offset, outwards)
    lengths = norms.length(outwards * own, 2) / norms.length(heading * own, 2)
    points[near] += CLEAR * lengths[:, None] * heading
    if not np.array_equal(own, promised):
        # In the net's metric these may be far from the row, so move only the column that
        # changes the net least.
        near, row, outwards = too_near(points, promised)
        j = int(np.argmax(promised / own))
        points[near, j] = row[:, j] + CLEAR * norms.length(outwards * promised, 2) / promised[j]
    return points


def _two_nearest(
    points: np.ndarray, X: np.ndarray, rows: np.ndarray, scale: np.ndarray
) -> np.ndarray:
    """[n, 2]: which of these rows are nearest to each point."""
    middle = np.median(points, axis=0)
    P, each = (points - middle) * scale, np.arange(len(points))
    if X.shape[1] <= TREE_DIMENSIONS:
        tree = cKDTree((X[rows] - middle) * scale, balanced_tree=False)
        return np.asarray(rows[tree.query(P, 2)[1]])
    found, least = np.zeros((len(P), 2), np.int64), np.full((len(P), 2), np.inf)
    for block in row_blocks(len(rows), max(P.shape)):
        squares = distance_keys(P, (X[rows[block]] - middle) * scale)
        for _ in range(2):
            best = squares.argmin(axis=1)
            least = np.column_stack([least, squares[each, best]])
            found = np.column_stack([found, rows[block][best]])
            squares[each, best] = np.inf
        order = np.argsort(least, axis=1, kind="stable")[:, :2]
        least, found = (np.take_along_axis(part, order, axis=1) for part in (least, found))
    return found
