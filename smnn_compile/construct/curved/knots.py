"""Where a column's ramps start and stop, before any is learned."""

from dataclasses import replace

import numpy as np

from smnn_compile.geometry.curves import Curves
from smnn_compile.geometry.space import Space
from smnn_compile.rounding.floats import half_step, to_grid

RAMPS = 20
# This share of the rows is beyond each end of a curve, and enough that one wild value is.
TAIL, TAIL_ROWS = 0.002, 2.5
# A value is common if this share of the rows have it, and at least this many.
COMMON_SHARE, COMMON_ROWS = 0.04, 5
CLEARANCE = 1.1  # a curve is flat for this many tolerances on each side of a common value
SHORTEST = 256  # of a ramp, in roundings of its ends


def first_curves(space: Space, X: np.ndarray) -> Curves:
    """Ramps between quantiles. They rise by the root of their length, which tames long tails."""
    ramps = [_ramps(space, column, j) for j, column in enumerate(X.T)]
    feature = np.repeat(np.arange(space.d), [len(start) for start, _ in ramps])
    start, stop = (np.concatenate(ends) for ends in zip(*ramps, strict=True))
    curves = Curves(feature, start, stop, np.sqrt(stop - start))
    shares = curves.height / curves.top[feature]
    return replace(curves, height=to_grid(shares, "float32"))


def _ramps(space: Space, column: np.ndarray, j: int) -> tuple[np.ndarray, np.ndarray]:
    """No knot is a row's value: it is beside a common value, or halfway between two others."""
    values, counts = np.unique(column, return_counts=True)
    if len(values) == 1:
        return any_ramp(space, j)
    common = counts >= max(COMMON_ROWS, COMMON_SHARE * len(column))
    # One value must not use up the knots. They are closer in the tails, where rows are far apart.
    ranks = np.cumsum(np.minimum(counts, len(column) // RAMPS + 1))
    tail = max(TAIL, TAIL_ROWS / ranks[-1])
    levels = tail + (1 - 2 * tail) * np.sin(np.linspace(0, np.pi / 2, RAMPS + 1)) ** 2
    at = np.unique(ranks.searchsorted(levels * ranks[-1]))
    below = values[np.maximum(at - 1, 0)]
    above = values[np.minimum(at + 1, len(values) - 1)]
    value = values[at]
    half = CLEARANCE * space.moves.half_at(np.repeat(value[:, None], space.d, axis=1))[:, j]
    halfway = (value + np.where(above > value, above, below)) / 2
    # A ramp stops before each knot, and the next starts after it.
    before = np.where(common[at], value - np.maximum(half, (value - below) / 4), halfway)
    after = np.where(common[at], value + np.maximum(half, (above - value) / 4), halfway)
    start, stop = np.maximum.accumulate(after)[:-1], before[1:]
    long = stop - start > SHORTEST * half_step(np.maximum(-start, stop), space.dtype)
    if long.any() and len(values) > 2:
        return start[long], stop[long]
    # One ramp across the middle, as for an indicator.
    quarter = (values[-1:] - values[0]) / 4
    if quarter > SHORTEST * half_step(np.abs(values).max(), space.dtype):
        return values[0] + quarter, values[-1] - quarter
    return any_ramp(space, j)


def any_ramp(space: Space, j: int) -> tuple[np.ndarray, np.ndarray]:
    """For a column that says nothing. It is on the side of the centre that has more room."""
    centre, (low, high) = space.centre[j], (end[j] for end in space.ends)
    length = max(1 / space.metric.scale[j], abs(centre))
    room = max(high - centre, centre - low) or length
    side = 1 if high - centre >= centre - low else -1
    start, stop = np.sort(centre + side * min(length, room) * np.array([0.25, 0.75]))
    return np.array([start]), np.array([stop])
