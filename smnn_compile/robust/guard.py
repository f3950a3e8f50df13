"""The first and last steps of every graph: admit rows, and answer unknown."""

from typing import NamedTuple

import numpy as np

from smnn_compile.ir import Node, constant, ops, placeholder
from smnn_compile.robust.space import Space


class Admitted(NamedTuple):
    """A batch, with finite stand-ins wherever a row is not inside the enclosure."""

    x: Node  # [N, d] raw
    z: Node  # [N, d] working coordinates, each within γ₂ of exact
    square: Node  # [N, 1] ‖z‖²
    inside: Node  # [N, 1] bool


def admit(space: Space) -> Admitted:
    X = placeholder("X", space.dtype, space.d)
    centre = constant(space.centre, space.dtype, "centre")
    offset = ops.sub(X, centre)
    # NaN should fail both tests. OpenVINO lets it pass one, so ask for the two.
    size, far = ops.absolute(offset), 4 / space.weights.min()
    sane = ops.both(ops.at_most(size, far), ops.greater(far, size))
    # A bad cell's stand-in is far enough out to take its row outside. The `where` also stops
    # runtimes from multiplying (X − centre)·scale out, which would lose digits.
    offset = ops.where(sane, offset, far)
    z = ops.mul(offset, constant(space.weights, space.dtype, "scale"))
    if space.weights.max() > space.weights.min():
        z = ops.clip(z, limit=4.0)
    z = z.named("z")
    square = ops.matmul(ops.mul(z, z), np.ones((space.d, 1))).named("square")
    inside = ops.greater(space.reach**2, square).named("inside")
    every_cell = ops.greater(np.full(space.d, space.reach**2), square)
    return Admitted(ops.where(every_cell, X, centre).named("x"), z, square, inside)


def outer_reach(space: Space) -> float:
    """A bound on the exact ‖z‖ of every row that `admit` finds inside."""
    return space.reach * (1 + space.gamma(space.d + 8))


def answer(probabilities: Node, answered: Node, k: int) -> dict[str, Node]:
    """The outputs: these probabilities ([N, k] or [N, k+1]) where answered, else unknown."""
    keep = ops.cast(answered.named("answered"), dtype=probabilities.dtype.name)
    kept, withheld = ops.mul(probabilities, keep), ops.sub(1.0, keep)
    if probabilities.shape[1] == k:
        final = ops.concat(kept, withheld, axis=1)
    else:
        final = ops.add(ops.matmul(withheld, np.eye(1, k + 1, k)), kept)
    return {"label": ops.argmax(final, axis=1), "probabilities": final}
