"""The line net as gathers and batched products. Values have the batch on their last axis."""

from typing import TYPE_CHECKING

import numpy as np

from smnn_compile.ir import Graph, Node, constant, ops
from smnn_compile.lines.plane import MISSING
from smnn_compile.lines.shortcut import shortcut
from smnn_compile.lines.stack import Stack
from smnn_compile.robust.guard import Admitted, admit, answer

if TYPE_CHECKING:
    from smnn_compile.lines.net import LineNet

# Output nets run in groups that gather about this many values a row, so that they stay in cache.
GROUP_VALUES = 4096


def lower(net: "LineNet") -> Graph:
    row, dtype = admit(net.space), net.space.dtype
    values = _line_values(net, row)
    linear = shortcut(net)
    total = ops.reduce_sum(ops.matmul(constant(linear.weights, dtype, "shortcut"), values), axis=0)
    for stack, reads in net.heads:
        step = max(1, GROUP_VALUES // stack.inner.shape[2])
        for group in (slice(start, start + step) for start in range(0, len(reads), step)):
            total = ops.add(total, _folded_outputs(stack.part(group), reads[group], values))
    evidence = ops.add(ops.transpose(total), constant(linear.bias, dtype, "offset")).named("sum")

    probabilities, answered = ops.softmax(evidence), row.inside
    if net.has_band:
        answered = ops.both(answered, _clear(net, evidence, probabilities, row))
    # Outside the enclosure the nets saw a stand-in, so they have no evidence to give.
    shown = ops.mul(evidence, ops.cast(row.inside, dtype=dtype))
    return Graph(answer(probabilities, answered, net.k) | {"evidence": shown})


def _line_values(net: "LineNet", row: Admitted) -> Node:
    """[lines, width, N]"""
    lines, features, dtype = net.lines, net.features_on_lines, net.space.dtype
    # A point with no feature reads the first, with weight 0.
    inputs = ops.gather(ops.transpose(row.z), constant(np.maximum(features, 0), np.int32, "lines"))
    inner = constant(lines.inner * (features != MISSING)[:, None], dtype, "line_inner")
    hidden = ops.add(ops.matmul(inner, inputs), constant(lines.bias, dtype, "line_bias"))
    signs = np.where(np.arange(hidden.shape[1]) < lines.folded, -1.0, 1.0)[:, None]
    hidden = ops.maximum(hidden, ops.mul(hidden, np.broadcast_to(signs, lines.bias.shape)))
    return ops.matmul(constant(lines.outer, dtype, "line_outer"), hidden).named("line_values")


def _folded_outputs(stack: Stack, reads: np.ndarray, values: Node) -> Node:
    """[k, N]: what these nets' absolute values add to the evidence."""
    half, dtype = stack.folded, values.dtype
    inputs = ops.merge(ops.gather(values, constant(reads, np.int32, "lines_read")), axis=1)
    hidden = ops.matmul(constant(stack.inner[:, :half], dtype, "inner"), inputs)
    hidden = ops.absolute(ops.add(hidden, constant(stack.bias[:, :half], dtype, "bias")))
    outputs = ops.matmul(constant(stack.outer[:, :, :half], dtype, "outer"), hidden)
    return ops.reduce_sum(outputs.named("outputs"), axis=0)


def _clear(net: "LineNet", evidence: Node, probabilities: Node, row: Admitted) -> Node:
    """Evidence i − evidence j > K(i, j)·r/2 + slack, for the label i and every other j."""
    space, (fixed, slope) = net.space, net.error
    thresholds = (net.lipschitz * space.r / 2 + fixed + fixed[:, None]) * (1 + space.gamma(8))
    np.fill_diagonal(thresholds, -float(np.finfo(space.dtype).max) / 4)
    # Taken from the probabilities, so that it is the label even where they round to a tie.
    leader = ops.argmax(probabilities, axis=1).named("leader")
    needed = ops.add(evidence, ops.gather(constant(thresholds, space.dtype, "thresholds"), leader))
    length = ops.sqrt(ops.add(row.square, space.underflow))
    slack = ops.mul(length, 2 * slope.max() * (1 + space.gamma(space.d + 16))).named("slack")
    own = ops.pick(evidence, ops.reshape(leader, shape=(1,)), axis=1)
    return ops.greater(own, ops.add(ops.reduce_max(needed, axis=1, keep=True), slack)).named(
        "clear"
    )
