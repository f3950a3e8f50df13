"""Choose how distances to the vertices are found, for the witness scores and for the band."""

from dataclasses import replace
from functools import cache

import numpy as np

from smnn_compile.geometry import norms
from smnn_compile.geometry.index import vertex_lists
from smnn_compile.geometry.neighbours import RivalSearch
from smnn_compile.geometry.ruler import can_move, ruler
from smnn_compile.geometry.space import Space
from smnn_compile.ir import Graph, Node, ops, rewrite
from smnn_compile.ir import mathematical as maths
from smnn_compile.rounding.counts import in_float64
from smnn_compile.rounding.floats import tiny
from smnn_compile.targets.onnx.schedule.guard import admitted
from smnn_compile.targets.onnx.schedule.vertices.band import Retest, Terms, in_g
from smnn_compile.targets.onnx.schedule.vertices.differences import ByDifferences, listed_band
from smnn_compile.targets.onnx.schedule.vertices.margin import Tie, margin, untied
from smnn_compile.targets.onnx.schedule.vertices.product import ByProduct, most_folded, most_tabled

# Up to this many vertices, testing them all beats a descent.
FEW_VERTICES = 256
# No exp worth the name confuses exponents this far apart, so the promise needs no more of it.
PLAIN_EXPONENTS = 1e-3


def may_list(space: Space, vertices: int) -> bool:
    """Whether a band that needs no witness scores may look its vertices up in a tree."""
    return space.d in vertex_lists.WIDTHS and vertices > FEW_VERTICES


def schedule_vertices(graph: Graph) -> Graph:
    witness = any(node.op is maths.class_minima for node in graph.nodes)
    guess = next((node for node in graph.nodes if node.op is maths.nearest_class), None)

    @cache
    def distances(squares: Node, labels: Node) -> ByProduct | ByDifferences:
        space, method = (
            squares.attrs["space"],
            ByProduct if squares.attrs["expanded"] else ByDifferences,
        )
        vertices = squares.inputs[1].array.astype(float)
        return method(space, vertices, labels.array, admitted(graph.input, space))

    @cache
    def band(label: Node) -> Terms:
        labels, p = label.inputs
        squares = p.inputs[0]
        space, vertices = squares.attrs["space"], squares.inputs[1].array.astype(float)
        if guess is not None:
            # Half of this band must prove the guess as it rounds.
            tie, row = Tie.of(**guess.attrs), admitted(graph.input, space)
            terms, expanded = distances(squares, labels).band(), squares.attrs["expanded"]
            return untied(terms, row, tie, expanded, tie.across_half_band(space))
        if not witness and may_list(space, len(vertices)):
            tree = vertex_lists.vertex_tree(space, vertices, labels.array)
            if 2 * tree.lists.shape[1] <= len(vertices):
                return listed_band(
                    space, vertices, labels.array, tree, admitted(graph.input, space)
                )
        return distances(squares, labels).band()

    @cache
    def measured() -> tuple[Space, Terms, bool]:
        """The ruler, the terms of its band, and whether they come from one product."""
        assert guess is not None
        space, (_, vertices, labels) = guess.attrs["space"], guess.inputs
        row = admitted(graph.input, space)
        # Where nothing can move there is no margin, and any ruler finds the nearest vertex.
        free = replace(space, moves=replace(space.moves, units=1 / space.weights))
        space = ruler(space if can_move(space) else free)
        tabled = space.norm == 2 or labels.shape[0] <= most_tabled(space)
        method = ByProduct if guess.attrs["expanded"] and tabled else ByDifferences
        terms = method(space, vertices.array.astype(float), labels.array, row).band()
        return space, terms, method is ByProduct

    def rule(node: Node, old: Node) -> Node:
        if node.op is maths.nearest_class:
            return measured()[1].label
        if node.op is maths.bisector_distance:
            space, terms, expanded = measured()
            row = admitted(graph.input, node.attrs["space"])
            return margin(space, terms, row, Tie.of(**node.attrs), expanded)
        if node.op is maths.witness_scores:
            return _witness_scores(distances(*old.inputs[0].inputs), node.shape[1], **node.attrs)
        if node.op is maths.softmin:
            return _softmin(distances(*old.inputs[0].inputs), node.shape[1], **node.attrs)
        if node.op is maths.label_of:
            return band(old).label
        if node.op is maths.clears and node.inputs[0].op is maths.excess:
            return in_g(band(old.inputs[2].inputs[1]))
        if node.op is maths.clears_on_retest:
            space = node.inputs[3].attrs["space"]
            retest = Retest(space, admitted(graph.input, space).x, node.attrs["most"])
            return in_g(band(old.inputs[2].inputs[1]), retest)
        if node.op is maths.agrees:
            leader = ops.argmax(node.inputs[0], axis=1, keep=True)
            return ops.equality_mask(leader, node.inputs[1], dtype="bool").named(node.name)
        return node

    return rewrite(graph, rule)


def _witness_scores(distances: ByProduct | ByDifferences, classes: int, tau: float) -> Node:
    minima = distances.blocks.class_minima(distances.values)
    # One lag is then exactly 0, so the scores never all vanish, even where products lose digits.
    lags = ops.sub(ops.reduce_min(minima, axis=1, keep=True), minima)
    nearest = ops.maximum(distances.nearest_square, tiny(distances.space.dtype))
    scores = ops.relu(ops.affine(nearest, np.full((1, lags.shape[1]), tau - 1), lags))
    return _in_every_class(scores, distances.labels, classes).named("scores")


def _softmin(distances: ByProduct | ByDifferences, classes: int, sharpness: float) -> Node:
    # What the squares of a row all lack makes no difference to a softmax.
    exponents = ops.mul(distances.blocks.class_minima(distances.values), -sharpness)
    return _in_every_class(ops.softmax(exponents), distances.labels, classes).named("shares")


def _in_every_class(values: Node, labels: np.ndarray, classes: int) -> Node:
    """A class may have no vertex, as when repeated points tie."""
    if len(present := np.unique(labels)) == classes:
        return values
    return ops.matmul(values, (present[:, None] == np.arange(classes)).astype(float))


def drop_agreement(graph: Graph) -> Graph:
    """both(a, agrees(…)) → a, where the band leaves rounding no way to change the leading score."""
    # A narrowed span may be as small as 0.
    if any(node.op is maths.narrowed_spans for node in graph.nodes):
        return graph

    def rule(node: Node, _: Node) -> Node:
        idle = node.op is ops.both and node.inputs[1].op is maths.agrees
        return node.inputs[0] if idle and _follows(node.inputs[1].inputs[0]) else node

    return rewrite(graph, rule)


def _follows(shares: Node) -> bool:
    scores = shares if shares.op is maths.softmin else shares.inputs[0]
    if scores.op not in (maths.softmin, maths.witness_scores):
        return False
    squares, labels = scores.inputs[0].inputs
    space = squares.attrs["space"]
    # With more vertices the search would cost more than the test does.
    if not squares.attrs["expanded"] or squares.shape[1] > most_folded(space.d):
        return False
    V = space.place(squares.inputs[1].array)
    W = V * space.widths
    spans = RivalSearch(W, labels.array, norms.DUAL[space.norm]).of().distance
    # The search may rank by a product, and so miss a rival that is this much nearer.
    missed = np.sqrt(in_float64(32 * space.d + 128)) * norms.length(np.abs(W).max(axis=0), 2)
    farthest = (space.outer_reach + norms.length(V, 2).max()) ** 2
    if scores.op is maths.softmin:
        tie = space.errors.placed_input * farthest + PLAIN_EXPONENTS / scores.attrs["sharpness"]
    else:
        tie = space.errors.shares(scores.shape[1]) * (scores.attrs["tau"] - 1) * farthest
    return bool(spans.min() - missed > tie)
