"""The band as a graph: select the nearest vertex p, and test that x is in G(p).

Each test, as rounded, implies the exact one: ‖x−q‖₂² − ‖x−p‖₂² > r·‖p−q‖∗ for every q of another
class. docs/rounding.md derives the slack.
"""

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
NO_CLASS = -1


class Selected(NamedTuple):
    label: Node  # [N, 1] int32, the class of p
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
    return Selected(label, _beats(space, least, ops.pick(squares, nearest, axis=1)))


class AllVertices:
    """Squared distances from x to every vertex, for the witness scores and the band."""

    def __init__(
        self,
        space: Space,
        vertices: np.ndarray,
        labels: np.ndarray,
        row: Admitted,
        by_product: bool,
    ) -> None:
        self.space, self.row, self.by_product = space, row, by_product
        self.blocks = Blocks.of(labels, space.d)
        self.raw, self.labels = vertices[self.blocks.vertices], labels[self.blocks.vertices]
        if by_product:
            V = space.place(self.raw)
            self.sizes = np.einsum("ij,ij->i", V, V)
            self.error = distances.product_error(space) if space.radius > 0 else 0.0
            self.doubled = constant(-2 * V, space.dtype, "minus_twice_vertices")
            product = ops.matmul(row.z, ops.transpose(self.doubled))
            # Lowered by the vertex's share of the rounding error. ‖z‖² is left out.
            self.values = ops.add(product, (1 - 2 * self.error) * self.sizes).named("gaps")
        else:
            self.groups = distances.by_axes(self.raw[None], space, "vertices")
            x = distances.split_axes(row.x, self.groups)
            self.values = distances.squared_distances(space, x, self.groups).named("squares")
        self.minima = self.blocks.minima(self.values).named("block_minima")
        self.least = ops.reduce_min(self.minima, axis=1, keep=True).named("least")

    def nearest_square(self) -> Node:
        """[N, 1]: d₁²."""
        return ops.add(self.least, self.row.square) if self.by_product else self.least

    def band(self) -> Selected:
        space = self.space
        block = ops.argmin(self.minima, axis=1)
        p = self.blocks.position(self.values, block).named("p")
        block_labels = constant(self.blocks.labels, np.int32, "labels")
        label = ops.reshape(ops.pick(block_labels, block, axis=0), shape=(1,))
        if not self.by_product:
            point = ops.gather(constant(self.raw, space.dtype, "vertices"), p)
            parts = distances.split_axes(point, self.groups)
            margins = _difference_margins(space, self.values, parts, self.groups)
            least = _least_rival(self.blocks.minima(margins), block_labels, label)
            return Selected(label, _beats(space, least, self.least))

        if len(self.raw) <= FOLDED_VERTICES or space.norm != 2:
            column_labels = constant(self.labels, np.int32, "column_labels")
            own = ops.equality_mask(
                ops.reshape(column_labels, shape=(1,)), column_labels, dtype=space.dtype
            )
            table = ops.sub(self._all_widths(), ops.mul(own, EXCUSE)).named("widths")
            margins = ops.sub(self.values, ops.gather(table, p)).named("margins")
            least = ops.reduce_min(margins, axis=1, keep=True)
        else:
            margins = ops.sub(self.values, self._widths(p)).named("margins")
            least = _least_rival(self.blocks.minima(margins), block_labels, label)
        # Undo the lowering of p's value, raise it as far, and add both values' share of ‖z‖².
        own_slack = constant(4 * self.error * self.sizes[:, None] + space.underflow, space.dtype)
        slack = ops.add(ops.matmul(self.row.square, [[2 * self.error]]), ops.gather(own_slack, p))
        return Selected(label, ops.greater(least, ops.add(self.least, slack.named("slack"))))

    def _widths(self, p: Node | None) -> Node:
        """At least r·‖p − q‖₂ for every q, and the given vertices p or all of them."""
        space, ones = self.space, np.ones(len(self.raw))
        raised = (1 + 2 * self.error) * self.sizes + space.underflow
        factor = max((space.r * (1 + self.error)) ** 2, tiny(space.dtype))
        # r²·(p, 1, ‖p‖²)·(−2q, ‖q‖², 1), in one product with no further pass.
        rest_of_p = factor * np.column_stack([ones, raised]) + [0, space.underflow]
        parts = self.doubled, constant(rest_of_p, space.dtype, "sizes")
        doubled, rest = parts if p is None else (ops.gather(part, p) for part in parts)
        left = ops.concat(ops.mul(doubled, -0.5 * factor), rest, axis=1)
        right = ops.concat(ops.transpose(self.doubled), np.vstack([raised, ones]), axis=0)
        return ops.sqrt(ops.matmul(left, right))

    def _all_widths(self) -> Node:
        space = self.space
        if space.norm == 2:
            return self._widths(None)
        V = space.place(self.raw)
        spans = cdist(V, V, norms.SCIPY_METRIC[norms.DUAL[space.norm]])
        # The working coordinates were themselves rounded, in float64.
        blur = 2 * np.finfo(float).eps * norms.length(V, 1)
        return constant(space.r * (1 + self.error) * (spans + blur + blur[:, None]), space.dtype)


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
