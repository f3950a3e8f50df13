"""The simplicial map as a graph: find the simplex that holds x, and sum coordinates by label."""

from typing import NamedTuple

import numpy as np

from smnn_compile.ir import Node, constant, ops
from smnn_compile.robust.guard import Admitted
from smnn_compile.robust.rounding import tiny
from smnn_compile.robust.space import Space
from smnn_compile.simplicial.cells import MIXED
from smnn_compile.simplicial.descent import descend
from smnn_compile.simplicial.mesh import Charts, Mesh, charts_of
from smnn_compile.simplicial.simplex_lists import simplex_tree

# Up to this many coordinates, one product with all of them beats a descent.
FEW_COORDINATES = 640
# With fewer classes, two products for the whole batch beat one small product for each row.
FEW_CLASSES = 16
# Simplices are ranked by one affine map of z where that is this exact, else from their anchors.
RANKING_ERROR = 2.0**-4


class Located(NamedTuple):
    probabilities: Node  # [N, k+1]
    # [N, 1]: x is in the chosen simplex, within its rounding bound. `subdivided` rests on this.
    contained: Node


def dense_map(space: Space, mesh: Mesh, k: int, row: Admitted) -> Located:
    """The paper's two-hidden-layer network."""
    charts = charts_of(space, mesh.points, mesh.simplices)
    coordinates = _all_coordinates(charts, row)
    least = ops.reduce_min(coordinates, axis=1, keep=True).named("least")
    best = ops.reduce_max(least, axis=2, keep=True)
    containing = ops.equality_mask(least, best, dtype=space.dtype).named("containing")
    masked = ops.mul(ops.maximum(coordinates, tiny(space.dtype)), containing)
    corner_labels = mesh.labels[mesh.simplices].T.reshape(-1, 1)
    vertex_map = constant(corner_labels == np.arange(k + 1), space.dtype, "vertex_map")
    scores = ops.matmul(ops.reshape(masked, shape=(len(corner_labels),)), vertex_map).named(
        "scores"
    )
    outside = ops.mul(ops.relu(ops.sub(-_allowance(charts), least)), containing)
    contained = ops.greater(tiny(space.dtype), ops.reduce_max(outside, axis=2))
    return Located(ops.normalize(scores), contained.named("contained"))


def lookup_map(space: Space, mesh: Mesh, k: int, row: Admitted, *, certify: bool) -> Located:
    """The same function from a few candidate simplices. `certify` keeps `contained` meaningful."""
    charts = charts_of(space, mesh.points, mesh.simplices)
    corner_labels = mesh.labels[mesh.simplices]
    anchors = mesh.points[mesh.simplices[:, 0]]
    if corner_labels.size <= FEW_COORDINATES and charts.error.max() <= RANKING_ERROR:
        table = _Table(space, charts, anchors, corner_labels)
        least = ops.reduce_min(_all_coordinates(charts, row), axis=1).named("least")
        return table.evaluate(ops.argmax(least, axis=1, keep=True), row, k)

    # Where all corners agree the map is constant, so any such simplex can stand for the rest.
    plain = (corner_labels == corner_labels[:, :1]).all(axis=1)
    plain &= (corner_labels[:, 0] == k) | (not certify)
    tree = simplex_tree(space, mesh, charts, np.where(plain, corner_labels[:, 0], MIXED))
    listed = np.flatnonzero(np.bincount(tree.lists.ravel()))
    # A cell that meets no simplex gets a copy of the last one, with every corner unknown.
    stored = np.minimum(listed, len(anchors) - 1)
    corner_labels = np.where((listed == stored)[:, None], corner_labels[stored], k)
    table = _Table(
        space, Charts(*(part[stored] for part in charts)), anchors[stored], corner_labels
    )

    renumber = np.zeros(len(anchors) + 1, np.int32)
    renumber[listed] = np.arange(len(listed))
    lists = constant(renumber[tree.lists], name="simplex_lists")
    candidates = ops.gather(lists, descend(tree, row.x)).named("candidates")
    affine_enough = table.charts.error.max() <= RANKING_ERROR
    rank = table.affine_coordinates if affine_enough else table.local_coordinates
    least = ops.reduce_min(rank(candidates, row), axis=2).named("least")
    return table.evaluate(
        ops.pick(candidates, ops.argmax(least, axis=1, keep=True), axis=1), row, k
    )


def _all_coordinates(charts: Charts, row: Admitted) -> Node:
    """[N, d+1, S]"""
    count, corners, d = charts.gradients.shape
    maps = charts.affine_maps().transpose(2, 1, 0).reshape(d + 1, -1)
    product = ops.matmul(row.z, constant(maps[:d], row.z.dtype, "gradients"))
    flat = ops.add(product, constant(maps[d], row.z.dtype, "offsets")).named("coordinates")
    return ops.reshape(flat, shape=(corners, count))


def _allowance(charts: Charts) -> np.ndarray:
    """How negative a computed coordinate may be for a point that is in the simplex."""
    return np.minimum(charts.error, 1.0)


class _Table:
    """Simplices stored by number."""

    def __init__(
        self, space: Space, charts: Charts, anchors: np.ndarray, corner_labels: np.ndarray
    ) -> None:
        self.space, self.charts, self.corners = space, charts, space.d + 1
        self.maps = constant(charts.affine_maps().reshape(len(anchors), -1), space.dtype, "charts")
        self.anchors = constant(anchors, space.dtype, "anchors")
        self.labels = constant(corner_labels, np.int32, "vertex_map")

    def affine_coordinates(self, simplices: Node, row: Admitted) -> Node:
        """[N, m] → [N, m, d+1], as map·(z, 1)."""
        n, m = self.corners, simplices.shape[1]
        lifted = ops.add(ops.matmul(row.z, np.eye(n - 1, n)), np.eye(n)[-1])
        maps = ops.reshape(ops.gather(self.maps, simplices), shape=(m * n, n))
        return ops.reshape(ops.matmul(maps, ops.reshape(lifted, shape=(n, 1))), shape=(m, n))

    def local_coordinates(self, simplices: Node, row: Admitted) -> Node:
        """[N, m] → [N, m, d+1], from x − anchor, which loses no digits to a distant origin."""
        n, d, m = self.corners, self.space.d, simplices.shape[1]
        # Products with 0/1 matrices repeat and add faster than broadcasting over short axes does.
        x = row.x if m == 1 else ops.matmul(row.x, np.tile(np.eye(d), m))
        offset = ops.sub(ops.reshape(x, shape=(m, d)), ops.gather(self.anchors, simplices))
        offset = ops.matmul(offset, np.tile(np.eye(d, n) * self.space.weights[:, None], n))
        terms = ops.mul(ops.gather(self.maps, simplices), offset)
        linear = ops.reshape(ops.matmul(terms, np.repeat(np.eye(n), n, axis=0)), shape=(m * n,))
        return ops.reshape(ops.add(linear, np.tile(np.eye(n)[0], m)), shape=(m, n))

    def evaluate(self, simplex: Node, row: Admitted, k: int) -> Located:
        """The map in the chosen simplex, [N, 1]."""
        dtype, simplex = self.space.dtype, simplex.named("simplex")
        coordinates = self.local_coordinates(simplex, row)
        coordinates = ops.reshape(coordinates, shape=(self.corners,)).named("coordinates")
        allowance = ops.gather(constant(-_allowance(self.charts), dtype, "allowance"), simplex)
        contained = ops.greater(ops.reduce_min(coordinates, axis=1, keep=True), allowance)

        labels = ops.reshape(ops.gather(self.labels, simplex), shape=(self.corners,))
        scores = _sum_by_label(ops.maximum(coordinates, tiny(dtype)), labels, k)
        return Located(ops.normalize(scores.named("scores")), contained.named("contained"))


def _sum_by_label(weights: Node, labels: Node, k: int) -> Node:
    """[N, n] weights and their labels → [N, k+1]."""
    n, classes = weights.shape[1], np.arange(k + 1, dtype=np.int32)
    identity = ops.equality_mask(constant(classes[:, None]), classes, dtype=weights.dtype.name)
    one_hot = ops.gather(identity, labels)
    if k >= FEW_CLASSES:
        return ops.reshape(ops.matmul(ops.reshape(weights, shape=(1, n)), one_hot), shape=(k + 1,))
    repeated = ops.matmul(weights, np.repeat(np.eye(n), k + 1, axis=1))
    terms = ops.mul(ops.reshape(one_hot, shape=(n * (k + 1),)), repeated)
    return ops.matmul(terms, np.tile(np.eye(k + 1), (n, 1)))
