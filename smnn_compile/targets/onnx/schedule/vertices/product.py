"""Distances expanded into one product. It is fast, and its rounding grows with the vertices."""

from functools import cached_property, reduce

import numpy as np
from scipy.spatial.distance import cdist

from smnn_compile.geometry import norms
from smnn_compile.geometry.neighbours import RivalSearch, most_points
from smnn_compile.geometry.space import Space
from smnn_compile.ir import Node, constant, ops
from smnn_compile.nets.simplicial.net import KEPT_SHARE
from smnn_compile.rounding.floats import tiny, underflow
from smnn_compile.targets.onnx.schedule.blocks import Blocks
from smnn_compile.targets.onnx.schedule.guard import Admitted
from smnn_compile.targets.onnx.schedule.vertices.band import (
    OWN_CLASS_OFFSET,
    Terms,
    without_own_class,
)
from smnn_compile.targets.onnx.schedule.vertices.narrowing import Vertices

# Without a table, the band takes tiles of this many vertices, which is kinder to the cache.
TILE_COLUMNS = 2048
# In norms 1 and inf no product gives ‖p − q‖∗, so that method needs a table of n² of them.
# Past a few hundred vertices it is worth its size only with many features.
TABLED_VERTICES, MOST_TABLED_VERTICES, MANY_FEATURES = 640, 4096, 32
# The graph computes that table from the vertices if it takes no more differences than this.
# A runtime may hold them all while it loads. They come a few axes at a time, in a few groups.
FOLDED_DIFFERENCES, GROUP_AXES, MOST_GROUPS = 1 << 23, 4, 32
# Of the share of a gap that rounding may take, the product may have this much.
PRODUCT_SHARE = 5 / 6 * (1 - KEPT_SHARE)


def product_error(space: Space) -> float:
    """γ such that ‖q‖² − 2z·q, through the band's test, is off by at most γ(2‖q‖² + ‖z‖²)."""
    # The biases are found in float64, so a float64 file has their rounding to cover too.
    return space.errors.product


def most_tabled(space: Space) -> int:
    return MOST_TABLED_VERTICES if space.d > MANY_FEATURES else TABLED_VERTICES


def stores_table(space: Space, n: int) -> bool:
    """Whether the file of n vertices holds all their spans, and not just the way to find them."""
    return space.radius > 0 and space.norm != 2 and n * n * space.d > FOLDED_DIFFERENCES


def span_blur(space: Space, V: np.ndarray) -> np.ndarray:
    """Each vertex's share of the error in a span that is found from rounded working coordinates."""
    return 2 * space.errors.stored_vertex * space.spans(V) + 2 * space.spans(
        np.full(space.d, underflow(space.dtype))
    )


def most_folded(d: int) -> int:
    """Up to here the graph computes all spans from constants, which runtimes do once, at load.

    That saves a product for each row, and takes 4 MB or three times the vertices' own memory.
    """
    return min(max(1024, 3 * d), 4096)


def product_suffices(space: Space, vertices: np.ndarray, labels: np.ndarray, gap: float) -> bool:
    """Whether its slack lets each vertex keep its label. No two classes are nearer than `gap`."""
    if space.radius > 0 and space.norm != 2 and len(vertices) > most_tabled(space):
        return False
    V = space.place(vertices)
    squares = np.einsum("ij,ij->i", V, V)

    def affordable(sizes: np.ndarray, gaps: np.ndarray | float) -> bool:
        allowed = PRODUCT_SHARE * gaps * np.maximum(gaps, space.widths.min())
        return bool((16 * product_error(space) * sizes <= allowed).all())

    if affordable(squares, gap):
        return True
    sample = np.arange(0, len(V), -(-(len(V) ** 2) // most_points(space.d, 2) ** 2))
    rivals = RivalSearch(V, labels).of(sample)
    return affordable(np.maximum(squares[sample], squares[rivals.which]), rivals.distance)


class ByProduct:
    """Squared distances from x to every vertex, less ‖z‖²."""

    def __init__(
        self, space: Space, vertices: np.ndarray, labels: np.ndarray, row: Admitted
    ) -> None:
        self.space, self.row, self.blocks = space, row, Blocks.of(labels, space.d)
        self.V, self.labels = space.place(vertices[self.blocks.items]), labels[self.blocks.items]
        self.sizes = np.einsum("ij,ij->i", self.V, self.V)
        self.error = product_error(space) if space.radius > 0 else 0.0
        # The bias is lowered by the vertex's share of the rounding error.
        planes = np.column_stack([-2 * self.V, (1 - 2 * self.error) * self.sizes])
        self.planes = constant(planes, space.dtype, "planes")
        self.values = ops.matmul(row.lifted, ops.transpose(self.planes)).named("gaps")
        self.least = self.blocks.least(self.values)
        self.nearest_square = ops.add(self.least, row.square)

    def band(self) -> Terms:
        space, dtype = self.space, self.space.dtype
        p, label = self.blocks.nearest(self.values, self.labels)
        # Undo the lowering of p's value, raise it as far, and add both values' share of ‖z‖².
        own_slack = constant(4 * self.error * self.sizes[:, None] + space.underflow, dtype)
        nearest = ops.add(ops.matmul(self.row.square, [[2 * self.error]]), self.least)
        columns, blur = np.arange(len(self.V)), span_blur(space, self.V)
        own_blur = constant(blur[:, None], dtype, "blur")

        def vertices(tiled: np.ndarray, slack: Node) -> Vertices:
            layout, slacks = (self.blocks.items, self.labels, tiled), (ops.gather(slack, p), blur)
            points = ops.mul(_cut(self.planes, slice(0, space.d)), -0.5)
            return Vertices(self.values, *layout, p, points, None, slacks)

        if len(self.V) <= most_folded(space.d) or space.norm != 2:
            column = constant(self.labels[:, None], np.int32, "labels")
            own = ops.equality_mask(column, ops.transpose(column), dtype=dtype)
            table = ops.sub(
                ops.add(self._all_spans(own_blur), own_slack), ops.mul(own, OWN_CLASS_OFFSET)
            )
            spans = ops.gather(table.named("span_table"), p)
            each = vertices(columns, ops.add(own_slack, own_blur))
            return Terms(label, [(self.values, spans)], nearest, lambda margins: margins[0], each)

        tiles, labels = zip(*self.blocks.runs(TILE_COLUMNS), strict=True)

        def rivals(margins: list[Node]) -> Node:
            minima = ops.concat(*map(self.blocks.minima, margins), axis=1)
            return without_own_class(minima, constant(np.concatenate(labels)), label)

        pairs = [(_cut(self.values, t), self._spans(p, t).named("span_product")) for t in tiles]
        each = vertices(np.concatenate([columns[tile] for tile in tiles]), own_blur)
        return Terms(label, pairs, ops.add(nearest, ops.gather(own_slack, p)), rivals, each)

    def _spans(self, p: Node | None, tile: slice) -> Node:
        """In norm 2, for a tile of the q, and the given vertices p or all of them."""
        left, right = self._factors
        return ops.sqrt(ops.matmul(left if p is None else ops.gather(left, p), _cut(right, tile)))

    @cached_property
    def _factors(self) -> tuple[Node, Node]:
        """(w²p, 1, ‖wp‖²) and (−2q, ‖wq‖², 1) for the widths w. Their product is the square."""
        space, ones = self.space, np.ones(len(self.V))
        squares = np.maximum((space.widths * (1 + self.error)) ** 2, tiny(space.dtype))
        raised = (1 + 2 * self.error) * (self.V**2 @ squares)
        raised += space.underflow * (1 + squares.max())
        doubled = _cut(self.planes, slice(0, space.d))
        left = ops.concat(ops.mul(doubled, -0.5 * squares), np.column_stack([ones, raised]), axis=1)
        return left, ops.concat(ops.transpose(doubled), np.vstack([raised, ones]), axis=0)

    def _all_spans(self, own_blur: Node) -> Node:
        space = self.space
        if space.norm == 2:
            return self._spans(None, slice(0, len(self.V)))
        if not stores_table(space, int(self.blocks.items.max()) + 1):
            return ops.add(ops.add(self._folded_spans(), own_blur), ops.transpose(own_blur))
        W = self.V * space.widths
        spans = cdist(W, W, norms.SCIPY_METRIC[norms.DUAL[space.norm]])
        # The working coordinates were themselves rounded, in float64.
        blur = 3 * np.finfo(float).eps * norms.length(W, 1)
        return constant((1 + self.error) * (spans + blur + blur[:, None]), space.dtype)

    def _folded_spans(self) -> Node:
        """In norms 1 and inf, from the differences between the planes' own coordinates."""
        space = self.space
        widths = np.maximum(space.widths * (1 + self.error) / 2, underflow(space.dtype))
        W = ops.mul(_cut(self.planes, slice(0, space.d)), widths)
        fold, join = (ops.reduce_max, ops.maximum) if space.norm == 1 else (ops.reduce_sum, ops.add)
        step, terms = max(GROUP_AXES, -(-space.d // MOST_GROUPS)), []
        for start in range(0, space.d, step):
            axes = _cut(W, slice(start, min(start + step, space.d)))
            differences = ops.sub(ops.reshape(axes, shape=(axes.shape[1], 1)), ops.transpose(axes))
            terms.append(fold(ops.absolute(differences), axis=1))
        return reduce(join, terms)


def _cut(x: Node, tile: slice) -> Node:
    return ops.cut(x, axis=1, start=tile.start, stop=tile.stop)
