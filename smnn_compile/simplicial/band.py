"""The band as a graph: select the nearest vertex p, and test that x is in G(p).

Each test, as rounded, implies the exact one: ‖x−q‖₂² − ‖x−p‖₂² > r·‖p−q‖∗ for every q of another
class. docs/rounding.md derives the slack.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from smnn_compile.ir import Node, constant, ops
from smnn_compile.robust import norms
from smnn_compile.robust.guard import Admitted
from smnn_compile.robust.rounding import tiny
from smnn_compile.robust.space import Space
from smnn_compile.simplicial import distances
from smnn_compile.simplicial.blocks import Blocks
from smnn_compile.simplicial.cells import Tree
from smnn_compile.simplicial.descent import descend

# Added to the margins of p's own class, to excuse them. A rival's margin gets exactly 0.
EXCUSE = 2.0**60
# Up to here the graph computes all ‖p − q‖ from constants, which runtimes do once, at load.
FOLDED_VERTICES = 1024
# Beyond, the band takes runs of this many vertices, whose values stay in the processor's cache.
RUN_COLUMNS = 2048
NO_CLASS = -1


class Selected(NamedTuple):
    label: Node  # [N, 1] int64, the class of p
    clear: Node  # [N, 1] bool, x is in G(p)


def listed_band(
    space: Space, vertices: np.ndarray, labels: np.ndarray, tree: Tree, row: Admitted
) -> Selected:
    """The band from the vertices that x's cell lists."""
    listed = descend(tree, row.x)
    # A cell wholly in the band lists one vertex, of a class that no score can agree with.
    points = np.vstack([vertices, vertices[0]])[tree.lists]
    classes = constant(np.append(labels, NO_CLASS)[tree.lists], np.int32, "listed_labels")
    q = [ops.gather(table, listed) for table in distances.by_axes(points, space, "listed_vertices")]
    q_label = ops.gather(classes, listed)

    squares = distances.squared_distances(space, distances.split_axes(row.x, q), q).named("squares")
    nearest = ops.argmin(squares, axis=1, keep=True).named("nearest")
    p = [ops.pick(axis, ops.reshape(nearest, shape=(1, 1)), axis=2).named("p") for axis in q]
    label = ops.pick(q_label, nearest, axis=1)
    margins = _difference_margins(space, squares, p, q)
    least = _least_rival(margins, q_label, label)
    clear = _beats(space, least, ops.pick(squares, nearest, axis=1))
    return Selected(ops.cast(label, dtype="int64"), clear)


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
        margins = _difference_margins(self.space, self.values, parts, self.groups)
        least = _least_rival(self.blocks.minima(margins), constant(self.blocks.labels), label)
        return Selected(label, _beats(self.space, least, self.least))


class ByProduct:
    """The same less ‖z‖², from one product."""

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
        if len(self.V) <= FOLDED_VERTICES or space.norm != 2:
            column = constant(self.labels[:, None], np.int32, "labels")
            own = ops.equality_mask(column, ops.transpose(column), dtype=dtype)
            table = ops.sub(ops.add(self._all_widths(), own_slack), ops.mul(own, EXCUSE))
            margins = ops.sub(self.values, ops.gather(table.named("widths"), p)).named("margins")
            least = ops.reduce_min(margins, axis=1, keep=True)
            return Selected(label, ops.greater(least, threshold))

        runs, labels = zip(*self.blocks.runs(RUN_COLUMNS), strict=True)
        each = (ops.sub(_cut(self.values, run), self._widths(p, run)) for run in runs)
        minima = ops.concat(*map(self.blocks.minima, each), axis=1)
        least = _least_rival(minima, constant(np.concatenate(labels)), label)
        return Selected(label, ops.greater(least, ops.add(threshold, ops.gather(own_slack, p))))

    def _widths(self, p: Node | None, run: slice) -> Node:
        """At least r·‖p − q‖₂, for a run of the q, and the given vertices p or all of them."""
        left, right = self._factors
        return ops.sqrt(ops.matmul(left if p is None else ops.gather(left, p), _cut(right, run)))

    @cached_property
    def _factors(self) -> tuple[Node, Node]:
        """r²·(p, 1, ‖p‖²) and (−2q, ‖q‖², 1), whose product needs no further pass."""
        space, ones = self.space, np.ones(len(self.V))
        raised = (1 + 2 * self.error) * self.sizes + space.underflow
        factor = max((space.r * (1 + self.error)) ** 2, tiny(space.dtype))
        rest_of_p = factor * np.column_stack([ones, raised]) + [0, space.underflow]
        doubled = _cut(self.planes, slice(0, space.d))
        left = ops.concat(ops.mul(doubled, -0.5 * factor), rest_of_p, axis=1)
        return left, ops.concat(ops.transpose(doubled), np.vstack([raised, ones]), axis=0)

    def _all_widths(self) -> Node:
        space = self.space
        if space.norm == 2:
            return self._widths(None, slice(0, len(self.V)))
        spans = cdist(self.V, self.V, norms.SCIPY_METRIC[norms.DUAL[space.norm]])
        # The working coordinates were themselves rounded, in float64.
        blur = 2 * np.finfo(float).eps * norms.length(self.V, 1)
        return constant(space.r * (1 + self.error) * (spans + blur + blur[:, None]), space.dtype)


def _cut(x: Node, run: slice) -> Node:
    return ops.cut(x, axis=1, start=run.start, stop=run.stop)


def _least(blocks: Blocks, values: Node) -> Node:
    return ops.reduce_min(blocks.minima(values), axis=1, keep=True).named("least")


def _nearest(blocks: Blocks, values: Node, labels: np.ndarray) -> tuple[Node, Node]:
    """p's column, [N], and its class, [N, 1]."""
    p = blocks.position(values).named("p")
    return p, ops.gather(ops.cast(constant(labels[:, None], np.int32, "labels"), dtype="int64"), p)


def _difference_margins(space: Space, squares: Node, p: list[Node], groups: list[Node]) -> Node:
    spans = distances.dual_distances(space, p, groups).named("spans")
    widths = ops.mul(spans, space.r * (1 + distances.difference_error(space)))
    return ops.sub(squares, widths).named("margins")


def _least_rival(margins: Node, labels: Node, label: Node) -> Node:
    own = ops.equality_mask(labels, label, dtype=margins.dtype.name)
    return ops.reduce_min(ops.add(margins, ops.mul(own, EXCUSE)), axis=1, keep=True)


def _beats(space: Space, least_margin: Node, nearest_square: Node) -> Node:
    raised = ops.mul(nearest_square, 1 + distances.difference_error(space))
    # What underflow can take from the squares, and from the span before its root.
    lost = space.underflow + space.r * np.sqrt(space.underflow)
    return ops.greater(least_margin, ops.add(raised, 2 * lost))
