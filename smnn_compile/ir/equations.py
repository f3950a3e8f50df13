"""Each kind of net as a graph."""

import numpy as np

from smnn_compile.geometry.ruler import can_move
from smnn_compile.ir import ops
from smnn_compile.ir.graph import Graph, Op
from smnn_compile.nets.curved.net import CurvedNet
from smnn_compile.nets.lines import lipschitz
from smnn_compile.nets.lines.net import LineNet
from smnn_compile.nets.net import Net
from smnn_compile.nets.simplicial.net import SimplicialNet


def of_simplicial(net: SimplicialNet, explained: bool) -> Graph:
    """An `explained` graph also gives `guess` and `margin`."""
    space, k = net.space, net.k
    x = ops.ReadColumns(space)
    nearby_only = net.mesh is not None and not net.explains
    squares = ops.SquaredDistances(x, net.vertices, net.labels, k, net.by_product, nearby_only)
    shares = _shares(net, squares)
    label: ops.Label | None = None
    if net.has_band:
        space.require_finite_spans()
        retested = net.retested if net.narrows else 0
        label = ops.ClearsBand(squares, retested, net.least_lead, net.explains)
        if not isinstance(shares, ops.Softmin):
            label = ops.Agrees(label, shares)
    outputs = _answers(shares, label, k)
    if not explained:
        return Graph(outputs)

    if nearby_only or (net.labels == k).any():
        squares = ops.SquaredDistances(x, *net.candidates, k, net.by_product)
    margin = None
    if space.radius > 0 and can_move(space):
        margin = ops.BisectorMargin(squares)
    elif net.mesh is None and can_move(space):
        # With no band a mesh answers by its own map, whose boundaries are not the bisectors.
        margin = ops.BisectorMargin(squares, net.tau, net.sharpness)
    return _explained(net, x, outputs, ops.NearestClass(squares), margin)


def of_curved(net: CurvedNet, explained: bool) -> Graph:
    x = ops.ReadColumns(net.space)
    box = ops.Bend(x, net.curves, net.explains)
    scores = ops.PlaneScores(box, net.planes, net.biases, net.labels, net.k, net.retested is None)
    label = ops.WinsBox(scores, net.retested, 2 * net.space.errors.softmax(net.k))
    outputs = _answers(ops.CentreSoftmax(scores), label, net.k)
    if not explained:
        return Graph(outputs)
    margin = ops.PlaneMargin(scores) if can_move(net.space) else None
    return _explained(net, x, outputs, ops.BestPlane(scores), margin)


def of_lines(net: LineNet, explained: bool) -> Graph:
    x = ops.ReadColumns(net.space)
    scores = ops.LineScores(x, net)
    shares = ops.Softmax(scores)
    # The pieces of one class are not rivals.
    K = lipschitz.lipschitz(net) * (net.classes[:, None] != net.classes)
    label = None
    if net.has_band:
        lead = 2 * net.space.errors.softmax(net.k)
        label = ops.ClearsBound(scores, K, lipschitz.band_width(net), lead, net.explains)
    outputs = _answers(shares, label, net.k) | {"evidence": ops.Evidence(scores)}
    if not explained:
        return Graph(outputs)
    margin = ops.LeadMargin(scores, K) if can_move(net.space) else None
    return _explained(net, x, outputs, ops.Leader(shares, net.k), margin)


def _shares(net: SimplicialNet, squares: ops.SquaredDistances) -> ops.Shares:
    if net.mesh is not None:
        form = ops.DenseMap if net.form == "dense" else ops.SimplicialMap
        return form(squares.features, net.mesh, net.k, net.subdivided)
    if net.sharpness:
        return ops.Softmin(squares, net.sharpness)
    return ops.WitnessShares(squares, net.tau)


def _answers(shares: ops.Shares, label: ops.Label | None, k: int) -> dict[str, Op]:
    """With no band, the label is that of the greatest probability."""
    probabilities = ops.Answer(shares, label, k)
    return {"label": label or ops.Leader(probabilities, k), "probabilities": probabilities}


def _explained(
    net: Net, x: ops.ReadColumns, named: dict[str, Op], leader: ops.Label, margin: ops.Margin | None
) -> Graph:
    label = named["label"]
    assert isinstance(label, ops.Label)
    # Only a band that was widened for it proves half the radius.
    half = net.space.radius / 2 if net.explains else 0.0
    floor = np.array(half, net.space.dtype)
    if float(floor) < half:
        floor = np.nextafter(floor, np.array(np.inf, floor.dtype))
    floored = ops.AtLeast(x, margin, label, float(floor))
    return Graph(named | {"guess": ops.Guess(label, leader), "margin": floored})
