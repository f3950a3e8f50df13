"""Barycentric coordinates in simplices that a graph has picked by number."""

from typing import NamedTuple

import numpy as np

from smnn_compile.geometry.meshes.mesh import Charts
from smnn_compile.geometry.neighbours import distinct_rows
from smnn_compile.geometry.space import Space
from smnn_compile.rounding.floats import tiny
from smnn_compile.targets.onnx.schedule.columns import Features
from smnn_compile.targets.onnx.schedule.sharing import shared_rows
from smnn_compile.targets.onnx.tensors import Node, constant, ops

# The chosen simplex's 0/1 vertex map is looked up whole if the distinct ones hold this few cells.
FEW_CLASSES, FEW_PATTERN_CELLS = 16, 1 << 18
# Candidates are ranked a few at a time, so that their values stay in the processor's cache.
RUN_VALUES, MOST_RUNS = 108, 32
PRODUCT_COLUMNS = 16  # what runtimes compute in one pass over a matrix
# Simplices are ranked by one affine map of z where that is this exact, else from their anchors.
RANKING_ERROR = 2.0**-4


class Located(NamedTuple):
    scores: Node  # [N, k+1]
    # [N, 1]: x is in the chosen simplex, within its rounding bound. `subdivided` rests on this.
    contained: Node


class SimplexTable:
    """Some simplices, stored by number."""

    def __init__(
        self,
        space: Space,
        charts: Charts,
        anchors: np.ndarray,
        corner_labels: np.ndarray,
        stored: np.ndarray,
    ) -> None:
        self.space, self.corners, self.corner_labels = space, space.d + 1, corner_labels
        # This many are interleaved, so that their minima are taken by one vector instruction.
        self.group = int(np.clip(PRODUCT_COLUMNS // self.corners, 1, 4))
        self.charts = Charts(*(part[stored] for part in charts))
        maps = self.charts.affine_maps().reshape(len(stored), -1)
        self.maps = constant(maps, space.dtype, "charts")
        self.anchors = shared_rows(anchors[stored].astype(space.dtype), "anchors")

    def least_coordinates(self, candidates: Node, row: Features) -> Node:
        """[N, m] → [N, m]"""
        n, m, group = self.corners, candidates.shape[1], self.group
        step = group * max(RUN_VALUES // (group * n * n), -(-m // (group * MOST_RUNS)))
        affine_enough = self.charts.error.max() <= RANKING_ERROR
        rank = self._rank_by_maps if affine_enough else self._rank_from_anchors
        ends = [(start, min(start + step, m)) for start in range(0, m, step)]
        runs = (ops.cut(candidates, axis=1, start=start, stop=stop) for start, stop in ends)
        return ops.concat(*(rank(run, row) for run in runs), axis=1).named("least")

    def _rank_by_maps(self, simplices: Node, row: Features) -> Node:
        n, m, group = self.corners, simplices.shape[1], self.group
        maps = ops.reshape(ops.gather(self.maps, simplices), shape=(m * n * n,))
        terms = ops.mul(maps, ops.matmul(row.lifted, np.tile(np.eye(n), m * n)))
        # Add each corner's terms, and interleave each group's simplices.
        order = np.arange(group * n).reshape(n, group).T.repeat(n)
        sums = ops.matmul(
            ops.reshape(terms, shape=(m // group, len(order))), np.eye(group * n)[order]
        )
        least = ops.reduce_min(ops.reshape(sums, shape=(m // group, n, group)), axis=2)
        return ops.reshape(least, shape=(m,))

    def _rank_from_anchors(self, simplices: Node, row: Features) -> Node:
        d, m = self.space.d, simplices.shape[1]
        x = ops.reshape(ops.matmul(row.x, np.tile(np.eye(d), m)), shape=(m, d))
        return ops.reduce_min(self._coordinates(simplices, x), axis=2)

    def _coordinates(self, simplices: Node, x: Node) -> Node:
        """From x − anchor, which loses no digits to a distant origin."""
        n, d = self.corners, self.space.d
        offset = ops.sub(x, ops.gather(self.anchors, simplices))
        # Products with 0/1 matrices repeat and add faster than broadcasting over short axes does.
        offset = ops.matmul(offset, np.tile(np.eye(d, n) * self.space.weights[:, None], n))
        terms = ops.mul(ops.gather(self.maps, simplices), offset)
        return ops.add(ops.matmul(terms, np.repeat(np.eye(n), n, axis=0)), np.eye(n)[0])

    def evaluate(self, simplex: Node, row: Features, k: int) -> Located:
        """The map in the chosen simplex, [N]."""
        dtype, simplex = self.space.dtype, simplex.named("simplex")
        coordinates = self._coordinates(simplex, row.x).named("coordinates")
        allowance = constant(-self.charts.allowance[:, None], dtype, "allowance")
        least = ops.reduce_min(coordinates, axis=1, keep=True)
        contained = ops.greater(least, ops.gather(allowance, simplex))
        scores = self._sum_by_label(ops.maximum(coordinates, tiny(dtype)), simplex, k)
        return Located(scores.named("scores"), contained.named("contained"))

    def _sum_by_label(self, weights: Node, simplex: Node, k: int) -> Node:
        """[N, d+1] → [N, k+1]"""
        n, classes = self.corners, np.arange(k + 1, dtype=np.int32)
        identity = ops.equality_mask(constant(classes[:, None]), classes, dtype=self.space.dtype)
        first, which = distinct_rows(self.corner_labels)
        patterns = constant(self.corner_labels[first], np.int32, "vertex_map")
        pattern = ops.gather(constant(which, np.int32, "pattern"), simplex)
        if k >= FEW_CLASSES or len(first) * n * (k + 1) > FEW_PATTERN_CELLS:
            one_hot = ops.gather(identity, ops.gather(patterns, pattern))
            summed = ops.matmul(ops.reshape(weights, shape=(1, n)), one_hot)
            return ops.reshape(summed, shape=(k + 1,))
        one_hots = ops.reshape(ops.gather(identity, patterns), shape=(n * (k + 1),))
        repeated = ops.matmul(weights, np.repeat(np.eye(n), k + 1, axis=1))
        terms = ops.mul(ops.gather(one_hots, pattern), repeated)
        return ops.matmul(terms, np.tile(np.eye(k + 1), (n, 1)))
