"""A non-decreasing, piecewise-linear curve for each feature, flat beyond its ends."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

THIN = 1e-4  # a piece of a ramp this small is not worth cutting off


@dataclass(frozen=True, eq=False)
class Curves:
    """Each curve is a sum of *ramps*. A ramp rises from 0 at its start to its height at its stop.

    Every feature has at least one, and its ramps are in order and do not overlap.
    """

    feature: np.ndarray  # [R] ascending
    start: np.ndarray  # [R] raw
    stop: np.ndarray  # [R] above the start
    height: np.ndarray  # [R] above 0

    @cached_property
    def first(self) -> np.ndarray:
        """[d]: each feature's first ramp."""
        return np.flatnonzero(np.diff(self.feature, prepend=-1))

    @property
    def top(self) -> np.ndarray:
        """[d]: each curve's greatest value. Its least is 0."""
        return np.add.reduceat(self.height, self.first)

    @property
    def steepest(self) -> np.ndarray:
        """[d]: each curve's greatest slope."""
        return np.maximum.reduceat(self.height / (self.stop - self.start), self.first)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """[N, d] → [N, d], in float64."""
        shares = np.clip((X[:, self.feature] - self.start) / (self.stop - self.start), 0, 1)
        return np.add.reduceat(shares * self.height, self.first, axis=1)

    def feet(self, heights: np.ndarray, origin: np.ndarray | float = 0.0) -> np.ndarray:
        """[R]: the value at each ramp's start if the ramps had these heights, less an origin."""
        below = np.cumsum(heights) - heights
        return np.asarray(below - (below[self.first] + origin)[self.feature])

    def outline(self, j: int) -> tuple[np.ndarray, np.ndarray]:
        """The start and the stop of each of a feature's ramps, and its curve's values there."""
        own = self.feature == j
        knots = np.column_stack([self.start[own], self.stop[own]]).ravel()
        return knots, np.append(0, np.repeat(np.cumsum(self.height[own]), 2)[:-1])

    def cut_at_zero(self, features: np.ndarray) -> "Curves":
        """The same curves, with a knot at 0 for the features of this mask.

        A tolerance in percent has a corner there, which a file follows only at a knot.
        """
        below = -self.start / (self.stop - self.start)
        cut = features[self.feature] & (below > THIN) & (below < 1 - THIN)
        ramps = np.repeat(np.arange(len(cut)), 1 + cut)
        second = np.diff(ramps, prepend=-1) == 0
        first = cut[ramps] & ~second
        shares = np.select([first, second], [below[ramps], 1 - below[ramps]], 1)
        start, stop = np.where(second, 0, self.start[ramps]), np.where(first, 0, self.stop[ramps])
        return Curves(self.feature[ramps], start, stop, self.height[ramps] * shares)

    def inverse(self, F: np.ndarray) -> np.ndarray:
        """Raw features at which the curves come nearest to these values."""
        shares = np.clip((F[:, self.feature] - self.feet(self.height)) / self.height, 0, 1)
        # The last ramp that has begun to rise holds the value.
        reached = np.where(shares > 0, self.start + shares * (self.stop - self.start), -np.inf)
        return np.maximum(np.maximum.reduceat(reached, self.first, axis=1), self.start[self.first])
