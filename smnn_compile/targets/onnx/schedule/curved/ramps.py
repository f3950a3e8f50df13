"""The curves as sums of ramps, each of which runs from −½ to ½."""

from functools import cached_property

import numpy as np

from smnn_compile.bounds.curves import outer_ramps
from smnn_compile.geometry.curves import Curves
from smnn_compile.ir import ops as ir
from smnn_compile.targets.onnx.schedule.columns import Features
from smnn_compile.targets.onnx.tensors import Node, constant, ops

# Up to this many features, a product with a matrix that is mostly 0 beats moving values about.
DENSE_FEATURES = 128
DENSE_CELLS = 1 << 15  # of that matrix: a staircase has many ramps for each feature
MOST_PADDING = 1.5  # up to here, computing the repeats of a grid beats gathering its ramps


class Ramps:
    """Features here are centred: each curve less half its top.

    Many ramps are summed in a *grid*, with a column for each feature. A feature with fewer ramps
    than the most repeats its last one, with no height.
    """

    def __init__(self, op: ir.Bend, features: Features) -> None:
        self.op, self.row, self.space = op, features, op.space
        curves, d = op.curves, op.space.d
        count = len(curves.feature)
        self.dense = d <= DENSE_FEATURES and d * count <= DENSE_CELLS
        counts = np.bincount(curves.feature)
        layers = np.arange(counts.max())[:, None]
        self._grid = curves.first + np.minimum(layers, counts - 1)
        self._grid_heights = curves.height[self._grid] * (layers < counts)
        self._in_grid = not self.dense and self._grid.size <= MOST_PADDING * count
        self.ends = self._of(*outer_ramps(op)).named("ramps")  # the lower ones, then the upper

    @cached_property
    def heights(self) -> np.ndarray:
        """[R, d]: what each ramp adds to each feature. Only dense products need it."""
        curves = self.op.curves
        return np.where(
            curves.feature[:, None] == np.arange(self.space.d), curves.height[:, None], 0
        )

    @cached_property
    def centre_and_half(self) -> tuple[Node, Node]:
        """[N, d] each: the box."""
        d = self.space.d
        if self.dense:
            halves = self.heights / 2
            centre = ops.matmul(self.ends, np.vstack([halves, halves]))
            half = ops.matmul(self.ends, np.vstack([-halves, halves]))
        else:
            both = self._summed(self.ends, self._grid_heights / 2, sets=2)
            low, high = (ops.cut(both, axis=1, start=start, stop=start + d) for start in (0, d))
            centre, half = ops.add(high, low), ops.sub(high, low)
        return centre.named("centre"), half.named("half_widths")

    @cached_property
    def f(self) -> Node:
        """[N, d]: the curves at the row itself."""
        ramps = self._of(self.op.curves)
        if self.dense:
            return ops.matmul(ramps, self.heights).named("f")
        return self._summed(ramps, self._grid_heights, sets=1).named("f")

    def _of(self, *sets: Curves) -> Node:
        space, lifted = self.space, self.row.lifted
        order = self._grid.ravel() if self._in_grid else slice(None)
        j, start, stop = np.hstack(
            [[x.feature[order], x.start[order], x.stop[order]] for x in sets]
        )
        j = j.astype(np.int32)
        slopes = 1 / ((stop - start) * space.weights[j])
        biases = (space.centre[j] - (start + stop) / 2) / (stop - start)
        if self.dense:
            matrix = np.vstack([slopes * (np.arange(space.d)[:, None] == j), biases])
            return ops.clip(ops.matmul(lifted, constant(matrix, space.dtype, "slopes")), limit=0.5)
        if self._in_grid:
            z = ops.cut(lifted, axis=1, start=0, stop=space.d)
            z = ops.concat(*[z] * (len(j) // space.d), axis=1)
        else:
            z = ops.gather(lifted, constant(j, name="feature_of_ramp"), axis=1)
        return ops.clip(ops.add(ops.mul(z, slopes), biases), limit=0.5)

    def _summed(self, ramps: Node, heights: np.ndarray, sets: int) -> Node:
        """[N, sets·d]: the curves of each set of ramps."""
        layers, d = heights.shape
        if not self._in_grid:
            firsts = np.arange(sets) * len(self.op.curves.feature)
            places = np.add.outer(firsts, self._grid).ravel()
            ramps = ops.gather(ramps, constant(places, np.int32, "grid"), axis=1)
        weighted = ops.mul(ramps, np.tile(heights.ravel(), sets))
        if layers == 1:
            return weighted
        sums = ops.reduce_sum(ops.reshape(weighted, shape=(sets, layers, d)), axis=2)
        return ops.reshape(sums, shape=(sets * d,))
