"""The simplicial map as a graph: find the simplex that holds x, and sum coordinates by label."""

from typing import NamedTuple

import numpy as np

from smnn_compile.ir import Node, constant, ops
from smnn_compile.robust.guard import Admitted
from smnn_compile.robust.neighbours import distinct_rows
from smnn_compile.robust.rounding import tiny
from smnn_compile.robust.space import Space
from smnn_compile.simplicial.blocks import Blocks
from smnn_compile.simplicial.cells import MIXED
from smnn_compile.simplicial.descent import descend
from smnn_compile.simplicial.mesh import Charts, Mesh, charts_of
from smnn_compile.simplicial.simplex_lists import simplex_tree, width_for

# The chosen simplex's 0/1 vertex map is looked up whole if the distinct ones hold this few cells.
FEW_CLASSES, FEW_PATTERN_CELLS = 16, 1 << 18
# Candidates are ranked a few at a time, so that their values stay in the processor's cache.
RUN_VALUES, MOST_RUNS, ABREAST = 108, 32, 4
# Simplices are ranked by one affine map of z where that is this exact, else from their anchors.
RANKING_ERROR = 2.0**-4


class Located(NamedTuple):
    probabilities: Node  # [N, k+1]
    # [N, 1]: x is in the chosen simplex, within its rounding bound. `subdivided` rests on this.
    contained: Node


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
    outside = ops.mul(ops.relu(ops.sub(-_allowance(charts), least)), containing)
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
        table = _Table(space, charts, anchors, corner_labels[blocks.items], blocks.items)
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
    table = _Table(space, charts, anchors, corner_labels, stored)

    renumber = np.zeros(len(anchors) + 1, np.int32)
    renumber[listed] = np.arange(len(listed))
    lists = np.pad(tree.lists, [(0, 0), (0, -tree.lists.shape[1] % ABREAST)], mode="edge")
    lists = constant(renumber[lists], name="simplex_lists")
    candidates = ops.gather(lists, descend(tree, row.x)).named("candidates")
    best = ops.argmax(table.least_coordinates(candidates, row), axis=1, keep=True)
    return table.evaluate(ops.reshape(ops.pick(candidates, best, axis=1), shape=()), row, k)


def _all_coordinates(maps: np.ndarray, row: Admitted) -> Node:
    """[S, d+1, d+1] → [N, d+1, S]"""
    count, corners, _ = maps.shape
    columns = constant(maps.transpose(2, 1, 0).reshape(corners, -1), row.x.dtype, "all_charts")
    flat = ops.matmul(row.lifted, columns).named("coordinates")
    return ops.reshape(flat, shape=(corners, count))


def _allowance(charts: Charts) -> np.ndarray:
    """How negative a computed coordinate may be for a point that is in the simplex."""
    return np.minimum(charts.error, 1.0)


class _Table:
    """Some simplices, stored by number."""

    def __init__(
        self,
        space: Space,
        charts: Charts,
        anchors: np.ndarray,
        corner_labels: np.ndarray,
        stored: np.ndarray,
    ) -> None:
        self.space, self.corners, self.corner_labels = space, space.d + 1, corner_labels
        self.charts = Charts(*(part[stored] for part in charts))
        maps = self.charts.affine_maps().reshape(len(stored), -1)
        self.maps = constant(maps, space.dtype, "charts")
        self.anchors = constant(anchors[stored], space.dtype, "anchors")

    def least_coordinates(self, candidates: Node, row: Admitted) -> Node:
        """[N, m] → [N, m]"""
        n, m = self.corners, candidates.shape[1]
        step = ABREAST * max(RUN_VALUES // (ABREAST * n * n), -(-m // (ABREAST * MOST_RUNS)))
        affine_enough = self.charts.error.max() <= RANKING_ERROR
        rank = self._rank_by_maps if affine_enough else self._rank_from_anchors
        runs = (ops.cut(candidates, axis=1, start=a, stop=min(a + step, m)) for a in range(0, m, step))
        return ops.concat(*(rank(run, row) for run in runs), axis=1).named("least")

    def _rank_by_maps(self, simplices: Node, row: Admitted) -> Node:
        n, m = self.corners, simplices.shape[1]
        maps = ops.reshape(ops.gather(self.maps, simplices), shape=(m * n * n,))
        terms = ops.mul(maps, ops.matmul(row.lifted, np.tile(np.eye(n), m * n)))
        # Add each corner's terms, and set a few simplices abreast, so that minima run in step.
        order = np.arange(ABREAST * n).reshape(n, ABREAST).T.repeat(n)
        sums = ops.matmul(
            ops.reshape(terms, shape=(m // ABREAST, len(order))), np.eye(ABREAST * n)[order]
        )
        least = ops.reduce_min(ops.reshape(sums, shape=(m // ABREAST, n, ABREAST)), axis=2)
        return ops.reshape(least, shape=(m,))

    def _rank_from_anchors(self, simplices: Node, row: Admitted) -> Node:
        d, m = self.space.d, simplices.shape[1]
        x = ops.reshape(ops.matmul(row.x, np.tile(np.eye(d), m)), shape=(m, d))
        return ops.reduce_min(self._coordinates(simplices, x), axis=2)

    def _coordinates(self, simplices: Node, x: Node) -> Node:
        """From x − anchor, which loses no digits to a distant origin."""
        n, d = self.corners, self.space.d
        offset = ops.sub(x, ops.gather(self.anchors, simplices))
        # Products with 0/1 matrices repeat and add faster than broadcasting over short axes does.
        offset = ops.matmul(offset, np.tile(np.eye(d, n) * self.space.weights[:, None], n))
        terms = ops.mul(ops.gather(self.maps, simplices), offset)
        return ops.add(ops.matmul(terms, np.repeat(np.eye(n), n, axis=0)), np.eye(n)[0])

    def evaluate(self, simplex: Node, row: Admitted, k: int) -> Located:
        """The map in the chosen simplex, [N]."""
        dtype, simplex = self.space.dtype, simplex.named("simplex")
        coordinates = self._coordinates(simplex, row.x).named("coordinates")
        allowance = constant(-_allowance(self.charts)[:, None], dtype, "allowance")
        least = ops.reduce_min(coordinates, axis=1, keep=True)
        contained = ops.greater(least, ops.gather(allowance, simplex))
        scores = self._sum_by_label(ops.maximum(coordinates, tiny(dtype)), simplex, k)
        return Located(ops.normalize(scores.named("scores")), contained.named("contained"))

    def _sum_by_label(self, weights: Node, simplex: Node, k: int) -> Node:
        """[N, d+1] → [N, k+1]"""
        n, classes = self.corners, np.arange(k + 1, dtype=np.int32)
        identity = ops.equality_mask(constant(classes[:, None]), classes, dtype=self.space.dtype)
        first, which = distinct_rows(self.corner_labels)
        patterns = constant(self.corner_labels[first], np.int32, "vertex_map")
        pattern = ops.gather(constant(which, np.int32, "pattern"), simplex)
        if k >= FEW_CLASSES or len(first) * n * (k + 1) > FEW_PATTERN_CELLS:
            one_hot = ops.gather(identity, ops.gather(patterns, pattern))
            summed = ops.matmul(ops.reshape(weights, shape=(1, n)), one_hot)
            return ops.reshape(summed, shape=(k + 1,))
        one_hots = ops.reshape(ops.gather(identity, patterns), shape=(n * (k + 1),))
        repeated = ops.matmul(weights, np.repeat(np.eye(n), k + 1, axis=1))
        terms = ops.mul(ops.gather(one_hots, pattern), repeated)
        return ops.matmul(terms, np.tile(np.eye(k + 1), (n, 1)))
