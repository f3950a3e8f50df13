"""How far apart the classes of a dataset are."""

from typing import NamedTuple

import numpy as np

from smnn_compile.geometry.neighbours import RivalSearch, distinct_rows, most_points
from smnn_compile.geometry.space import Space


class Separation(NamedTuple):
    distance: float  # in the promise's norm and units
    rows: tuple[int, int]
    exact: bool  # else it comes from a sample, and is an upper bound


def separation_of(space: Space, X: np.ndarray, y: np.ndarray) -> Separation | None:
    """The closest two rows of different classes. None if there is one class, or if all such
    rows differ in an exact column.
    """
    if y.min() == y.max():
        return None
    rows, most = np.arange(len(X)), most_points(space.d, space.norm)
    if len(rows) > most:
        # One row of each class, so that the sample has a pair.
        sample = np.random.default_rng(0).choice(len(X), most // 2, replace=False)
        rows = np.union1d(sample, np.unique(y, return_index=True)[1])
    exact = len(rows) == len(X)
    rows = rows[np.sort(distinct_rows(np.column_stack([X[rows], y[rows]]))[0])]
    points = _in_units(space, X[rows])
    rivals = RivalSearch(points, y[rows], space.norm).of(closest_only=True)
    i = int(rivals.distance.argmin())
    a, b = sorted((int(rows[i]), int(rows[rivals.which[i]])))
    distance = float(space.moves.distance(X[a] - X[b]))
    return Separation(distance, (a, b), exact or distance == 0) if distance < np.inf else None


def _in_units(space: Space, X: np.ndarray) -> np.ndarray:
    """Points whose distances rank pairs of rows as the promise's do."""
    moving = space.moves.units > 0
    points = (X - space.centre)[:, moving] / space.moves.units[moving]
    points /= np.abs(points).max(initial=0) or 1
    if moving.all():
        return np.asarray(points)
    # One more axis puts rows that differ in an exact column farther apart than any that do not.
    return np.column_stack([points, 4 * space.d * distinct_rows(X[:, ~moving])[1]])
