"""The simplicial map: by a lookup among a few candidates, or in the paper's dense form."""

import numpy as np

from smnn_compile.geometry.index.cells import MIXED
from smnn_compile.geometry.index.simplex_lists import simplex_tree, width_for
from smnn_compile.geometry.meshes.mesh import Mesh, charts_of
from smnn_compile.geometry.space import Space
from smnn_compile.ir import ops as ir
from smnn_compile.rounding.floats import tiny
from smnn_compile.targets.onnx.schedule.answers import Shares
from smnn_compile.targets.onnx.schedule.blocks import Blocks
from smnn_compile.targets.onnx.schedule.columns import Features
from smnn_compile.targets.onnx.schedule.descent import find_leaf
from smnn_compile.targets.onnx.schedule.mesh.simplex_table import (
    RANKING_ERROR,
    Located,
    SimplexTable,
)
from smnn_compile.targets.onnx.schedule.sharing import shared_lists
from smnn_compile.targets.onnx.tensors import Node, constant, ops


def simplicial_map(op: ir.SimplicialMap, features: Features) -> Shares:
    found = _lookup(op.features.space, op.mesh, op.k, features, op.certified)
    return _shares(found, features, op.certified)


def dense_map(op: ir.DenseMap, features: Features) -> Shares:
    """Definition 11: the coordinates in every simplex, a mask, and the 0/1 vertex map."""
    space, mesh, dtype = op.features.space, op.mesh, op.features.space.dtype
    charts = charts_of(space, mesh)
    coordinates = _all_coordinates(charts.affine_maps(), features)
    depths = ops.reduce_min(coordinates, axis=1, keep=True).named("depths")
    deepest = ops.reduce_max(depths, axis=2, keep=True)
    containing = ops.equality_mask(depths, deepest, dtype=dtype).named("containing")
    # Rounding may leave no coordinate positive, and their sum is divided by.
    masked = ops.mul(ops.maximum(coordinates, tiny(dtype)), containing).named("masked")
    one_hot = mesh.labels[mesh.simplices].T.reshape(-1, 1) == np.arange(op.k + 1)
    flat = ops.reshape(masked, shape=(len(one_hot),))
    scores = ops.matmul(flat, constant(one_hot, dtype, "vertex_map")).named("second_layer")
    outside = ops.mul(ops.relu(ops.sub(-charts.allowance, depths)), containing)
    contained = ops.greater(tiny(dtype), ops.reduce_max(outside, axis=2)).named("contained")
    return _shares(Located(scores, contained), features, op.certified)


def _shares(found: Located, row: Features, certified: bool) -> Shares:
    valid = ops.both(row.inside, found.contained) if certified else row.inside
    return Shares(ops.normalize(found.scores), valid)


def _lookup(space: Space, mesh: Mesh, k: int, row: Features, certify: bool) -> Located:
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
        deepest = blocks.position(ops.reduce_max(negated, axis=1))
        return table.evaluate(ops.reshape(deepest, shape=()), row, k)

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


def _all_coordinates(maps: np.ndarray, row: Features) -> Node:
    """[S, d+1, d+1] → [N, d+1, S]"""
    count, corners, _ = maps.shape
    columns = constant(maps.transpose(2, 1, 0).reshape(corners, -1), row.x.dtype, "all_charts")
    flat = ops.matmul(row.lifted, columns).named("first_layer")
    return ops.reshape(flat, shape=(corners, count))
