"""The simplicial map: by a lookup among a few candidates, or in the paper's dense form."""

from functools import cache

import numpy as np

from smnn_compile.geometry.index.cells import MIXED
from smnn_compile.geometry.index.simplex_lists import simplex_tree, width_for
from smnn_compile.geometry.meshes.mesh import Mesh, charts_of
from smnn_compile.geometry.space import Space
from smnn_compile.ir import Graph, Node, constant, ops, rewrite
from smnn_compile.ir import mathematical as maths
from smnn_compile.rounding.floats import tiny
from smnn_compile.targets.onnx.schedule.blocks import Blocks
from smnn_compile.targets.onnx.schedule.descent import find_leaf
from smnn_compile.targets.onnx.schedule.guard import Admitted, admitted
from smnn_compile.targets.onnx.schedule.mesh.simplex_table import (
    RANKING_ERROR,
    Located,
    SimplexTable,
)
from smnn_compile.targets.onnx.schedule.sharing import shared_lists


def schedule_lookup(graph: Graph) -> Graph:
    certify = any(node.op is maths.in_complex for node in graph.nodes)

    @cache
    def located(space: Space, mesh: Mesh) -> Located:
        k = graph.outputs["probabilities"].shape[1] - 1
        return _lookup(space, mesh, k, admitted(graph.input, space), certify)

    def rule(node: Node, _: Node) -> Node:
        if not node.inputs or node.inputs[0].op is not maths.barycentric:
            return node
        found = located(**node.inputs[0].attrs)
        return found.contained if node.op is maths.in_complex else found.scores

    return rewrite(graph, rule)


def schedule_dense_map(graph: Graph) -> Graph:
    def rule(node: Node, _: Node) -> Node:
        if node.op is maths.restrict:
            # Rounding may leave no coordinate positive, and their sum is divided by.
            coordinates, containing = node.inputs
            masked = ops.mul(ops.maximum(coordinates, tiny(node.dtype.name)), containing)
            return ops.reshape(masked, shape=node.shape[1:]).named(node.name)
        if node.op is maths.in_complex:
            depths = ops.reduce_min(node.inputs[0], axis=1, keep=True)
            deepest = ops.reduce_max(depths, axis=2, keep=True)
            outside = ops.relu(ops.sub(-charts_of(**node.attrs).allowance, depths))
            outside = ops.mul(outside, ops.equality_mask(depths, deepest, dtype=depths.dtype.name))
            worst = ops.reduce_max(outside, axis=2)
            return ops.greater(tiny(depths.dtype.name), worst).named(node.name)
        return node

    return rewrite(graph, rule)


def _lookup(space: Space, mesh: Mesh, k: int, row: Admitted, certify: bool) -> Located:
    """`certify` keeps `contained` meaningful."""
    charts = charts_of(space, mesh)
    corner_labels = mesh.labels[mesh.simplices]
    anchors = mesh.points[mesh.simplices[:, 0]]
    # Up to here, one product with all of them beats a descent.
    few = len(anchors) <= 100 + 16 * width_for(space.d)
    if few and charts.error.max() <= RANKING_ERROR:
        blocks = Blocks.of(np.zeros(len(anchors), int), (space.d + 1) ** 2)
        table = SimplexTable(space, charts, anchors, corner_labels[blocks.items], blocks.items)
        negated = _all_coordinates(-table.charts.affine_maps(), row)
        return table.evaluate(blocks.position(ops.reduce_max(negated, axis=1)), row, k)

    # Where all corners agree the map is constant, so any such simplex can stand for the rest.
    plain = (corner_labels == corner_labels[:, :1]).all(axis=1)
    plain &= (corner_labels[:, 0] == k) | (not certify)
    tree = simplex_tree(space, mesh, charts, np.where(plain, corner_labels[:, 0], MIXED))
    listed = np.flatnonzero(np.bincount(tree.lists.ravel()))
    # A cell that meets no simplex gets a copy of the last one, with every corner unknown.
    corner_labels = np.vstack([corner_labels, np.full(space.d + 1, k)])[listed]
    stored = np.minimum(listed, len(anchors) - 1)
    table = SimplexTable(space, charts, anchors, corner_labels, stored)

    renumber = np.zeros(len(anchors) + 1, np.int32)
    renumber[listed] = np.arange(len(listed))
    padded = np.pad(tree.lists, [(0, 0), (0, -tree.lists.shape[1] % table.group)], mode="edge")
    lists = shared_lists(renumber[padded], "simplex_lists")
    candidates = ops.gather(lists, find_leaf(tree, row.x)).named("candidates")
    best = ops.argmax(table.least_coordinates(candidates, row), axis=1, keep=True)
    return table.evaluate(ops.reshape(ops.pick(candidates, best, axis=1), shape=()), row, k)


def _all_coordinates(maps: np.ndarray, row: Admitted) -> Node:
    """[S, d+1, d+1] → [N, d+1, S]"""
    count, corners, _ = maps.shape
    columns = constant(maps.transpose(2, 1, 0).reshape(corners, -1), row.x.dtype, "all_charts")
    flat = ops.matmul(row.lifted, columns).named("coordinates")
    return ops.reshape(flat, shape=(corners, count))
