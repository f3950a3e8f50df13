"""The input stage: each row's features, with no NaN, and whether it is in the domain."""

from typing import NamedTuple

import numpy as np

from smnn_compile.bounds.lines import MOST_COORDINATE
from smnn_compile.ir import ops as ir
from smnn_compile.targets.onnx.schedule.encoding import encoded
from smnn_compile.targets.onnx.tensors import Node, constant, ops, placeholder

# Up to this many features, one product both scales a row and appends its 1.
FEW_FEATURES = 32
# The most that the columns' scales may differ for them to share one stand-in.
MILD_RATIO = MOST_COORDINATE / 4
# The greatest power of two in float16, and steps from it that the next narrower types lose.
WIRE = 2.0**15
WIRE_STEPS = {"float32": 1.0, "float64": 2.0**-15}


class Features(NamedTuple):
    """A batch, with finite stand-ins wherever a row is not in the domain."""

    x: Node  # [N, d] the features
    # [N, d+1] (z, 1), with each working coordinate within γ₂ of exact. The 1 carries biases
    # through a product, which is much faster than adding them.
    lifted: Node
    square: Node  # [N, 1] ‖z‖², for a row that is inside
    excess: Node  # [N, 1] below 0 within the enclosure
    listed: Node | None  # [N, 1] bool: whatever else a row in the domain must pass
    inside: Node  # [N, 1] bool: both of those


def read_columns(op: ir.ReadColumns) -> Features:
    space = op.space
    X = placeholder("X", space.dtype, space.inputs)
    d, weights, dtype = space.d, space.weights, space.dtype
    X, listed = encoded(X, space.columns) if space.columns else (X, None)
    centre = constant(space.centre, dtype, "centre")
    offset = ops.sub(X, centre)
    # One number for all columns is faster, but only if none is then scaled too far out.
    mild = weights.max() <= MILD_RATIO * weights.min()
    far = 4 / (weights.min() if mild else weights)
    # NaN fails these tests everywhere. In OpenVINO it would pass `greater`.
    if space.domain.box is None:
        sane = ops.at_most(ops.absolute(offset), far)
    else:
        # Raw cells and ends compare exactly. A cell outside its range counts as a bad one.
        low, high = space.confine(space.centre + np.array([[-1], [1]]) * far)
        sane = ops.both(
            ops.at_most(constant(low, dtype, "low"), X),
            ops.at_most(X, constant(high, dtype, "high")),
        )
    # A bad cell's stand-in is far enough out to take its row outside. The `where` also stops
    # runtimes from multiplying (X − centre)·scale out, which would lose digits.
    offset = ops.where(sane, offset, far)
    if d <= FEW_FEATURES:
        scale = constant(np.eye(d, d + 1) * weights[:, None], dtype, "scale")
        z = ops.affine(offset, scale, np.eye(d + 1)[d])
    else:
        z = ops.mul(offset, constant(weights, dtype, "scale"))
    z = z.named("z")
    square = ops.matmul(ops.mul(z, z), 1.0 * (np.arange(z.shape[1]) < d)[:, None]).named("square")
    ones = ops.affine(square, [[0.0]], [1.0])
    lifted = z if d <= FEW_FEATURES else ops.concat(z, ones, axis=1)
    if space.radius > 0:
        limit = space.reach**2 / WIRE_STEPS[dtype]
        excess = ops.affine(_tripwire(lifted), [[-limit]], square).named("excess")
    else:
        excess = ops.sub(square, space.reach**2)
    inside = ops.greater(0.0, excess).named("inside")
    if listed is not None:
        inside = ops.both(inside, listed)
    return Features(ops.where(sane, X, centre).named("x"), lifted, square, excess, listed, inside)


def _tripwire(lifted: Node) -> Node:
    """[N, 1]: the step, or 0 if products are taken at less than the file's precision.

    A product adds a number and subtracts its neighbour. Fewer bits cannot tell the two apart.
    """
    step = WIRE_STEPS[lifted.dtype.name]
    weights = np.zeros((lifted.shape[1], 1))
    weights[-1] = WIRE + step
    return ops.affine(lifted, weights, [-WIRE]).named("tripwire")
