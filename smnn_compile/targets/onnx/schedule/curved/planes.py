"""The planes' scores, shares and margins."""

from functools import cached_property

import numpy as np

from smnn_compile.bounds.curves import centred_biases, lead_slack, tie_slack
from smnn_compile.geometry import norms
from smnn_compile.geometry.ruler import most_margin
from smnn_compile.ir import ops as ir
from smnn_compile.rounding.floats import tiny
from smnn_compile.targets.onnx.schedule.answers import Label, Shares
from smnn_compile.targets.onnx.schedule.blocks import Blocks
from smnn_compile.targets.onnx.schedule.curved.ramps import Ramps
from smnn_compile.targets.onnx.schedule.retests import OWN_CLASS_OFFSET
from smnn_compile.targets.onnx.tensors import Node, constant, ops

NODE_WORK = 3000  # the multiply-adds for each row that one node more is worth


class Planes:
    """A column for each vertex, in blocks of one class. A *value* is a score, negated."""

    def __init__(self, op: ir.PlaneScores, box: Ramps) -> None:
        self.op, self.box, self.space = op, box, box.space
        self.blocks = Blocks.of(op.labels, self.space.d)
        self.labels = op.labels[self.blocks.items]
        self.W = -op.planes[self.blocks.items]
        self.planes = constant(self.W, self.space.dtype, "planes")
        self.biases = -centred_biases(op)[self.blocks.items]
        self.slack = lead_slack(op, one_product=op.few and box.dense)

    @cached_property
    def values(self) -> Node:
        """At the box's centre, each lowered by its slack."""
        centre, _ = self.box.centre_and_half
        biases = self.biases - self.slack[self.blocks.items]
        return ops.affine(centre, ops.transpose(self.planes), biases).named("values")

    @cached_property
    def at_f(self) -> Node:
        return ops.affine(self.box.f, ops.transpose(self.planes), self.biases).named("at_f")

    @cached_property
    def best(self) -> Node:
        """[N, 1]: the column of the least value at the row itself."""
        return self.blocks.position(self.at_f)

    def class_of(self, column: Node) -> Node:
        return ops.gather(constant(self.labels, np.int64, "labels"), column)

    def differences(self, p: Node, others: Node) -> Node:
        """[N, m, d]: |planes[p] − others|."""
        own = ops.reshape(ops.gather(self.planes, p), shape=(1, self.space.d))
        return ops.absolute(ops.sub(own, others))


def through(x: Node, first: np.ndarray, second: np.ndarray, biases: np.ndarray) -> Node:
    """x·first·second + biases, as one product or two, whichever is less work."""
    if len(first) * second.shape[1] <= first.size + second.size + NODE_WORK:
        return ops.affine(x, first @ second, biases)
    return ops.affine(ops.matmul(x, first), second, biases)


def centre_softmax(op: ir.CentreSoftmax, scores: Planes) -> Shares:
    box, k = scores.box, op.scores.k
    if not op.scores.few:
        return Shares(
            ops.softmax(ops.mul(scores.blocks.class_minima(scores.values), -1.0)), box.row.inside
        )
    # Each class is padded with repeats to the size of the largest, so one maximum serves all.
    members = [np.flatnonzero(op.scores.labels == c) for c in range(k)]
    size = max(map(len, members))
    columns = np.column_stack([np.resize(own, size) for own in members]).ravel()
    planes, biases = op.scores.planes[columns].T, centred_biases(op.scores)[columns]
    if box.dense:
        logits = through(box.ends, np.vstack([box.heights, box.heights]) / 2, planes, biases)
    else:
        logits = ops.affine(box.centre_and_half[0], planes, biases)
    if size > 1:
        logits = ops.reduce_max(ops.reshape(logits, shape=(size, k)), axis=1)
    return Shares(ops.softmax(logits), box.row.inside)


def best_plane(op: ir.BestPlane, scores: Planes) -> Label:
    return Label.of(scores.class_of(scores.best), scores.box.row.inside, op.scores.k)


def plane_margin(op: ir.PlaneMargin, scores: Planes) -> Node:
    space, row, items = scores.space, scores.box.row, scores.blocks.items
    p = ops.reshape(scores.best, shape=())
    ties = tie_slack(op.scores, one_product=False)[items]
    of_p = ops.gather(constant(ties[:, None], space.dtype, "ties"), p)
    own = ops.add(ops.pick(scores.at_f, scores.best, axis=1), of_p)
    leads = ops.relu(ops.sub(ops.sub(scores.at_f, ties), own))

    gains = ops.mul(scores.differences(p, scores.planes), _rates(op, scores))
    power = norms.DUAL[space.norm]
    if power == 2:
        slopes = ops.sqrt(ops.add(ops.reduce_sum(ops.mul(gains, gains), axis=2), space.underflow))
    else:
        slopes = (ops.reduce_sum if power == 1 else ops.reduce_max)(gains, axis=2)
    # This floor covers underflow, and keeps every ratio finite.
    ratios = ops.div(leads, ops.add(slopes, np.sqrt(tiny(space.dtype))))
    same = ops.equality_mask(scores.class_of(scores.best), [scores.labels], dtype=space.dtype)
    least = ops.reduce_min(ops.add(ratios, ops.mul(same, OWN_CLASS_OFFSET)), axis=1, keep=True)
    margin = ops.clip(ops.mul(least, 1 - space.errors.length), limit=most_margin(space))
    return ops.reshape(ops.mul(margin, ops.cast(row.inside, dtype=space.dtype)), shape=())


def _rates(op: ir.PlaneMargin, scores: Planes) -> Node | np.ndarray:
    """The most that one unit of the promise moves each curve, for each row if that matters."""
    space, steepest = scores.space, op.scores.box.curves.steepest
    if (percent := space.moves.percent) is None:
        return np.asarray(steepest * space.moves.units)
    growing = ops.mul(ops.absolute(scores.box.row.x), steepest * percent.share)
    return ops.reshape(ops.add(growing, steepest * percent.fixed), shape=(1, space.d))
