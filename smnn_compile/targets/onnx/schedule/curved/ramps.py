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


class Ramps:
    """Features here are centred: each curve less half its top."""

    def __init__(self, op: ir.Bend, features: Features) -> None:
        self.op, self.row, self.space = op, features, op.space
        curves = op.curves
        d = self.space.d
        self.dense = d <= DENSE_FEATURES and d * len(curves.feature) <= DENSE_CELLS
        # [R, d]: what each ramp adds to each feature
        self.heights = np.zeros((len(curves.feature), self.space.d))
        self.heights[np.arange(len(curves.feature)), curves.feature] = curves.height
        self.ends = self._of(*outer_ramps(op)).named("ramps")  # [N, 2R]: the lower, then the upper

    @cached_property
    def centre_and_half(self) -> tuple[Node, Node]:
        """[N, d] each: the box."""
        halves = self.heights / 2
        if self.dense:
            centre = ops.matmul(self.ends, np.vstack([halves, halves]))
            half = ops.matmul(self.ends, np.vstack([-halves, halves]))
        else:
            count = len(halves)
            low, high = (
                self._summed(ops.cut(self.ends, axis=1, start=start, stop=start + count), halves)
                for start in (0, count)
            )
            centre, half = ops.add(high, low), ops.sub(high, low)
        return centre.named("centre"), half.named("half_widths")

    @cached_property
    def f(self) -> Node:
        """[N, d]: the curves at the row itself."""
        return self._summed(self._of(self.op.curves), self.heights).named("f")

    def _of(self, *sets: Curves) -> Node:
        space = self.space
        j, start, stop = np.hstack([[x.feature, x.start, x.stop] for x in sets])
        j = j.astype(np.int32)
        slopes = 1 / ((stop - start) * space.weights[j])
        biases = (space.centre[j] - (start + stop) / 2) / (stop - start)
        if self.dense:
            matrix = np.vstack([slopes * (np.arange(space.d)[:, None] == j), biases])
            rising = ops.matmul(self.row.lifted, constant(matrix, space.dtype, "slopes"))
        else:
            z = ops.gather(self.row.lifted, constant(j, name="feature_of_ramp"), axis=1)
            rising = ops.add(ops.mul(z, slopes), biases)
        return ops.clip(rising, limit=0.5)

    def _summed(self, ramps: Node, heights: np.ndarray) -> Node:
        if self.dense:
            return ops.matmul(ramps, heights)
        curves = self.op.curves
        weighted, counts = ops.mul(ramps, heights.sum(axis=1)), np.bincount(curves.feature)
        if counts.max() == 1:
            return weighted
        # A feature with fewer ramps than the most repeats one, and weighs the repeats by 0.
        layers = np.arange(counts.max())[:, None]
        places = constant(curves.first + np.minimum(layers, counts - 1), np.int32, "ramps")
        layered = ops.mul(ops.gather(weighted, places, axis=1), 1.0 * (layers < counts))
        return ops.reduce_sum(layered, axis=1)
