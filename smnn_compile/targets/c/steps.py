"""The x that integer code computes with, for each of the user's columns."""

from typing import NamedTuple

import numpy as np

from smnn_compile.rounding.floats import to_grid


class Steps(NamedTuple):
    """By column: an integer cell is (value − offset)/step, rounded to the nearest."""

    offset: np.ndarray
    step: np.ndarray
    whole: np.ndarray  # the cell is the value itself, and a fraction is a bad cell
    low: np.ndarray  # a value outside these ends is a bad cell
    high: np.ndarray
    used: np.ndarray  # any other column's cell is a gap, unless it is outside its range
    bits: int  # of a cell: 16 or 32

    @property
    def kind(self) -> str:
        return f"int{self.bits}_t"

    @property
    def bad(self) -> int:
        """The greatest cell is no reading, and always gives unknown."""
        return (1 << (self.bits - 1)) - 1

    @property
    def gap(self) -> int:
        return -self.bad - 1

    @property
    def limited(self) -> np.ndarray:
        """Whether each column is unused, but has a range."""
        return np.asarray(~self.used & np.isfinite([self.low, self.high]).any(axis=0))

    def within_limits(self, codes: np.ndarray) -> np.ndarray:
        """[N]: whether a row's unused columns let it be answered."""
        return np.asarray((codes[:, self.limited] == self.gap).all(axis=1))

    def codes(self, X: np.ndarray, dtype: str) -> np.ndarray:
        """Raw rows → cells, as the header converts them."""
        with np.errstate(over="ignore", invalid="ignore"):
            codes = np.rint((np.asarray(X, float) - self.offset) / self.step)
            stored = to_grid(X, dtype)
        in_range = (self.low <= stored) & (stored <= self.high)
        good = (np.abs(codes) < self.bad) & ((codes == X) | ~self.whole) & in_range
        ignored = np.isnan(X) | (~self.used & in_range)
        cells = np.where(ignored, self.gap, np.where(good, codes, self.bad))
        return cells.astype(f"int{self.bits}")
