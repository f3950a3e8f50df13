"""A function of a feature as a table by its column's code, with 16 bits after the point."""

import math
from typing import NamedTuple

import numpy as np

from smnn_compile.geometry.columns import GAP, VALUE
from smnn_compile.geometry.space import Space
from smnn_compile.targets.c.integer.inputs import ROUNDING
from smnn_compile.targets.c.polylines import Polyline
from smnn_compile.targets.c.steps import Steps

ONE = 2**16
# A cell in steps, with float64's error in placing a knot among 2³¹ codes.
CELL = ROUNDING + 2.0**-18


class Segments(NamedTuple):
    """From a start to the next, the value is base + ((code − start) >> shift)·gain, modulo 2³²."""

    starts: np.ndarray
    bases: np.ndarray
    gains: np.ndarray
    shifts: np.ndarray

    def __call__(self, codes: np.ndarray) -> np.ndarray:
        """The value's whole part."""
        i = np.searchsorted(self.starts, codes, side="right") - 1
        runs = (codes - self.starts[i]) >> self.shifts[i]
        return np.asarray((self.bases[i] + runs * self.gains[i]) % 2**32 // ONE)


class Coding(NamedTuple):
    """How one feature follows from its column's code."""

    offset: float
    step: float
    cell: float  # how far a reading may be from its code, in steps
    least: int  # the codes that may be answered
    most: int
    gap: int
    in_gap: float | None  # the feature in a gap, if the column takes one
    category: int  # the code that an indicator marks, or `VALUE`

    @classmethod
    def of(cls, space: Space, steps: Steps, j: int) -> "Coding":
        columns, c = space.columns, int(space.source[j])
        category = int(columns.codes[j]) if columns else VALUE
        ends = np.array([steps.low[c], steps.high[c]])
        in_gap = None
        if columns and columns.gaps[c]:
            in_gap = float(columns.fill[c] if category == VALUE else category == GAP)
        cell = 0.0 if steps.whole[c] else CELL
        ends = (ends - steps.offset[c]) / steps.step[c] + [-cell, cell]
        low, high = np.clip(ends, steps.gap + 1, steps.bad - 1)
        least, most = math.ceil(low), math.floor(high)
        return cls(steps.offset[c], steps.step[c], cell, least, most, steps.gap, in_gap, category)

    @property
    def error(self) -> float:
        """How far the feature may be from what its code says."""
        return self.cell * self.step * (self.category == VALUE)

    def table(self, line: Polyline, side: int, lean: int = 0, bad: int | None = None) -> Segments:
        """A bound below the line, for side −1, or above it. It must rise, to be bounded below.

        With a `lean`, the line is read at that end of each code's cell. Any `bad` is the value of
        the codes that may not be answered.
        """
        coded = self._in_codes(line, lean)
        starts = np.unique(np.clip(np.ceil([self.least, *coded.knots]), self.least, self.most))
        starts = starts.astype(np.int64)
        runs = np.append(starts[1:] - 1, self.most) - starts
        shifts = np.maximum(np.frexp(runs)[1] - 16, 0)
        gains = (coded(starts + runs) - coded(starts)) / np.maximum(runs, 1) * 2.0**shifts
        gains = side * np.ceil(side * ONE * gains)
        # The shift rounds a run down, which a rising upper bound must make up for.
        bases = _fixed(coded(starts), side) + np.maximum(gains, 0) * (shifts > 0) * (side > 0)
        rows = np.column_stack([starts, bases, gains, shifts]).tolist()
        if bad is not None:
            rows = [[self.gap, bad * ONE, 0, 0], *rows, [self.most + 1, bad * ONE, 0, 0]]
        if self.in_gap is not None:
            rows.insert(0, [self.gap, _fixed(line(np.array(self.in_gap)), side), 0, 0])
            rows[1][0] += bad is not None
        table = np.array(rows, np.int64)
        table[:, 2] %= 2**32
        return Segments(*table.T)

    def _in_codes(self, line: Polyline, lean: int) -> Polyline:
        if self.category == VALUE:
            return line._replace(knots=(line.knots - self.offset) / self.step - lean * self.cell)
        marked = np.array([0.0, self.category != GAP, 0.0])
        return Polyline(self.category + np.array([-1.0, 0, 1]), line(marked))


def _fixed(values: np.ndarray, side: int) -> np.ndarray:
    """Rounded towards that side, and one step farther for float64's error."""
    return np.asarray(side * (np.ceil(side * ONE * values) + 1))
