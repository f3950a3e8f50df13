"""The first and last steps of every graph: admit rows, and answer unknown."""

from typing import NamedTuple

import numpy as np

from smnn_compile.ir import Node, constant, ops, placeholder
from smnn_compile.robust.space import Space

# Up to this many features, one product both scales a row and appends its 1.
FEW_FEATURES = 32
# The most that the columns' scales may differ before stand-ins are clipped, lest they overflow.
MILD_RATIO = 256


class Admitted(NamedTuple):
    """A batch, with finite stand-ins wherever a row is not inside the enclosure."""

    x: Node  # [N, d] raw
    # [N, d+1] (z, 1), with each working coordinate within γ₂ of exact. The 1 carries biases
    # through a product, which is much faster than adding them.
    lifted: Node
    square: Node  # [N, 1] ‖z‖²
    inside: Node  # [N, 1] bool


def admit(space: Space) -> Admitted:
    d, weights, dtype = space.d, space.weights, space.dtype
    X, centre = placeholder("X", dtype, d), constant(space.centre, dtype, "centre")
    offset, far = ops.sub(X, centre), 4 / weights.min()
    # NaN fails this test everywhere. In OpenVINO it would pass `greater`.
    sane = ops.at_most(ops.absolute(offset), far)
    # A bad cell's stand-in is far enough out to take its row outside. The `where` also stops
    # runtimes from multiplying (X − centre)·scale out, which would lose digits.
    offset = ops.where(sane, offset, far)
    if d <= FEW_FEATURES:
        scale = constant(np.eye(d, d + 1) * weights[:, None], dtype, "scale")
        z = ops.affine(offset, scale, np.eye(d + 1)[d])
    else:
        z = ops.mul(offset, constant(weights, dtype, "scale"))
    mild = weights.max() <= MILD_RATIO * weights.min()
    z = (z if mild else ops.clip(z, limit=4.0)).named("z")
    square = ops.matmul(ops.mul(z, z), 1.0 * (np.arange(z.shape[1]) < d)[:, None]).named("square")
    inside = ops.greater(space.reach**2, square).named("inside")
    lifted = z if d <= FEW_FEATURES else ops.concat(z, ops.cast(inside, dtype=dtype), axis=1)
    tame = sane if mild else ops.greater(np.full(d, space.reach**2), square)
    return Admitted(ops.where(tame, X, centre).named("x"), lifted, square, inside)


def answer(probabilities: Node, answered: Node, k: int) -> dict[str, Node]:
    """The outputs: these probabilities ([N, k] or [N, k+1]) where answered, else unknown."""
    withheld = ops.sub(1.0, ops.cast(answered.named("answered"), dtype=probabilities.dtype.name))
    # relu(p − 2) is 0. A product spreads a column over the classes faster than broadcasting does.
    kept = ops.relu(ops.affine(withheld, np.full((1, probabilities.shape[1]), -2.0), probabilities))
    if probabilities.shape[1] == k:
        final = ops.concat(kept, withheld, axis=1)
    else:
        final = ops.add(ops.matmul(withheld, np.eye(1, k + 1, k)), kept)
    return {"label": ops.argmax(final, axis=1), "probabilities": final}
