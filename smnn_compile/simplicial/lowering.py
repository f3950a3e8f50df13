"""Assemble a simplicial-map net's graph from its scores and its band."""

from typing import TYPE_CHECKING

import numpy as np

from smnn_compile.ir import Graph, Node, ops
from smnn_compile.robust.guard import Admitted, admit, answer
from smnn_compile.robust.rounding import tiny
from smnn_compile.simplicial import band, locate, vertex_lists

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
        leader = ops.cast(ops.argmax(probabilities, axis=1, keep=True), dtype="int32")
        agree = ops.equality_mask(leader, p.label, dtype="bool").named("agree")
        answered = ops.both(answered, ops.both(p.clear.named("in_G"), agree))
    return Graph(answer(probabilities, answered, net.k))


def _all_vertices(net: "SimplicialNet", row: Admitted) -> band.AllVertices:
    return band.AllVertices(net.space, net.vertices, net.labels, row, net.by_product)


def _cheapest_band(net: "SimplicialNet", row: Admitted) -> band.Selected:
    if net.may_list_vertices:
        tree = vertex_lists.vertex_tree(net.space, net.vertices, net.labels)
        if 2 * tree.lists.shape[1] <= len(net.vertices):
            return band.listed_band(net.space, net.vertices, net.labels, tree, row)
    return _all_vertices(net, row).band()


def _witness_scores(net: "SimplicialNet", everyone: band.AllVertices) -> Node:
    """relu(τ − d(c)²/d₁²), times d₁², which leaves nothing to divide by and normalizes alike."""
    gaps = ops.sub(everyone.blocks.class_minima(everyone.minima), everyone.least)
    reach = ops.mul(ops.maximum(everyone.nearest_square(), tiny(net.space.dtype)), net.tau - 1)
    probabilities = ops.normalize(ops.relu(ops.sub(reach, gaps)).named("scores"))
    present = np.unique(net.labels)
    if len(present) >= net.k and present[net.k - 1] == net.k - 1:
        return probabilities
    # Ties among repeated points can leave a class with no vertex.
    return ops.matmul(probabilities, (present[:, None] == np.arange(net.k + 1)).astype(float))
