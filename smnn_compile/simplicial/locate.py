"""The simplicial map as a graph: find the simplex that holds x, and sum coordinates by label."""

import numpy as np

from smnn_compile.ir import Node, constant, ops
from smnn_compile.robust.guard import Admitted
from smnn_compile.robust.rounding import tiny
from smnn_compile.robust.space import Space
from smnn_compile.simplicial.blocks import Blocks
from smnn_compile.simplicial.cells import MIXED
from smnn_compile.simplicial.descent import descend
from smnn_compile.simplicial.mesh import Mesh, charts_of
from smnn_compile.simplicial.simplex_lists import simplex_tree, width_for
from smnn_compile.simplicial.simplex_table import ABREAST, RANKING_ERROR, Located, SimplexTable


def dense_map(space: Space, mesh: Mesh, k: int, row: Admitted) -> Located:
    """The paper's two-hidden-layer network."""
    charts = charts_of(space, mesh.points, mesh.simplices)
    coordinates = _all_coordinates(charts.affine_maps(), row)
    least = ops.reduce_min(coordinates, axis=1, keep=True).named("least")
    best = ops.reduce_max(least, axis=2, keep=True)
    containing = ops.equality_mask(least, best, dtype=space.dtype).named("containing")
    masked = ops.mul(ops.maximum(coordinates, tiny(space.dtype)), containing)
    corner_labels = mesh.labels[mesh.simplices].T.reshape(-1, 1)
    vertex_map = constant(corner_labels == np.arange(k + 1), space.dtype, "vertex_map")
    scores = ops.matmul(ops.reshape(masked, shape=(len(corner_labels),)), vertex_map).named(
        "scores"
    )
    outside = ops.mul(ops.relu(ops.sub(-charts.allowance, least)), containing)
    contained = ops.greater(tiny(space.dtype), ops.reduce_max(outside, axis=2))
    return Located(ops.normalize(scores), contained.named("contained"))


def lookup_map(space: Space, mesh: Mesh, k: int, row: Admitted, *, certify: bool) -> Located:
    """The same function from a few candidate simplices. `certify` keeps `contained` meaningful."""
    charts = charts_of(space, mesh.points, mesh.simplices)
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
    padded = np.pad(tree.lists, [(0, 0), (0, -tree.lists.shape[1] % ABREAST)], mode="edge")
    lists = constant(renumber[padded], name="simplex_lists")
    candidates = ops.gather(lists, descend(tree, row.x)).named("candidates")
    best = ops.argmax(table.least_coordinates(candidates, row), axis=1, keep=True)
    return table.evaluate(ops.reshape(ops.pick(candidates, best, axis=1), shape=()), row, k)


def _all_coordinates(maps: np.ndarray, row: Admitted) -> Node:
    """[S, d+1, d+1] → [N, d+1, S]"""
    count, corners, _ = maps.shape
    columns = constant(maps.transpose(2, 1, 0).reshape(corners, -1), row.x.dtype, "all_charts")
    flat = ops.matmul(row.lifted, columns).named("coordinates")
    return ops.reshape(flat, shape=(corners, count))
