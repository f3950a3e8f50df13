"""Distances from x to every vertex as a graph, for the witness scores and for the band."""

from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from smnn_compile.ir import Node, constant, ops
from smnn_compile.robust import norms
from smnn_compile.robust.guard import Admitted
from smnn_compile.robust.rounding import tiny
from smnn_compile.robust.space import Space
from smnn_compile.simplicial import distances
from smnn_compile.simplicial.band import EXCUSE, Selected, beats, difference_margins, least_rival
from smnn_compile.simplicial.blocks import Blocks

# Without a table, the band takes runs of this many vertices, which is kinder to the cache.
RUN_COLUMNS = 2048


def most_folded(d: int) -> int:
    """Up to here the graph computes all ‖p − q‖ from constants, which runtimes do once, at load.

    That saves a product for each row, and takes 4 MB or three times the vertices' own memory.
    """
    return min(max(1024, 3 * d), 4096)


class ByDifferences:
    """Squared distances from x to every vertex, each a sum of squared differences."""

    def __init__(
        self, space: Space, vertices: np.ndarray, labels: np.ndarray, row: Admitted
    ) -> None:
        self.space, self.blocks = space, Blocks.of(labels, 50 * space.d)
        self.raw, self.labels = vertices[self.blocks.items], labels[self.blocks.items]
        self.groups = distances.by_axes(self.raw[None], space, "vertices")
        x = distances.split_axes(row.x, self.groups)
        self.values = distances.squared_distances(space, x, self.groups).named("squares")
        self.least = _least(self.blocks, self.values)
        self.nearest_square = self.least

    def band(self) -> Selected:
        p, label = _nearest(self.blocks, self.values, self.labels)
        point = ops.gather(constant(self.raw, self.space.dtype, "vertices"), p)
        parts = distances.split_axes(point, self.groups)
        margins = difference_margins(self.space, self.values, parts, self.groups)
        least = least_rival(self.blocks.minima(margins), constant(self.blocks.labels), label)
        return Selected(label, beats(self.space, least, self.least))


class ByProduct:
    """Squared distances from x to every vertex, less ‖z‖², from one product."""

    def __init__(
        self, space: Space, vertices: np.ndarray, labels: np.ndarray, row: Admitted
    ) -> None:
        self.space, self.row, self.blocks = space, row, Blocks.of(labels, space.d)
        self.V, self.labels = space.place(vertices[self.blocks.items]), labels[self.blocks.items]
        self.sizes = np.einsum("ij,ij->i", self.V, self.V)
        self.error = distances.product_error(space) if space.radius > 0 else 0.0
        # The bias is lowered by the vertex's share of the rounding error.
        planes = np.column_stack([-2 * self.V, (1 - 2 * self.error) * self.sizes])
        self.planes = constant(planes, space.dtype, "planes")
        self.values = ops.matmul(row.lifted, ops.transpose(self.planes)).named("gaps")
        self.least = _least(self.blocks, self.values)
        self.nearest_square = ops.add(self.least, row.square)

    def band(self) -> Selected:
        space, dtype = self.space, self.space.dtype
        p, label = _nearest(self.blocks, self.values, self.labels)
        # Undo the lowering of p's value, raise it as far, and add both values' share of ‖z‖².
        own_slack = constant(4 * self.error * self.sizes[:, None] + space.underflow, dtype)
        threshold = ops.add(ops.matmul(self.row.square, [[2 * self.error]]), self.least)
        if len(self.V) <= most_folded(space.d) or space.norm != 2:
            column = constant(self.labels[:, None], np.int32, "labels")
            own = ops.equality_mask(column, ops.transpose(column), dtype=dtype)
            table = ops.sub(ops.add(self._all_widths(), own_slack), ops.mul(own, EXCUSE))
            margins = ops.sub(self.values, ops.gather(table.named("widths"), p)).named("margins")
            least = ops.reduce_min(margins, axis=1, keep=True)
            return Selected(label, ops.greater(least, threshold))

        runs, labels = zip(*self.blocks.runs(RUN_COLUMNS), strict=True)
        each = (ops.sub(_cut(self.values, run), self._widths(p, run)) for run in runs)
        minima = ops.concat(*map(self.blocks.minima, each), axis=1)
        least = least_rival(minima, constant(np.concatenate(labels)), label)
        return Selected(label, ops.greater(least, ops.add(threshold, ops.gather(own_slack, p))))

    def _widths(self, p: Node | None, run: slice) -> Node:
        """At least r·‖p − q‖₂, for a run of the q, and the given vertices p or all of them."""
        left, right = self._factors
        return ops.sqrt(ops.matmul(left if p is None else ops.gather(left, p), _cut(right, run)))

    @cached_property
    def _factors(self) -> tuple[Node, Node]:
        """(w²p, 1, ‖wp‖²) and (−2q, ‖wq‖², 1) for the widths w. Their product is the square."""
        space, ones = self.space, np.ones(len(self.V))
        squares = np.maximum((space.widths * (1 + self.error)) ** 2, tiny(space.dtype))
        raised = (1 + 2 * self.error) * (self.V**2 @ squares) + space.underflow * (
            1 + squares.max()
        )
        doubled = _cut(self.planes, slice(0, space.d))
        left = ops.concat(ops.mul(doubled, -0.5 * squares), np.column_stack([ones, raised]), axis=1)
        return left, ops.concat(ops.transpose(doubled), np.vstack([raised, ones]), axis=0)

    def _all_widths(self) -> Node:
        space = self.space
        if space.norm == 2:
            return self._widths(None, slice(0, len(self.V)))
        W = self.V * space.widths
        spans = cdist(W, W, norms.SCIPY_METRIC[norms.DUAL[space.norm]])
        # The working coordinates were themselves rounded, in float64.
        blur = 3 * np.finfo(float).eps * norms.length(W, 1)
        return constant((1 + self.error) * (spans + blur + blur[:, None]), space.dtype)


def _cut(x: Node, run: slice) -> Node:
    return ops.cut(x, axis=1, start=run.start, stop=run.stop)


def _least(blocks: Blocks, values: Node) -> Node:
    return ops.reduce_min(blocks.minima(values), axis=1, keep=True).named("least")


def _nearest(blocks: Blocks, values: Node, labels: np.ndarray) -> tuple[Node, Node]:
    """p's column, [N], and its class, [N, 1]."""
    p = blocks.position(values).named("p")
    return p, ops.gather(ops.cast(constant(labels[:, None], np.int32, "labels"), dtype="int64"), p)
