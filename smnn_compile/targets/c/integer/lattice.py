"""The 16-bit lattice on which the code computes, and the way there from the user's numbers."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from smnn_compile.geometry import norms
from smnn_compile.geometry.columns import GAP, VALUE
from smnn_compile.geometry.space import Space
from smnn_compile.targets.c.integer.inputs import ROUNDING, steps_of
from smnn_compile.targets.c.integer.segments import Coding
from smnn_compile.targets.c.steps import Steps

# Coordinates are unsigned, with the centre here. A Cortex-M0 loads those in one instruction.
MIDDLE = 2**15
# Float64's error in any length here, in lattice steps, is thousands of times less than this.
HAIR = 2.0**-20


class Feature(NamedTuple):
    """A coordinate is (t·gain + base) >> 16, where t is code − least, or an indicator."""

    gain: int
    base: int
    least: int  # the column's codes that may be answered
    most: int
    in_gap: int  # the coordinate in a gap, or 0 if the column takes none
    column: int
    category: int  # the code that an indicator marks, or `VALUE`


@dataclass(frozen=True, eq=False)
class Lattice:
    """A point's lattice coordinates are MIDDLE + scale·z, where z is in working coordinates."""

    space: Space
    scale: float
    whole: np.ndarray  # [c] the numeric columns that hold whole numbers

    @classmethod
    def finest(cls, space: Space, vertices: np.ndarray, whole: np.ndarray) -> "Lattice":
        """Such that every admitted point is within 32,767 of every vertex."""
        farthest = float(norms.length(space.place(vertices), 2).max())
        return cls(space, (MIDDLE - 2 - math.sqrt(space.d)) / (space.reach + farthest), whole)

    def place(self, X: np.ndarray) -> np.ndarray:
        """Features → lattice coordinates, not yet rounded."""
        return MIDDLE + self.scale * self.space.place(X)

    @cached_property
    def inputs(self) -> Steps:
        return steps_of(self.space, 1 / (self.scale * self.space.weights), self.whole)

    @cached_property
    def _maps(self) -> list[tuple[Feature, float]]:
        return [self._map(j) for j in range(self.space.d)]

    @property
    def features(self) -> list[Feature]:
        return [feature for feature, _ in self._maps]

    @property
    def floats(self) -> np.ndarray:
        """[d]: how far the file's rounding can move a real row."""
        space = self.space
        return np.asarray(space.half_steps * space.weights * self.scale * ~space.indicators)

    @cached_property
    def cell(self) -> np.ndarray:
        """[d]: how far a real row, or the file's rounding of it, is from its lattice point."""
        return np.asarray(np.array([error for _, error in self._maps]) + self.floats + HAIR)

    @property
    def limit(self) -> int:
        """Up to this square, a point's whole cell is in the enclosure, as the file rounds it."""
        inner = self.scale * self.space.reach * (1 - self.space.errors.enclosure)
        return math.floor(max(inner - float(norms.length(self.cell, 2)), 0) ** 2)

    def _at(self, j: int, value: float) -> float:
        return float(MIDDLE + self.scale * self.space.weights[j] * (value - self.space.centre[j]))

    def _map(self, j: int) -> tuple[Feature, float]:
        """A feature's map, and the most that it can be off."""
        space, c = self.space, int(self.space.source[j])
        offset, step, cell, least, most, _, fill, category = Coding.of(space, self.inputs, j)
        in_gap = 0 if fill is None else _coordinate(self._at(j, fill))
        if category != VALUE:
            off, on = _coordinate(self._at(j, 0)), _coordinate(self._at(j, 1))
            gain = 0 if category == GAP else (on - off) << 16
            return Feature(gain, off << 16, least, most, in_gap, c, category), 0.5

        # Codes beyond the enclosure would leave the lattice.
        middle, reach = (space.centre[j] - offset) / step, space.reach / space.weights[j] / step
        least = min(max(least, math.ceil(middle - reach - cell)), self.inputs.bad - 1)
        most = min(most, math.floor(middle + reach + cell))
        if not self.inputs.whole[c]:
            return Feature(2**16, (MIDDLE + least) << 16, least, most, in_gap, c, VALUE), ROUNDING
        if most < least:
            return Feature(0, 0, least, most, in_gap, c, VALUE), 0.5
        first, last = self._at(j, least), self._at(j, most)
        gain = round(2**16 * (last - first) / max(most - least, 1))
        # The gain's error is shared between the two ends, and the half makes the shift round.
        drift = gain * (most - least) / 2**16 - (last - first)
        base = round(2**16 * (first - drift / 2 + 0.5))
        return Feature(gain, base, least, most, in_gap, c, VALUE), 0.5 + abs(drift) / 2 + 2.0**-15


def _coordinate(value: float) -> int:
    """The nearest one. Either end of the lattice is outside the enclosure."""
    return min(max(round(value), 1), 2**16 - 1)
