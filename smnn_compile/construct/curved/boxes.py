"""The rows' boxes as places on the ramps, which makes them linear in the ramps' heights."""

from typing import NamedTuple

import numpy as np

from smnn_compile.geometry.curves import Curves

GRID = 2.0**-12  # rounding to this makes the same data in other units the same numbers


class Boxes(NamedTuple):
    """Each cell's low and high end is on a ramp, and a share of the way up it."""

    curves: Curves
    ramp: np.ndarray  # [2, N, d]
    share: np.ndarray  # [2, N, d]

    @classmethod
    def on(cls, curves: Curves, X: np.ndarray, half: np.ndarray) -> "Boxes":
        ends = np.stack([X - half, X + half])
        ramp = np.empty(ends.shape, np.intp)
        for j, starts in enumerate(np.split(curves.start, curves.first[1:])):
            ramp[..., j] = curves.first[j] + starts[1:].searchsorted(ends[..., j])
        share = np.clip((ends - curves.start[ramp]) / (curves.stop - curves.start)[ramp], 0, 1)
        return cls(curves, ramp, (np.rint(share / GRID) * GRID).astype(np.float32))

    def take(self, rows: np.ndarray) -> "Boxes":
        return Boxes(self.curves, self.ramp.take(rows, axis=1), self.share.take(rows, axis=1))

    def ends(self, heights: np.ndarray, origin: np.ndarray | float = 0.0) -> np.ndarray:
        """[2, N, d]: the boxes under curves with these heights, less an origin."""
        feet = self.curves.feet(heights, origin).astype(np.float32)
        heights = heights.astype(np.float32)
        return np.asarray(feet.take(self.ramp) + heights.take(self.ramp) * self.share)

    def pulled_back(self, values: np.ndarray) -> np.ndarray:
        """[R]: the gradient by the heights, given that by the ends."""
        feature, ramp = self.curves.feature, self.ramp.ravel()
        # A ramp lifts each end on it by a share, and each end on a later ramp in full.
        on_it = np.bincount(ramp, (values * self.share).ravel(), len(feature))
        so_far = np.cumsum(np.bincount(ramp, values.ravel(), len(feature)))
        last = np.append(self.curves.first[1:], len(feature)) - 1
        return np.asarray(on_it + so_far[last][feature] - so_far)
