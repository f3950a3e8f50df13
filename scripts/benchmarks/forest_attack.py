"""Search a box around each row for a point that a random forest gets wrong.

A forest's answer changes only across its thresholds, so the search steps across those on the
current point's own paths. A row that it fails to break may still be breakable.
"""

from typing import Any

import numpy as np

RESTARTS, STEPS, MOVES = 12, 6, 24
# Each restart keeps this share of the rows, those nearest to breaking, but never fewer than FEW.
KEPT, FEW = 0.7, 100


def survives(forest: Any, X: np.ndarray, y: np.ndarray, tolerances: np.ndarray) -> np.ndarray:
    """[n]: whether every point that was tried within the row's tolerances got its class."""
    rng, y = np.random.default_rng(0), np.searchsorted(forest.classes_, y)
    low, high = _at_least(X - tolerances), -_at_least(-X - tolerances)
    # The forest reads float32, and an exact column may hold no such number.
    low, high = np.minimum(low, X.astype(np.float32)), np.maximum(high, X.astype(np.float32))
    least = _leads(forest, X[:, None], y)[:, 0]
    rows = np.flatnonzero(least > 0)
    for restart in range(RESTARTS):
        if not len(rows):
            break
        corners = np.where(rng.random(X[rows].shape) < 0.5, low[rows], high[rows])
        starts = corners if restart else X[rows].astype(np.float32)
        found = _descend(forest, starts, y[rows], low[rows], high[rows], rng)
        least[rows] = np.minimum(least[rows], found)
        rows = rows[least[rows] > 0]
        rows = rows[np.argsort(least[rows])[: max(FEW, int(KEPT * len(rows)))]]
    return np.asarray(least > 0)


def _descend(
    forest: Any,
    X: np.ndarray,
    y: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """[n]: the least lead that greedy steps reach."""
    each, leads = np.arange(len(X)), _leads(forest, X[:, None], y)[:, 0]
    for _ in range(STEPS):
        features, values = _crossings(forest, X, low, high, rng)
        tried = np.repeat(X[:, None], MOVES + 1, axis=1)
        tried[each[:, None], np.arange(MOVES), features] = values
        found = _leads(forest, tried[:, :MOVES], y)
        # The last try makes every move that gains, and in each column the best one last.
        for move in np.argsort(-found, axis=1).T:
            i = each[found[each, move] < leads]
            tried[i, MOVES, features[i, move[i]]] = values[i, move[i]]
        found = np.hstack([found, _leads(forest, tried[:, MOVES:], y)])
        best = found.argmin(axis=1)
        X = np.where((found[each, best] <= leads)[:, None], tried[each, best], X)
        leads = np.minimum(leads, found[each, best])
    return leads


def _crossings(
    forest: Any, X: np.ndarray, low: np.ndarray, high: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """[n, MOVES] features and values. Each turns some tree the other way, within the box."""
    row, node = forest.decision_path(X)[0].nonzero()
    feature = np.concatenate([tree.tree_.feature for tree in forest])[node]
    threshold = np.concatenate([tree.tree_.threshold for tree in forest])[node]
    inside = (feature >= 0) & (low[row, feature] <= threshold) & (threshold < high[row, feature])
    row, feature, threshold = row[inside], feature[inside], threshold[inside]
    below = -_at_least(-threshold)
    value = np.where(X[row, feature] <= threshold, np.nextafter(below, np.float32(np.inf)), below)
    # Half the moves go on to the box's face, past every threshold on the way.
    face = np.where(value > below, high[row, feature], low[row, feature])
    value = np.where(rng.random(len(value)) < 0.5, face, value)

    features, values = np.zeros((len(X), MOVES), int), np.repeat(X[:, :1], MOVES, axis=1)
    order = np.lexsort((rng.random(len(row)), row))
    rank = np.arange(len(row)) - np.searchsorted(row[order], row[order])
    chosen, rank = order[rank < MOVES], rank[rank < MOVES]
    features[row[chosen], rank], values[row[chosen], rank] = feature[chosen], value[chosen]
    return features, values


def _leads(forest: Any, points: np.ndarray, y: np.ndarray) -> np.ndarray:
    """[n, m, d] → [n, m]: the true class's lead, positive just where the forest is right."""
    n, m, d = points.shape
    votes = forest.predict_proba(points.reshape(-1, d)).reshape(n, m, -1)
    right = votes.argmax(axis=2) == y[:, None]
    own = votes[np.arange(n), :, y]
    votes[np.arange(n), :, y] = 0
    return np.asarray(own - votes.max(axis=2) + 1e-9 * right)


def _at_least(values: np.ndarray) -> np.ndarray:
    """Round up to float32."""
    near = values.astype(np.float32)
    return np.where(near < values, np.nextafter(near, np.float32(np.inf)), near)
