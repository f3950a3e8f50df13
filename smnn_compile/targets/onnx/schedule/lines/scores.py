"""The pieces' scores, as gathers and batched products. Values have the batch on their last axis.

One row pays for each node, and many rows pay for each value that leaves the cache. So every step
takes as many nets at once as the cache allows.
"""

import math
from typing import NamedTuple

import numpy as np

from smnn_compile.ir import ops as ir
from smnn_compile.nets.lines.net import LineNet
from smnn_compile.nets.lines.plane import MISSING
from smnn_compile.nets.lines.rectified import rectified
from smnn_compile.nets.lines.shortcut import shortcut
from smnn_compile.nets.lines.stack import Stack
from smnn_compile.targets.onnx.schedule.answers import Shares
from smnn_compile.targets.onnx.schedule.columns import Features
from smnn_compile.targets.onnx.tensors import Node, constant, ops

# About how many values a row one step may write.
STEP_VALUES = 3072
# A product whose length is a multiple of this is faster than a slightly shorter one.
LANES = 8


class Scores(NamedTuple):
    values: Node  # [N, k·pieces]
    greatest: Node  # [N, k] of each class
    row: Features


def line_scores(op: ir.LineScores, features: Features) -> Scores:
    net = op.net
    values = _scores(net, features.lifted)
    if net.pieces == 1:
        return Scores(values, values, features)
    greatest = ops.reduce_max(ops.reshape(values, shape=(net.k, net.pieces)), axis=2)
    return Scores(values, greatest, features)


def softmax(op: ir.Softmax, scores: Scores) -> Shares:
    return Shares(ops.softmax(scores.greatest), scores.row.inside)


def evidence(op: ir.Evidence, scores: Scores) -> Node:
    """Outside the domain the nets saw a stand-in, so they have no evidence to give."""
    return ops.mul(scores.greatest, ops.cast(scores.row.inside, dtype=scores.values.dtype.name))


def _scores(net: LineNet, lifted: Node) -> Node:
    """[N, k·pieces], from (z, 1)."""
    # Lines with few features go together, so that their products are short.
    order = np.argsort((net.features_on_lines != MISSING).sum(axis=1), kind="stable")
    values = _line_values(net, order, lifted)
    linear, place = shortcut(net), np.argsort(order)
    total = _summed(linear.weights[order], values, len(net.lines.tiles(net.tile)), "shortcut")
    for stack, reads in net.heads:
        tiles = stack.tiles(net.tile)
        for step in _steps(len(tiles), tiles[0].stop * stack.folded):
            nets = slice(tiles[step][0].start, tiles[step][-1].stop)
            part = stack.part(nets)
            hidden = _folded_units(part, place[reads[nets]], values)
            # An Add would be fused with the product, into one long sum that rounds more.
            negated = _summed(-part.outer[:, :, : part.folded], hidden, len(tiles[step]), "outer")
            total = ops.sub(total, negated).named("total")
    return ops.add(ops.transpose(total), constant(linear.bias, total.dtype, "offset")).named("sum")


def _line_values(net: LineNet, order: np.ndarray, lifted: Node) -> Node:
    """[lines, width, N], with the lines in this order."""
    inner, outer = (layer[order] for layer in rectified(net.lines))
    inner, reads = _packed(inner, net.features_on_lines[order], one=net.space.d)
    features, dtype = ops.transpose(lifted), lifted.dtype
    # One Max is a relu for the folded units, and passes the rest.
    floor = np.where(np.arange(inner.shape[1]) < net.lines.folded, 0, np.finfo(dtype).min / 4)
    values = []
    for step in _steps(len(inner), max(inner.shape[1:])):
        terms = _whole_lanes((reads[step] != MISSING).sum(axis=1).max())
        index = constant(np.maximum(reads[step, :terms], 0), np.int32, "lines")
        weights = constant(inner[step, :, :terms], dtype, "line_inner")
        hidden = ops.matmul(weights, ops.gather(features, index))
        hidden = ops.maximum(hidden, np.tile(floor[:, None], (hidden.shape[0], 1, 1)))
        values.append(ops.matmul(constant(outer[step], dtype, "line_outer"), hidden))
    return ops.concat(*values, axis=0).named("values")


def _packed(inner: np.ndarray, reads: np.ndarray, one: int) -> tuple[np.ndarray, np.ndarray]:
    """Each line's features and the 1 for its biases, and after them `MISSING`, with weight 0."""
    reads = np.column_stack([reads, np.full(len(reads), one)])
    spare = (0, _whole_lanes(reads.shape[1]) - reads.shape[1])
    reads = np.pad(reads, [(0, 0), spare], constant_values=MISSING)
    inner = np.pad(inner, [(0, 0), (0, 0), spare]) * (reads != MISSING)[:, None]
    order = np.argsort(reads == MISSING, axis=1, kind="stable")
    return np.take_along_axis(inner, order[:, None], 2), np.take_along_axis(reads, order, 1)


def _folded_units(stack: Stack, reads: np.ndarray, values: Node) -> Node:
    """[nets, folded, N]: the output nets' absolute values."""
    inner, bias = stack.inner[:, : stack.folded], stack.bias[:, : stack.folded]
    steps = _steps(len(inner), inner.shape[2])
    hidden = ops.concat(*(_products(inner[s], values, reads[s], "inner") for s in steps), axis=0)
    return ops.absolute(ops.add(hidden, constant(bias, values.dtype, "bias"))).named("folded")


def _summed(weights: np.ndarray, values: Node, tiles: int, name: str) -> Node:
    """[k·pieces, N]: Σ weights[b]·values[b], as a sum of equal tiles' sums, which rounds less."""
    nets = len(weights)
    if tiles == 1:
        side_by_side = constant(np.hstack(list(weights)), values.dtype, name)
        return ops.matmul(side_by_side, ops.merge(values, axis=0))
    # Nets with weight 0 fill up the last tile.
    reads = np.arange(nets + -nets % tiles).reshape(tiles, -1)
    weights = np.pad(weights, [(0, reads.size - nets), (0, 0), (0, 0)])
    by_tile = np.array([np.hstack(list(weights[tile])) for tile in reads])
    return ops.reduce_sum(_products(by_tile, values, reads % nets, name), axis=0)


def _products(weights: np.ndarray, values: Node, reads: np.ndarray, name: str) -> Node:
    """For each b, weights[b] times the values[reads[b]], end to end."""
    inputs = ops.merge(ops.gather(values, constant(reads, np.int32, f"{name}_reads")), axis=1)
    return ops.matmul(constant(weights, values.dtype, name), inputs)


def _steps(items: int, values_each: int) -> list[slice]:
    """Runs of about equal length, and of up to about `STEP_VALUES`."""
    length = math.ceil(items / math.ceil(items * values_each / STEP_VALUES))
    return [slice(start, start + length) for start in range(0, items, length)]


def _whole_lanes(terms: int) -> int:
    return terms + -terms % LANES
