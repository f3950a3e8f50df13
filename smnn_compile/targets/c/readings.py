"""From readings of 32 bits to integer code's x. docs/integers.md derives the rounding."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from smnn_compile.rounding.floats import to_grid
from smnn_compile.targets.c.steps import Steps

MISSING, INVALID = -(2**31), 2**31 - 1
# A step of 16-bit x holds at least this many units, unless the readings are counts.
UNITS_IN_A_STEP = 16
# A gain has these bits beyond its 16 in a second factor, so that no product needs 64 bits.
REST_BITS = 10
_FIELDS = [("least", "i4"), ("most", "i4")]
_LINE_FIELDS = [("base", "u4"), ("gain", "u4"), ("rest", "u2"), ("shift", "u2")]


def zeros_for(centres: np.ndarray, sizes: np.ndarray, units: np.ndarray) -> np.ndarray:
    """What readings count from: 0, or a round number where they would not fit 32 bits."""
    digits = (-8 - np.rint(np.log10(units))).astype(int).tolist()
    rounded = list(map(round, centres.tolist(), digits))
    return np.where(np.abs(centres) + sizes < (INVALID - 1) * units, 0.0, rounded)


@dataclass(frozen=True, eq=False)
class Readings:
    """By column: a reading is (value − zero)/unit, rounded to the nearest."""

    steps: Steps
    whole: np.ndarray  # the reading is the value itself, and a fraction is invalid
    dtype: str  # the ONNX file's

    @cached_property
    def exponents(self) -> np.ndarray:
        """Each unit is ten to this power."""
        steps = self.steps
        if steps.bits == 32:
            powers = np.rint(np.log10(steps.step))
        else:
            powers = np.floor(np.log10(steps.step / UNITS_IN_A_STEP) - 2.0**-30)
        # An unused column is only compared with its range, to six digits or more.
        ends = np.abs([steps.low, steps.high])
        ends = np.where(ends < np.finfo(self.dtype).max, ends, 0).max(axis=0)  # not the open ones
        unused = np.floor(np.log10(np.where(ends > 0, ends, 1e6))) - 6
        return np.where(self.whole, 0, np.where(steps.used, powers, unused)).astype(int)

    @cached_property
    def units(self) -> np.ndarray:
        return np.array([float(f"1e{exponent}") for exponent in self.exponents])

    @cached_property
    def zeros(self) -> np.ndarray:
        steps = self.steps
        if steps.bits == 32:
            return steps.offset
        return np.where(self.whole, 0, zeros_for(steps.offset, steps.bad * steps.step, self.units))

    def values(self, readings: np.ndarray, origin: np.ndarray | float = 0.0) -> np.ndarray:
        """Less the origin, which is subtracted first so that a large zero loses no digits."""
        # Dividing by a power of ten gives the float nearest to the decimal.
        up, down = 10.0 ** np.maximum([self.exponents, -self.exponents], 0)
        return np.asarray(self.zeros - origin + readings * up / down)

    def of(self, X: np.ndarray) -> np.ndarray:
        """Raw rows → readings, by the rule that the header gives."""
        with np.errstate(over="ignore", invalid="ignore"):
            readings = np.rint((np.asarray(X, float) - self.zeros) / self.units)
            stored = to_grid(X, self.dtype)
        in_range = (self.steps.low <= stored) & (stored <= self.steps.high)
        good = (np.abs(readings) < INVALID) & ((readings == X) | ~self.whole) & in_range
        missing = np.isnan(X) | (~self.steps.used & in_range & ~good)
        return np.where(missing, MISSING, np.where(good, readings, INVALID)).astype(np.int32)

    def _end(self, side: int) -> np.ndarray:
        """The least valid reading, for side −1, or the greatest. It is found bit by bit."""
        steps = self.steps
        limit = steps.high if side > 0 else -steps.low
        reach = np.where(steps.used, (steps.bad - 1) * steps.step, np.inf)
        end = np.full(len(limit), MISSING + 1)
        for bit in 2 ** np.arange(31, -1, -1):
            with np.errstate(over="ignore"):
                readings = side * (end + bit)
                valid = side * to_grid(self.values(readings), self.dtype) <= limit
                valid &= side * self.values(readings, steps.offset) <= reach
            end += bit * (valid & (end + bit < INVALID))
        return side * end

    @cached_property
    def maps(self) -> np.ndarray:
        """[c]: the structs of readings.c."""
        least, most = self._end(-1), self._end(1)
        # With neither a use nor a range, even `INVALID` is ignored.
        ignored = ~self.steps.used & ~self.steps.limited
        most = np.where(ignored, INVALID, most)
        least = np.where(ignored, MISSING + 1, least)
        if self.steps.bits == 32:
            return np.rec.fromarrays([least, most, self.steps.used], [*_FIELDS, ("used", "u4")])
        lines = np.array([self._line(j, int(start)) for j, start in enumerate(least)])
        return np.rec.fromarrays([least, most, *lines.T], _FIELDS + _LINE_FIELDS)

    def _line(self, j: int, least: int) -> list[int]:
        """Its base, gain, rest and shift. Sums are modulo 2³²."""
        steps = self.steps
        if not steps.used[j]:
            return [0, 0, 0, 0]
        unit, step = Fraction(10) ** int(self.exponents[j]), Fraction(steps.step[j])
        shift = min(max(math.floor(step / unit / UNITS_IN_A_STEP).bit_length() - 1, 0), 31)
        gain, rest = divmod(2**16 * 2**shift * unit / step, 1)
        # The middle of the first readings that the shift merges. The half makes x round.
        first = Fraction(self.zeros[j]) + (least + Fraction(2**shift - 1, 2)) * unit
        base = 2**16 * ((first - Fraction(steps.offset[j])) / step - steps.gap + Fraction(1, 2))
        base += rest * 2**REST_BITS / 2  # half of what the bits that skip the rest can lose
        return [round(base) % 2**32, gain % 2**32, round(rest * 2**REST_BITS), shift]

    def codes(self, readings: np.ndarray) -> np.ndarray:
        """Readings → x, as the C converts them."""
        steps, maps, readings = self.steps, self.maps, readings.astype(np.int64)
        if steps.bits == 32:
            codes = np.where(steps.used, readings, steps.gap)
        else:
            t = (readings - maps["least"]) >> maps["shift"]
            total = t * maps["gain"] + (t >> REST_BITS) * maps["rest"] + maps["base"]
            codes = (total % 2**32 >> 16) + steps.gap
        valid = (maps["least"] <= readings) & (readings <= maps["most"])
        codes = np.where(readings == MISSING, steps.gap, np.where(valid, codes, steps.bad))
        return codes.astype(f"int{steps.bits}")
