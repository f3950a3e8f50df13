"""The witness complex's shares."""

import numpy as np

from smnn_compile.ir import ops as ir
from smnn_compile.rounding.floats import tiny
from smnn_compile.targets.onnx.schedule.answers import Shares
from smnn_compile.targets.onnx.schedule.vertices.squares import Listed, Squares
from smnn_compile.targets.onnx.tensors import Node, ops


def softmin(op: ir.Softmin, squares: Squares | Listed) -> Shares:
    squares = squares.of_every_vertex()
    # What the squares of a row all lack makes no difference to a softmax.
    exponents = ops.mul(squares.blocks.class_minima(squares.values), -op.sharpness)
    return _in_every_class(ops.softmax(exponents), op.squares, squares)


def witness_shares(op: ir.WitnessShares, squares: Squares | Listed) -> Shares:
    squares = squares.of_every_vertex()
    minima = squares.blocks.class_minima(squares.values)
    # One lag is then exactly 0, so the scores never all vanish, even where products lose digits.
    least = ops.reduce_min(minima, axis=1, keep=True)
    nearest = ops.add(least, squares.row.square) if op.squares.by_product else least
    nearest = ops.maximum(nearest, tiny(least.dtype.name))
    reach = np.full((1, minima.shape[1]), op.tau - 1)
    scores = ops.relu(ops.affine(nearest, reach, ops.sub(least, minima))).named("scores")
    return _in_every_class(ops.normalize(scores), op.squares, squares)


def _in_every_class(shares: Node, op: ir.SquaredDistances, squares: Squares) -> Shares:
    """A class may have no vertex, as when repeated points tie."""
    present = np.unique(op.labels)
    if len(present) < op.classes:
        shares = ops.matmul(shares, (present[:, None] == np.arange(op.classes)).astype(float))
    return Shares(shares, squares.row.inside)
