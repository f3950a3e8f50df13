"""The allowed moves: the differences between two inputs that the promise covers."""

import math
from dataclasses import dataclass, replace

import numpy as np

from smnn_compile.geometry import norms
from smnn_compile.rounding.counts import in_float64
from smnn_compile.rounding.floats import input_error


@dataclass(frozen=True, eq=False)
class Percent:
    """A reading x is within fixed + share·|x| of the true value."""

    fixed: np.ndarray  # [d]
    share: np.ndarray  # [d] below 1

    def largest(self, low: np.ndarray, high: np.ndarray, dtype: str) -> np.ndarray:
        """[d]: no less than the tolerance of any real number that rounds to between these ends."""
        grows = self.share > 0
        sizes = np.where(grows, np.maximum(np.abs(low), np.abs(high)), 0)
        # The prover allows a whole step past an end, which is two of these errors.
        sizes += 2 * input_error(sizes, dtype)
        return np.where(grows, (self.fixed + self.share * sizes) * (1 + in_float64(8)), self.fixed)


@dataclass(frozen=True, eq=False)
class Moves:
    """Every units ⊙ e with ‖e‖ ≤ radius. A column whose unit is 0 cannot move."""

    norm: float
    radius: float
    units: np.ndarray  # [d]
    # Where tolerances grow with the reading, the units are the largest that the domain allows.
    percent: Percent | None = None

    @classmethod
    def within(cls, tolerances: np.ndarray, percent: Percent | None = None) -> "Moves":
        """Two readings of one value are up to twice the tolerance apart."""
        return cls(math.inf, 2.0 if tolerances.any() else 0.0, tolerances, percent)

    def take(self, source: np.ndarray, moving: np.ndarray) -> "Moves":
        """For features that come from these columns. Those that are not `moving` are exact."""
        percent = self.percent
        if percent is not None:
            percent = Percent(percent.fixed[source] * moving, percent.share[source] * moving)
        return replace(self, units=self.units[source] * moving, percent=percent)

    @property
    def parts(self) -> Percent:
        """The units as a fixed part and a share of the reading, which is 0 with no percent."""
        return self.percent or Percent(self.units, np.zeros(len(self.units)))

    def units_at(self, X: np.ndarray) -> np.ndarray:
        """The units at each of these rows."""
        if self.percent is None:
            return np.broadcast_to(self.units, X.shape)
        return np.asarray(self.percent.fixed + self.percent.share * np.abs(X))

    def half_at(self, X: np.ndarray) -> np.ndarray:
        """Two rows that the promise covers have a point within this of both, in every feature."""
        return self.radius / 2 * self.units_at(X)

    def distance(self, differences: np.ndarray) -> np.ndarray:
        """The length of differences between raw rows. With a percent, in the largest units."""
        return self._length(differences, self.units)

    def between(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The promise's distance: it covers two raw rows if this is at most the radius."""
        return self._length(a - b, (self.units_at(a) + self.units_at(b)) / 2)

    def _length(self, differences: np.ndarray, units: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            steps = differences / np.where(differences == 0, 1, units)
        return norms.length(steps, self.norm)


def enclosing_ball(widths: np.ndarray, box: np.ndarray, norm: float) -> np.ndarray:
    """The semi-axes of a ball that holds the sum of a ball and a box with these semi-axes."""
    if norm == math.inf or not box.any():
        return np.asarray((widths + box) * (1 + in_float64(0)))
    shape = widths + box * norms.length(box / box.max(), norm)
    # An axis with no width is all box. Left so thin, it would use up much of the ball's norm, and
    # widen every other axis. Any stretch is sound, and this one makes the two losses about equal.
    still = (widths == 0) & (box > 0) & widths.any()
    if still.any():
        stretch = (widths.max() / norms.length(box * still, norm)) ** (1 / (norm + 1))
        shape = np.where(still, np.maximum(shape, box * stretch * still.sum() ** (1 / norm)), shape)
    divisor = np.where(shape > 0, shape, 1)
    # The triangle inequality, in the norm whose unit ball has that shape.
    factor = (widths / divisor).max() + norms.length(box * ~still / divisor, norm)
    if still.any():
        # The two parts lie on different axes, so their lengths add as a vector's coordinates do.
        factor = norms.length(np.append(factor, (box / divisor)[still]), norm)
        factor *= 1 + in_float64(len(box))
    return np.asarray(shape * factor * (1 + in_float64(len(box))))
