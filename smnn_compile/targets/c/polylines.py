"""The curves as C looks them up: it finds a reading's segment, then multiplies and adds once."""

from typing import NamedTuple

import numpy as np

from smnn_compile.geometry.curves import Curves
from smnn_compile.geometry.moves import Percent
from smnn_compile.ir import ops
from smnn_compile.rounding.counts import in_float64
from smnn_compile.rounding.floats import input_error, underflow
from smnn_compile.targets.c.program import require


class Polyline(NamedTuple):
    """Straight between its knots, and flat beyond them."""

    knots: np.ndarray  # ascending
    values: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(np.interp(x, self.knots, self.values))


def half_move(op: ops.Bend) -> Percent:
    """How far the box reaches from a reading, once that is rounded to the file's type."""
    space, units = op.space, op.space.moves.parts
    # A margin's floor is half the radius, rounded up.
    half = space.radius / 2 * (1 + space.errors.roundings(2))
    fixed, share = half * units.fixed, half * units.share
    moving = fixed + share > 0
    relative = (input_error(np.ones(1), space.dtype) + in_float64(0)) * moving
    # The reading rounds, as do these steps. For an untied guess, so does a second reading.
    for _ in range(2 if op.untied else 1):
        fixed = fixed * (1 + 2 * relative) + 4 * underflow(space.dtype) * moving
        share = share + relative * (1 + share)
    return Percent(fixed, share)


def polylines(curves: Curves) -> list[Polyline]:
    """φ for each feature, lowered by half of its top as `centred_biases` expects."""
    outlines = map(curves.outline, range(len(curves.first)))
    return [Polyline(knots, levels - levels[-1] / 2) for knots, levels in outlines]


def box_ends(curves: Curves, t: Percent) -> list[Polyline]:
    """For each feature a bound below φ(x − t), and then for each a bound above φ(x + t).

    Each knot moves to the x whose end reaches it. A ramp across 0 becomes its chord, which is on
    the safe side, as x − t is concave and x + t convex.
    """
    require((t.share < 1).all(), "a tolerance of the whole reading")
    ends = []
    for side in (-1, 1):
        for line, fixed, share in zip(polylines(curves), t.fixed, t.share, strict=True):
            knots = line.knots - side * fixed
            ends.append(line._replace(knots=knots / (1 + side * share * np.sign(knots))))
    return ends
