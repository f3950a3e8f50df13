"""Squared distances to every vertex, or to the few that the row's cell lists."""

from functools import cached_property

import numpy as np

from smnn_compile.geometry.index import vertex_lists
from smnn_compile.geometry.index.cells import Tree
from smnn_compile.geometry.space import Space
from smnn_compile.ir import ops as ir
from smnn_compile.ir.graph import NoRuleError
from smnn_compile.targets.onnx.schedule.blocks import Blocks
from smnn_compile.targets.onnx.schedule.columns import Features
from smnn_compile.targets.onnx.schedule.descent import find_leaf
from smnn_compile.targets.onnx.schedule.vertices import differences
from smnn_compile.targets.onnx.tensors import Node, constant, ops

# Up to this many vertices, testing them all beats a descent.
FEW_VERTICES = 256
# A difference, squared and summed, costs as much as this many multiply-adds of a product.
DIFFERENCE_COST = 50
NO_CLASS = -1


def may_list(space: Space, vertices: int) -> bool:
    """Whether a band that needs no witness scores may look its vertices up in a tree."""
    return space.d in vertex_lists.WIDTHS and vertices > FEW_VERTICES


def squared_distances(op: ir.SquaredDistances, features: Features) -> "Squares | Listed":
    if op.nearby_only and may_list(op.space, len(op.vertices)):
        tree = vertex_lists.vertex_tree(op.space, op.vertices, op.labels)
        if 2 * tree.lists.shape[1] <= len(op.vertices):
            return Listed(op, tree, features)
    return Squares(op, features)


class Squares:
    """A column for each vertex, in blocks of one class. By one product they all lack ‖z‖²."""

    def __init__(self, op: ir.SquaredDistances, row: Features) -> None:
        space = op.space
        self.space, self.row, self.by_product = space, row, op.by_product
        self.blocks = Blocks.of(op.labels, space.d * (1 if op.by_product else DIFFERENCE_COST))
        self.vertices = op.vertices[self.blocks.items]
        self.labels = op.labels[self.blocks.items]
        self.V = space.place(self.vertices)
        self.sizes = np.einsum("ij,ij->i", self.V, self.V)
        if op.by_product:
            # The bias is lowered by the vertex's share of the rounding error.
            biases = (1 - 2 * space.errors.product) * self.sizes
            self.planes = constant(np.column_stack([-2 * self.V, biases]), space.dtype, "planes")
            self.values = ops.matmul(row.lifted, ops.transpose(self.planes)).named("values")
        else:
            self.values = differences.squares(space, row.x, self.groups)
        column = self.blocks.position(self.values)
        self.p = ops.reshape(column, shape=()).named("p")
        self.nearest = ops.pick(self.values, column, axis=1).named("of_p")
        labels = constant(self.labels, np.int64, "labels")
        self.label = ops.gather(labels, column).named("class_of_p")

    @cached_property
    def groups(self) -> list[Node]:
        return differences.by_axes(self.vertices[None], self.space, "vertices")

    @cached_property
    def points(self) -> Node:
        return constant(self.vertices, self.space.dtype, "vertices")

    def of_every_vertex(self) -> "Squares":
        return self


class Listed:
    """A column for each vertex of the row's cell."""

    def __init__(self, op: ir.SquaredDistances, tree: Tree, row: Features) -> None:
        self.row, cell = row, find_leaf(tree, row.x)
        # A cell wholly in the band lists one vertex, of no class.
        points = np.vstack([op.vertices, op.vertices[0]])[tree.lists]
        # A listed label is a place among these: tract cannot give a label that was cast to int64.
        self.classes = constant(np.append(np.arange(op.k), NO_CLASS), np.int64, "classes")
        labels = constant(np.append(op.labels, op.k)[tree.lists], np.int32, "listed_labels")
        tables = differences.by_axes(points, op.space, "listed_vertices")
        self.groups = [ops.gather(table, cell) for table in tables]
        self.labels = ops.gather(labels, cell)
        self.values = differences.squares(op.space, row.x, self.groups)
        self.column = ops.argmin(self.values, axis=1, keep=True).named("p")

    def of_every_vertex(self) -> Squares:
        raise NoRuleError("Only a plain band can read the squares of nearby vertices.")
