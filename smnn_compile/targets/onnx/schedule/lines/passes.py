"""The line net's pass: its scores, and a band and a margin that allow for their rounding."""

import numpy as np

from smnn_compile.geometry.ruler import MOST_BANDS, ruler
from smnn_compile.geometry.space import Space
from smnn_compile.ir import Graph, Node, constant, ops, rewrite
from smnn_compile.ir import mathematical as maths
from smnn_compile.nets.lines.net import LineNet
from smnn_compile.nets.lines.to_ir import from_ir
from smnn_compile.targets.onnx.schedule.guard import Admitted, admitted, margin_of
from smnn_compile.targets.onnx.schedule.lines.rounding import evidence_error, guess_error
from smnn_compile.targets.onnx.schedule.lines.scores import scores_of


def schedule_lines(graph: Graph) -> Graph:
    if "evidence" not in graph.outputs:
        return graph
    net, explains = from_ir(graph), "margin" in graph.outputs

    def rule(node: Node, _: Node) -> Node:
        if node.op is maths.total:
            return scores_of(net, admitted(graph.input, net.space).lifted)
        if node.op is maths.clears and node.inputs[0].op is maths.shortfall:
            leads, needed, _ = node.inputs
            error, drift = guess_error(net) if explains else (evidence_error(net), 0.0)
            bounds = (needed.inputs[0].array + drift) * needed.attrs["distance"]
            return _clear(net, leads, bounds, error, admitted(graph.input, net.space))
        if node.op is maths.lead_distance:
            return _margin(
                net, node.inputs[0], node.inputs[1].array, admitted(graph.input, net.space)
            )
        return node

    return rewrite(graph, rule)


def _clear(net: LineNet, leads: Node, bounds: np.ndarray, error: np.ndarray, row: Admitted) -> Node:
    """Score p − score q > bounds[p, q] + both errors, for the leading piece p and each rival q."""
    (scores, piece), (fixed, slope), space = leads.inputs, error, net.space
    thresholds = (bounds + fixed + fixed[:, None]) * (1 + space.errors.threshold)
    thresholds[net.classes[:, None] == net.classes] = -float(np.finfo(space.dtype).max) / 4
    table = constant(thresholds, space.dtype, "thresholds")
    needed = ops.add(scores, ops.gather(table, ops.reshape(piece, shape=())))
    highest = ops.add(ops.reduce_max(needed, axis=1, keep=True), _slack(space, slope, row))
    return ops.greater(ops.pick(scores, piece, axis=1), highest).named("clear")


def _slack(space: Space, slope: np.ndarray, row: Admitted) -> Node:
    """The part of two pieces' errors that grows with ‖z‖₂."""
    length = ops.sqrt(ops.add(row.square, space.underflow))
    return ops.mul(length, 2 * slope.max() * (1 + space.errors.length)).named("slack")


def _margin(net: LineNet, leads: Node, K: np.ndarray, row: Admitted) -> Node:
    """[N, 1]: the least lead over K, less the errors at both ends of the move."""
    (scores, piece), ((fixed, slope), drift) = leads.inputs, guess_error(net)
    space, which = ruler(net.space), ops.reshape(piece, shape=())
    thresholds = (fixed + fixed[:, None]) * (1 + space.errors.threshold)
    rates = 1 / np.maximum((K + drift) * space.widest / 2, 1 / MOST_BANDS)
    own = net.classes[:, None] == net.classes
    thresholds[own], rates[own] = -2 * MOST_BANDS, 1
    needed = ops.add(scores, ops.gather(constant(thresholds, space.dtype, "ties"), which))
    best = ops.sub(ops.pick(scores, piece, axis=1), _slack(net.space, slope, row))
    bands = ops.mul(ops.sub(best, needed), ops.gather(constant(rates, space.dtype, "rates"), which))
    return margin_of(ops.reduce_min(bands, axis=1, keep=True), space)
