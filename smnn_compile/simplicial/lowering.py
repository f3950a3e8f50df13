"""Assemble a simplicial-map net's graph from its scores and its band."""

from typing import TYPE_CHECKING

import numpy as np

from smnn_compile.ir import Graph, Node, ops
from smnn_compile.robust import norms
from smnn_compile.robust.guard import Admitted, admit, answer
from smnn_compile.robust.neighbours import nearest_rivals
from smnn_compile.robust.rounding import tiny
from smnn_compile.simplicial import band, locate, vertex_lists
from smnn_compile.simplicial.all_vertices import ByDifferences, ByProduct, most_folded

if TYPE_CHECKING:
    from smnn_compile.simplicial.net import SimplicialNet


def lower(net: "SimplicialNet") -> Graph:
    row = admit(net.space)
    answered, everyone = row.inside, None
    if net.mesh is None:
        everyone = _all_vertices(net, row)
        probabilities = _witness_scores(net, everyone)
    else:
        if net.form == "dense":
            located = locate.dense_map(net.space, net.mesh, net.k, row)
        else:
            located = locate.lookup_map(net.space, net.mesh, net.k, row, certify=net.subdivided)
        probabilities = located.probabilities
        if net.subdivided:
            answered = ops.both(answered, located.contained)
    if net.has_band:
        p = everyone.band() if everyone else _cheapest_band(net, row)
        answered = ops.both(answered, p.clear.named("in_G"))
        if not _agreement_follows(net):
            leader = ops.argmax(probabilities, axis=1, keep=True)
            agree = ops.equality_mask(leader, p.label, dtype="bool").named("agree")
            answered = ops.both(answered, agree)
    return Graph(answer(probabilities, answered, net.k))


def _agreement_follows(net: "SimplicialNet") -> bool:
    """Whether in G(p) every rival's witness score is too far below p's for rounding to tie them."""
    if net.mesh is not None or not net.by_product or len(net.vertices) > most_folded(net.space.d):
        return False
    space, V = net.space, net.space.place(net.vertices)
    least_span = nearest_rivals(V * space.widths, net.labels, norms.DUAL[space.norm]).distance.min()
    top_score = (net.tau - 1) * (space.outer_reach + norms.length(V, 2).max()) ** 2
    return bool(least_span > space.gamma(2 * net.k + 16) * top_score)


def _all_vertices(net: "SimplicialNet", row: Admitted) -> ByProduct | ByDifferences:
    method = ByProduct if net.by_product else ByDifferences
    return method(net.space, net.vertices, net.labels, row)


def _cheapest_band(net: "SimplicialNet", row: Admitted) -> band.Selected:
    if net.may_list_vertices:
        tree = vertex_lists.vertex_tree(net.space, net.vertices, net.labels)
        if 2 * tree.lists.shape[1] <= len(net.vertices):
            return band.listed_band(net.space, net.vertices, net.labels, tree, row)
    return _all_vertices(net, row).band()


def _witness_scores(net: "SimplicialNet", everyone: ByProduct | ByDifferences) -> Node:
    """relu(τ − d(c)²/d₁²), times d₁², which leaves nothing to divide by and normalizes alike."""
    lags = ops.sub(everyone.least, everyone.blocks.class_minima(everyone.values))
    nearest = ops.maximum(everyone.nearest_square, tiny(net.space.dtype))
    scores = ops.affine(nearest, np.full((1, lags.shape[1]), net.tau - 1), lags)
    probabilities = ops.normalize(ops.relu(scores).named("scores"))
    present = np.unique(net.labels)
    if len(present) >= net.k and present[net.k - 1] == net.k - 1:
        return probabilities
    # Ties among repeated points can leave a class with no vertex.
    return ops.matmul(probabilities, (present[:, None] == np.arange(net.k + 1)).astype(float))
