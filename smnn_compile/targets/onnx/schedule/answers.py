"""Labels, probabilities and margins, as every net gives them."""

from typing import NamedTuple

import numpy as np

from smnn_compile.bounds.margins import Scale
from smnn_compile.geometry.space import Space
from smnn_compile.ir import ops as ir
from smnn_compile.targets.onnx.schedule.columns import Features
from smnn_compile.targets.onnx.tensors import Node, constant, ops

# Up to this many classes, a row of a table masks the shares fastest.
FEW_CLASSES = 32


class Shares(NamedTuple):
    output: Node  # [N, k] or [N, k+1]
    valid: Node | None  # [N, 1]: where they count, unless they are masked already


class Label(NamedTuple):
    leader: Node  # [N, 1]
    answered: Node | None  # [N, 1], or None if every row is
    k: int
    output: Node  # [N]: the leader where it is answered, and otherwise k

    @classmethod
    def of(cls, leader: Node, answered: Node, k: int) -> "Label":
        # onnxruntime pairs a scalar with a column one row at a time, but a 1×1 matrix all at once.
        label = ops.where(answered, leader, [[k]])
        return cls(leader, answered, k, ops.reshape(label, shape=()))

    @classmethod
    def of_least(cls, totals: Node, classes: np.ndarray, listed: Node | None, k: int) -> "Label":
        """The class of the least total, which may be k. A row that is not `listed` gets k too."""
        least = ops.argmin(totals, axis=1).named("least")
        label = ops.gather(constant(classes, np.int64, "classes"), least)
        column = ops.reshape(label, shape=(1,))
        if listed is not None:
            label = cls.of(column, listed, k).output
        return cls(column, ops.greater([[k]], ops.reshape(label, shape=(1,))), k, label)

    @property
    def withheld(self) -> Node:
        """[N, 1]"""
        return ops.equality_mask(ops.reshape(self.output, shape=(1,)), [[self.k]], dtype="bool")


def leader(op: ir.Leader, shares: Shares) -> Label:
    if shares.valid is not None:
        return Label.of(ops.argmax(shares.output, axis=1, keep=True), shares.valid, op.k)
    first = ops.argmax(shares.output, axis=1)
    return Label(ops.reshape(first, shape=(1,)), None, op.k, first)


def agrees(op: ir.Agrees, label: Label, shares: Shares) -> Label:
    greatest = ops.argmax(shares.output, axis=1, keep=True)
    agreed = ops.equality_mask(greatest, label.leader, dtype="bool")
    for condition in (label.answered, shares.valid):
        agreed = agreed if condition is None else ops.both(condition, agreed)
    return Label.of(label.leader, agreed, label.k)


def answer(op: ir.Answer, shares: Shares, label: Label | None = None) -> Shares:
    """relu(share − 2) is 0, so adding −2 withholds a share, and no number rounds."""
    k, values, answered = op.k, shares.output, label.answered if label else shares.valid
    if answered is None:
        return shares
    if label and values.shape[1] == k <= FEW_CLASSES:
        masks = np.zeros((k + 1, k + 1))
        masks[k] = [*[-2] * k, 1]
        mask = ops.gather(constant(masks, values.dtype, "masks"), label.output)
        return Shares(ops.relu(ops.affine(values, np.eye(k, k + 1), mask)), None)
    withheld = ops.sub(1.0, ops.cast(answered, dtype=values.dtype.name)).named("withheld")
    # A product spreads a column over the classes faster than broadcasting does.
    kept = ops.relu(ops.affine(withheld, np.full((1, values.shape[1]), -2.0), values))
    if values.shape[1] == k:
        return Shares(ops.concat(kept, withheld, axis=1), None)
    return Shares(ops.add(ops.matmul(withheld, np.eye(1, k + 1, k)), kept), None)


def guess(op: ir.Guess, label: Label, leader: Label) -> Node:
    others = ops.reshape(leader.output, shape=(1,))
    return ops.reshape(ops.where(label.withheld, others, label.leader), shape=())


def at_least(op: ir.AtLeast, features: Features, label: Label, margin: Node | None = None) -> Node:
    floors = np.where(np.arange(label.k + 1) < label.k, op.floor, 0)
    floor = ops.gather(constant(floors, features.x.dtype, "floors"), label.output)
    return floor if margin is None else ops.maximum(floor, margin)


def margin_of(bands: Node, ruler: Space, inside: Node) -> Node:
    """[N]: from how many of the ruler's bands a float row clears, the margin between real ones."""
    scale = Scale.of(ruler)
    margin = ops.relu(ops.sub(ops.mul(ops.clip(bands, limit=scale.most), scale.each), scale.loss))
    return ops.reshape(ops.mul(margin, ops.cast(inside, dtype=ruler.dtype)), shape=())
