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


def lower(net: "LineNet") -> Graph:
    row, dtype = admit(net.space), net.space.dtype
    inside = ops.cast(row.inside, dtype=dtype)
    features = ops.transpose(row.lifted)
    linear, values, parts = shortcut(net), [], []
    for group in net.lines.groups():
        values.append(_line_values(net, group, features))
        parts.append(_summed(linear.weights[group], values[-1], "shortcut"))
    every_value = ops.concat(*values, axis=0).named("values")
    for stack, reads in net.heads:
        parts += [_folded_outputs(stack.part(g), reads[g], every_value) for g in stack.groups()]
    # A sum of sums, which rounds far less than one long product would.
    stacked = ops.reshape(ops.transpose(ops.concat(*parts, axis=0)), shape=(len(parts), net.k))
    evidence = ops.add(
        ops.reduce_sum(stacked, axis=1), constant(linear.bias, dtype, "offset")
    ).named("sum")

    probabilities, answered = ops.softmax(evidence), row.inside
    if net.has_band:
        answered = ops.both(answered, _clear(net, evidence, probabilities, row))
    # Outside the enclosure the nets saw a stand-in, so they have no evidence to give.
    return Graph(answer(probabilities, answered, net.k) | {"evidence": ops.mul(evidence, inside)})


def _line_values(net: "LineNet", group: slice, features: Node) -> Node:
    """[lines, width, N]"""
    lines, reads, dtype = net.lines.part(group), net.features_on_lines[group], features.dtype
    # A point with no feature reads the first, with weight 0.
    inner = np.concatenate([lines.inner * (reads != MISSING)[:, None], lines.bias], axis=2)
    reads = np.pad(np.maximum(reads, 0), [(0, 0), (0, 1)], constant_values=net.space.d)
    inputs = ops.gather(features, constant(reads, np.int32, "lines"))
    hidden = ops.matmul(constant(inner, dtype, "line_inner"), inputs)
    signs = np.where(np.arange(hidden.shape[1]) < lines.folded, -1.0, 1.0)[:, None]
    hidden = ops.maximum(hidden, ops.mul(hidden, np.broadcast_to(signs, lines.bias.shape)))
    return ops.matmul(constant(lines.outer, dtype, "line_outer"), hidden).named("line_values")


def _folded_outputs(stack: Stack, reads: np.ndarray, values: Node) -> Node:
    """[k, N]: what these nets' absolute values add to the evidence."""
    half, dtype = stack.folded, values.dtype
    inputs = ops.merge(ops.gather(values, constant(reads, np.int32, "lines_read")), axis=1)
    hidden = ops.matmul(constant(stack.inner[:, :half], dtype, "inner"), inputs)
    hidden = ops.absolute(ops.add(hidden, constant(stack.bias[:, :half], dtype, "bias")))
    return _summed(stack.outer[:, :, :half], hidden, "outer")


def _summed(weights: np.ndarray, values: Node, name: str) -> Node:
    """Σ weights[b]·values[b], as one product."""
    side_by_side = constant(np.hstack(list(weights)), values.dtype, name)
    return ops.matmul(side_by_side, ops.merge(values, axis=0)).named("outputs")


def _clear(net: "LineNet", evidence: Node, probabilities: Node, row: Admitted) -> Node:
    """Evidence i − evidence j > K(i, j)·r/2 + slack, for the label i and every other j."""
    space, (fixed, slope) = net.space, net.error
    thresholds = (net.lipschitz * net.band_width / 2 + fixed + fixed[:, None]) * (
        1 + space.gamma(8)
    )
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
