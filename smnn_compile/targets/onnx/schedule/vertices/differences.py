"""Distances as sums of squared differences. Their rounding shrinks with the distances."""

import functools

import numpy as np

from smnn_compile.geometry import norms
from smnn_compile.geometry.index.cells import Tree
from smnn_compile.geometry.space import Space
from smnn_compile.ir import Node, constant, ops
from smnn_compile.rounding.floats import underflow
from smnn_compile.targets.onnx.schedule.blocks import Blocks
from smnn_compile.targets.onnx.schedule.descent import find_leaf
from smnn_compile.targets.onnx.schedule.guard import Admitted
from smnn_compile.targets.onnx.schedule.vertices.band import Terms, without_own_class
from smnn_compile.targets.onnx.schedule.vertices.narrowing import Vertices

# Differences are taken in this many groups of axes, which bounds both memory and the graph.
AXIS_GROUPS = 32
# A difference, squared and summed, costs as much as this many multiply-adds of a product.
DIFFERENCE_COST = 50
NO_CLASS = -1


def difference_error(space: Space) -> float:
    """The relative slack of the band's test on differences: two sums of d terms, the test,
    and what the band's width leaves of the input's rounding.
    """
    return space.errors.differences


def square_loss(space: Space) -> float:
    """What underflow can take from two squares, and from a span before its root."""
    return 2 * float(space.underflow + space.widths.max() * np.sqrt(space.underflow))


class ByDifferences:
    """Squared distances from x to every vertex."""

    def __init__(
        self, space: Space, vertices: np.ndarray, labels: np.ndarray, row: Admitted
    ) -> None:
        self.space, self.blocks = space, Blocks.of(labels, DIFFERENCE_COST * space.d)
        self.raw, self.labels = vertices[self.blocks.items], labels[self.blocks.items]
        self.groups = _by_axes(self.raw[None], space, "vertices")
        self.values = _squares(space, row.x, self.groups)
        self.least = self.nearest_square = self.blocks.least(self.values)

    def band(self) -> Terms:
        p, label = self.blocks.nearest(self.values, self.labels)
        points = constant(self.raw, self.space.dtype, "vertices")
        spans = _spans(self.space, _split_axes(ops.gather(points, p), self.groups), self.groups)

        def rivals(margins: list[Node]) -> Node:
            return without_own_class(
                self.blocks.minima(*margins), constant(self.blocks.labels), label
            )

        columns = self.blocks.items, self.labels, np.arange(len(self.raw))
        vertices = Vertices(self.values, *columns, p, points, self.space.weights)
        return Terms(
            label, [(self.values, spans)], _raised(self.space, self.least), rivals, vertices
        )


def listed_band(
    space: Space, vertices: np.ndarray, labels: np.ndarray, tree: Tree, row: Admitted
) -> Terms:
    """The band from the vertices that x's cell lists."""
    listed = find_leaf(tree, row.x)
    # A cell wholly in the band lists one vertex, of a class that no score can agree with.
    points = np.vstack([vertices, vertices[0]])[tree.lists]
    classes = constant(np.append(labels, NO_CLASS)[tree.lists], np.int32, "listed_labels")
    q = [ops.gather(table, listed) for table in _by_axes(points, space, "listed_vertices")]
    q_label, squares = ops.gather(classes, listed), _squares(space, row.x, q)

    nearest = ops.argmin(squares, axis=1, keep=True).named("nearest")
    p = [ops.pick(axis, ops.reshape(nearest, shape=(1, 1)), axis=2).named("p") for axis in q]
    label = ops.pick(q_label, nearest, axis=1)
    return Terms(
        ops.cast(label, dtype="int64"),
        [(squares, _spans(space, p, q))],
        _raised(space, ops.pick(squares, nearest, axis=1)),
        lambda margins: without_own_class(margins[0], q_label, label),
    )


def _raised(space: Space, nearest_square: Node) -> Node:
    return ops.add(ops.mul(nearest_square, 1 + difference_error(space)), square_loss(space))


def _squares(space: Space, x: Node, groups: list[Node]) -> Node:
    return _fold_axes(space.weights, _split_axes(x, groups), groups, 2.0).named("squares")


def _spans(space: Space, p: list[Node], groups: list[Node]) -> Node:
    # The greatest width is multiplied in last, or a small one would underflow when squared.
    width = space.widths.max()
    weights = np.maximum(space.weights * (space.widths / width), underflow(space.dtype))
    total = _fold_axes(weights, p, groups, norms.DUAL[space.norm])
    total = ops.sqrt(total) if space.norm == 2 else total
    return ops.mul(total, width * (1 + difference_error(space))).named("spans")


def _by_axes(points: np.ndarray, space: Space, name: str) -> list[Node]:
    """Rows of points, [rows, m, d] → a constant [rows, axes, m] for each group of axes."""
    groups = np.array_split(points, min(space.d, AXIS_GROUPS), axis=2)
    return [constant(group.transpose(0, 2, 1), space.dtype, name) for group in groups]


def _split_axes(x: Node, groups: list[Node]) -> list[Node]:
    """[N, d] → [N, axes, 1] for each group."""
    stops = np.cumsum([group.shape[1] for group in groups]).tolist()
    parts = (ops.cut(x, axis=1, start=a, stop=b) for a, b in zip([0, *stops], stops, strict=False))
    return [ops.reshape(part, shape=(part.shape[1], 1)) for part in parts]


def _fold_axes(weights: np.ndarray, x: list[Node], groups: list[Node], power: float) -> Node:
    reduce, join = (ops.reduce_max, ops.maximum) if power == np.inf else (ops.reduce_sum, ops.add)
    terms, start = [], 0
    for part, q in zip(x, groups, strict=True):
        axes, m = q.shape[1:]
        size = ops.sub(q, part)
        # Taking the size first also stops runtimes from multiplying out a constant's difference.
        if power != 2 or q.value is not None:
            size = ops.absolute(size)
        size = ops.mul(size, weights[start : start + axes, None])
        term = ops.mul(size, size) if power == 2 else size
        terms.append(ops.reshape(term, shape=(m,)) if axes == 1 else reduce(term, axis=1))
        start += axes
    return functools.reduce(join, terms)
