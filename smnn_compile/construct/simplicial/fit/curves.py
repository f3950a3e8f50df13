"""The curves that a fit of many vertices may choose, from the rows and the tolerance alone.

They rise about as far as their columns do, so the straight fit's metric suits them too.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from smnn_compile.construct.training.rows import tame
from smnn_compile.geometry.curves import Curves
from smnn_compile.geometry.neighbours import row_blocks
from smnn_compile.geometry.space import Space
from smnn_compile.rounding.floats import to_grid

SAMPLE_ROWS = 20_000
LEAST_SHARED = 5  # no knot marks a value that fewer rows have
MOST_LEVELS = 32
STEP_SHARE = 1 / 3  # a step rises over this much of the sparse stretch between two levels
# A column has a long tail if it correlates less than this with its compressed self.
SEGMENTS, LONG_TAILED = 6, 0.95
# Curves are worth a trial if they leave at most this share of the rows' summed half-widths.
NARROWER = 0.99
# Across many features, a box's band is about its summed half-widths over √d. In norms 1 and 2,
# curves cannot make up for one that is this many times the ball's.
MANY_FEATURES, WIDER = 225, 3

Ramps = list[tuple[float, float, float]]  # start, stop and height


class Column(NamedTuple):
    x: np.ndarray  # ascending
    t: np.ndarray  # each value's tolerance
    low: float  # the curve's ends
    high: float


def candidate_curves(space: Space, X: np.ndarray) -> list[Curves]:
    """Those that differ enough from straight lines, and from each other, to deserve a trial."""
    X = np.sort(X[:: len(X) // SAMPLE_ROWS + 1], axis=0)
    T = space.moves.half_at(X)
    columns = [_column(*parts) for parts in zip(X.T, T.T, *space.ends, strict=True)]

    def width(curves: Curves) -> float:
        return float(np.mean(box_of(curves, space, X)[1], axis=0, dtype=float).sum())

    straight, stepped, compressed = (
        _curves(columns, rule, space.dtype) for rule in (_straight, _stepped, _compressed)
    )
    found = []
    whole = space.radius / 2 * space.moves.units @ space.metric.scale
    most = 0.8 * width(straight)
    if space.norm != np.inf and space.d > MANY_FEATURES:
        most = min(most, WIDER * whole / space.d**0.5)
    if width(stepped) < most:
        found.append(stepped)
    # In other norms the box is much wider than the ball, unless the curves are flat at the rows.
    if space.norm == np.inf or not space.radius:
        if width(straight) < NARROWER * whole:
            found.append(straight)
        if len(compressed.start) > len(straight.start):
            found.append(compressed)
    return found


def box_of(curves: Curves, space: Space, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The boxes that hold these rows' true features: centres, and half-widths in the metric."""
    centre, half = np.empty(X.shape), np.empty(X.shape, np.float32)
    for rows in row_blocks(len(X), len(curves.start)):
        t = space.moves.half_at(X[rows])
        low, high = curves(X[rows] - t), curves(X[rows] + t)
        centre[rows] = (low + high) / 2
        half[rows] = np.minimum((high - low) / 2 * space.metric.scale, np.finfo(np.float32).max)
    return centre, half


def _column(x: np.ndarray, t: np.ndarray, least: float, most: float) -> Column:
    """On a curve that reached a wild value, the file's type could not tell the others apart."""
    kept = tame(np.abs(x - np.median(x)))
    return Column(x[kept], t[kept], *_ends(x[kept], t[kept], least, most))


def _curves(columns: list[Column], rule: Callable[[Column], Ramps], dtype: str) -> Curves:
    ramps = [(j, *ramp) for j, column in enumerate(columns) for ramp in _fit(rule, column, dtype)]
    feature, start, stop, height = np.array(ramps).T
    return Curves(feature.astype(np.int64), start, stop, height)


def _fit(rule: Callable[[Column], Ramps], column: Column, dtype: str) -> Ramps:
    """The rule's ramps in the file's type, or one straight ramp if that type loses any."""
    ramps = to_grid(np.array(rule(column)), dtype)
    if not (ramps[:, 0] < ramps[:, 1]).all():
        start = to_grid(np.array(column.low), dtype)
        stop = max(to_grid(np.array(column.high), dtype), np.nextafter(start.astype(dtype), np.inf))
        return [(float(start), float(stop), float(stop - start))]
    return ramps.tolist()


def _straight(column: Column) -> Ramps:
    return [(column.low, column.high, column.high - column.low)]


def _stepped(column: Column) -> Ramps:
    """Flat within the tolerance of each level, with one ramp from each to the next."""
    x, t, low, high = column
    levels = _levels(column)
    if not 0 < len(levels) <= MOST_LEVELS:
        return _straight(column)
    first, last = levels[0], levels[-1]
    ramps = []
    if x[0] < x[first] - 2 * t[first] and low < x[first] - 2 * t[first]:
        ramps.append((low, x[first] - 1.25 * t[first], x[first] - low))
    for a, b in pairwise(levels):
        start, stop = x[a] + t[a], x[b] - t[b]
        below, before_b = x.searchsorted([x[a] - t[a], stop])
        after_a, above = x.searchsorted([start, x[b] + t[b]], "right")
        sparse = before_b - after_a < (above - below) / 2
        spare = (stop - start) * (1 - STEP_SHARE) if sparse else min(t[a], stop - start) / 2
        # The rarer level gets more of the stretch, which evens out the two sides of the step.
        to_a = np.clip((above - before_b) / (above - before_b + after_a - below), 1 / 6, 5 / 6)
        ramps.append((start + to_a * spare, stop - (1 - to_a) * spare, x[b] - x[a]))
    if x[-1] > x[last] + 2 * t[last] and high > x[last] + 2 * t[last]:
        ramps.append((x[last] + 1.25 * t[last], high, high - x[last]))
    return ramps or _straight(column)


def _levels(column: Column) -> list[int]:
    """The positions of values at which the rows gather. No two are within their tolerances."""
    x, t, _, _ = column
    _, firsts, counts = np.unique(x, return_index=True, return_counts=True)
    shared = (counts >= LEAST_SHARED) & (t[firsts] > 0)
    firsts, counts = firsts[shared], counts[shared]

    def within(reach: np.ndarray) -> np.ndarray:
        return x.searchsorted(x[firsts] + reach, "right") - x.searchsorted(x[firsts] - reach)

    gathered = 2 * within(t[firsts] / 4) > within(2 * t[firsts])
    levels: list[int] = []
    for i in firsts[gathered][np.argsort(-counts[gathered], kind="stable")]:
        if (np.abs(x[levels] - x[i]) > 1.01 * (t[levels] + t[i])).all():
            levels.append(int(i))
    return sorted(levels)


def _compressed(column: Column) -> Ramps:
    """Halfway to the column's ranks: a ramp's slope is the root of the rows' density on it."""
    x, _, low, high = column
    quantiles = np.quantile(x, np.arange(1, SEGMENTS) / SEGMENTS)
    rough = np.unique(np.clip([low, *quantiles, high], low, high))
    gaps = np.diff(rough)
    grain = _grain(np.minimum(gaps[:-1], gaps[1:]), x)
    knots = np.array([low, *(np.round(rough[1:-1] / grain) * grain), high])
    rows = np.histogram(np.clip(x, low, high), knots)[0] + 1
    heights = np.sqrt(rows * np.diff(knots))
    bent = np.interp(x, knots, np.cumsum([0, *heights]))
    if not bent.std() or np.corrcoef(x, bent)[0, 1] > LONG_TAILED:
        return _straight(column)
    return list(zip(knots[:-1], knots[1:], heights * x.std() / bent.std(), strict=True))


def _ends(x: np.ndarray, t: np.ndarray, least: float, most: float) -> tuple[float, float]:
    """Rough bounds on all but wild values, within the stated range."""
    low, high = np.quantile(x, [0.005, 0.995])
    span = high - low or np.ptp(x) or abs(x[0]) or 1.0
    low, high = max(x[0], low - 4 * span), min(x[-1], high + 4 * span)
    grain = _grain(high - low or span, x)
    # A whole grain beyond, so that the ends never fall on the extreme rows.
    low, high = (np.floor(low / grain) - 1) * grain, (np.ceil(high / grain) + 1) * grain
    if np.ptp(t) and x[0] >= 0:
        low = max(low, 0.0)  # saves the ramp that a cut at 0 would add
    return (max(low, least), min(high, most)) if least < most else (low, high)


def _grain(lengths: np.ndarray | float, x: np.ndarray) -> np.ndarray:
    """Between an eighth and a quarter of each length. Knots at its multiples mark no row."""
    unit = x.std() or 1.0
    return np.asarray(unit * 2.0 ** np.floor(np.log2(lengths / unit / 4)))
