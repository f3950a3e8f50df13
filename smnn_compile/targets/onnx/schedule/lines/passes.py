"""The line net as gathers and batched products. Values have the batch on their last axis."""

import numpy as np

from smnn_compile.geometry.ruler import MOST_BANDS, ruler
from smnn_compile.geometry.space import Space
from smnn_compile.ir import Graph, Node, constant, ops, rewrite
from smnn_compile.ir import mathematical as maths
from smnn_compile.nets.lines.net import LineNet
from smnn_compile.nets.lines.plane import MISSING
from smnn_compile.nets.lines.stack import Stack
from smnn_compile.nets.lines.to_ir import from_ir
from smnn_compile.targets.onnx.schedule.guard import Admitted, admitted, margin_of
from smnn_compile.targets.onnx.schedule.lines.rounding import evidence_error, guess_error
from smnn_compile.targets.onnx.schedule.lines.shortcut import shortcut


def schedule_lines(graph: Graph) -> Graph:
    if "evidence" not in graph.outputs:
        return graph
    net, explains = from_ir(graph), "margin" in graph.outputs

    def rule(node: Node, _: Node) -> Node:
        if node.op is maths.total:
            return _scores(net, admitted(graph.input, net.space))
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


def _scores(net: LineNet, row: Admitted) -> Node:
    features = ops.transpose(row.lifted)
    linear, values, parts = shortcut(net), [], []
    for tile in net.lines.tiles(net.tile):
        values.append(_line_values(net, tile, features))
        parts.append(_summed(linear.weights[tile], values[-1], "shortcut"))
    every_value = ops.concat(*values, axis=0).named("values")
    for stack, reads in net.heads:
        tiles = stack.tiles(net.tile)
        parts += [_folded_outputs(stack.part(tile), reads[tile], every_value) for tile in tiles]
    # A sum of sums, which rounds far less than one long product would.
    stacked = ops.reshape(
        ops.transpose(ops.concat(*parts, axis=0)), shape=(len(parts), len(net.offset))
    )
    offset = constant(linear.bias, net.space.dtype, "offset")
    return ops.add(ops.reduce_sum(stacked, axis=1), offset).named("sum")


def _line_values(net: LineNet, tile: slice, features: Node) -> Node:
    """[lines, width, N]"""
    lines, reads, dtype = net.lines.part(tile), net.features_on_lines[tile], features.dtype
    # A point with no feature reads the first, with weight 0.
    inner = np.concatenate([lines.inner * (reads != MISSING)[:, None], lines.bias], axis=2)
    reads = np.pad(np.maximum(reads, 0), [(0, 0), (0, 1)], constant_values=net.space.d)
    inputs = ops.gather(features, constant(reads, np.int32, "lines"))
    hidden = ops.matmul(constant(inner, dtype, "line_inner"), inputs)
    signs = np.where(np.arange(hidden.shape[1]) < lines.folded, -1.0, 1.0)[:, None]
    hidden = ops.maximum(hidden, ops.mul(hidden, np.broadcast_to(signs, lines.bias.shape)))
    return ops.matmul(constant(lines.outer, dtype, "line_outer"), hidden).named("line_values")


def _folded_outputs(stack: Stack, reads: np.ndarray, values: Node) -> Node:
    """[k·pieces, N]: what these nets' absolute values add to the scores."""
    half, dtype = stack.folded, values.dtype
    inputs = ops.merge(ops.gather(values, constant(reads, np.int32, "lines_read")), axis=1)
    hidden = ops.matmul(constant(stack.inner[:, :half], dtype, "inner"), inputs)
    hidden = ops.absolute(ops.add(hidden, constant(stack.bias[:, :half], dtype, "bias")))
    return _summed(stack.outer[:, :, :half], hidden, "outer")


def _summed(weights: np.ndarray, values: Node, name: str) -> Node:
    """Σ weights[b]·values[b], as one product."""
    side_by_side = constant(np.hstack(list(weights)), values.dtype, name)
    return ops.matmul(side_by_side, ops.merge(values, axis=0)).named("outputs")


def _clear(net: LineNet, leads: Node, bounds: np.ndarray, error: np.ndarray, row: Admitted) -> Node:
    """Score p − score q > bounds[p, q] + both errors, for the leading piece p and each rival q."""
    (scores, piece), (fixed, slope), space = leads.inputs, error, net.space
    thresholds = (bounds + fixed + fixed[:, None]) * (1 + space.gamma(8))
    thresholds[net.classes[:, None] == net.classes] = -float(np.finfo(space.dtype).max) / 4
    table = constant(thresholds, space.dtype, "thresholds")
    needed = ops.add(scores, ops.gather(table, ops.reshape(piece, shape=())))
    highest = ops.add(ops.reduce_max(needed, axis=1, keep=True), _slack(space, slope, row))
    return ops.greater(ops.pick(scores, piece, axis=1), highest).named("clear")


def _slack(space: Space, slope: np.ndarray, row: Admitted) -> Node:
    """The part of two pieces' errors that grows with ‖z‖₂."""
    length = ops.sqrt(ops.add(row.square, space.underflow))
    return ops.mul(length, 2 * slope.max() * (1 + space.gamma(space.d + 16))).named("slack")


def _margin(net: LineNet, leads: Node, K: np.ndarray, row: Admitted) -> Node:
    """[N, 1]: the least lead over K, less the errors at both ends of the move."""
    (scores, piece), ((fixed, slope), drift) = leads.inputs, guess_error(net)
    space, which = ruler(net.space), ops.reshape(piece, shape=())
    thresholds = (fixed + fixed[:, None]) * (1 + space.gamma(8))
    rates = 1 / np.maximum((K + drift) * space.widest / 2, 1 / MOST_BANDS)
    own = net.classes[:, None] == net.classes
    thresholds[own], rates[own] = -2 * MOST_BANDS, 1
    needed = ops.add(scores, ops.gather(constant(thresholds, space.dtype, "ties"), which))
    best = ops.sub(ops.pick(scores, piece, axis=1), _slack(net.space, slope, row))
    bands = ops.mul(ops.sub(best, needed), ops.gather(constant(rates, space.dtype, "rates"), which))
    return margin_of(ops.reduce_min(bands, axis=1, keep=True), space)
