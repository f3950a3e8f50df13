"""The line net's band and margin, which allow for the rounding of its scores."""

import numpy as np

from smnn_compile.bounds import lines as bounds
from smnn_compile.geometry.ruler import MOST_BANDS, ruler
from smnn_compile.ir import ops as ir
from smnn_compile.targets.onnx.schedule.answers import Label, margin_of
from smnn_compile.targets.onnx.schedule.lines.scores import Scores
from smnn_compile.targets.onnx.tensors import Node, constant, ops


def clears_bound(op: ir.ClearsBound, scores: Scores) -> Label:
    net = op.scores.net
    slack = bounds.band_slack(op)
    own = net.classes[:, None] == net.classes
    table = np.where(own, -float(np.finfo(net.space.dtype).max) / 4, slack.thresholds)
    piece = ops.argmax(scores.values, axis=1, keep=True).named("piece")
    needed = ops.add(scores.values, _row_of(table, piece, scores, "thresholds"))
    highest = ops.add(ops.reduce_max(needed, axis=1, keep=True), _growing(scores, slack))
    clear = ops.greater(ops.pick(scores.values, piece, axis=1), highest).named("clear")
    label = ops.gather(constant(net.classes, name="classes"), piece)
    return Label.of(label, ops.both(scores.row.inside, clear), net.k)


def lead_margin(op: ir.LeadMargin, scores: Scores) -> Node:
    """The least lead over K, less the errors at both ends of the move."""
    net = op.scores.net
    slack, rates = bounds.margin_slack(op)
    own = net.classes[:, None] == net.classes
    piece = ops.argmax(scores.values, axis=1, keep=True).named("piece")
    ties = _row_of(np.where(own, -2 * MOST_BANDS, slack.thresholds), piece, scores, "ties")
    best = ops.sub(ops.pick(scores.values, piece, axis=1), _growing(scores, slack))
    leads = ops.sub(best, ops.add(scores.values, ties))
    bands = ops.mul(leads, _row_of(np.where(own, 1, rates), piece, scores, "rates"))
    return margin_of(ops.reduce_min(bands, axis=1, keep=True), ruler(net.space), scores.row.inside)


def _row_of(table: np.ndarray, piece: Node, scores: Scores, name: str) -> Node:
    return ops.gather(constant(table, scores.values.dtype, name), ops.reshape(piece, shape=()))


def _growing(scores: Scores, slack: bounds.Slack) -> Node:
    """The part of two pieces' errors that grows with ‖z‖₂."""
    length = ops.sqrt(ops.add(scores.row.square, slack.underflow))
    return ops.mul(length, slack.slope).named("slack")
