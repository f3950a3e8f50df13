"""The curves as C looks them up: it finds a reading's segment, then multiplies and adds once."""

from typing import NamedTuple

import numpy as np

from smnn_compile.geometry.curves import Curves
from smnn_compile.geometry.space import Space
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


class Spread(NamedTuple):
    """A distance of fixed + share·|x| from each feature x."""

    fixed: np.ndarray  # [d]
    share: np.ndarray  # [d]

    @classmethod
    def of(cls, space: Space, radius: float) -> "Spread":
        """That of a move of this length."""
        return cls(radius * space.moves.parts.fixed, radius * space.moves.parts.share)

    @property
    def moving(self) -> np.ndarray:
        return np.asarray(self.fixed + self.share > 0)

    def with_rounding(self, dtype: str, where: np.ndarray) -> "Spread":
        """It also covers the rounding of the number at either end, and of its own steps."""
        relative = (input_error(np.ones(1), dtype) + in_float64(0)) * where
        fixed = self.fixed * (1 + 2 * relative) + 4 * underflow(dtype) * where
        return Spread(fixed, self.share + relative * (1 + self.share))


def half_move(op: ops.Bend) -> Spread:
    """How far the box reaches from a reading, once that is rounded to the file's type."""
    space = op.space
    # A margin's floor is half the radius, rounded up.
    t = Spread.of(space, space.radius / 2 * (1 + space.errors.roundings(2)))
    t = t.with_rounding(space.dtype, t.moving)
    return t.with_rounding(space.dtype, t.moving) if op.untied else t


def polylines(curves: Curves) -> list[Polyline]:
    """φ for each feature, lowered by half of its top as `centred_biases` expects."""
    outlines = map(curves.outline, range(len(curves.first)))
    return [Polyline(knots, levels - levels[-1] / 2) for knots, levels in outlines]


def box_ends(curves: Curves, t: Spread) -> list[Polyline]:
    """For each feature a bound below φ(x − t), and then for each a bound above φ(x + t).

    Each knot moves to the x whose end reaches it. A ramp across 0 becomes its chord, which is on
    the safe side, as x − t is concave and x + t convex.
    """
    require((t.share < 1).all(), "a tolerance of the whole reading")
    ends = []
    for side in (-1, 1):
        for line, fixed, share in zip(polylines(curves), *t, strict=True):
            knots = line.knots - side * fixed
            ends.append(line._replace(knots=knots / (1 + side * share * np.sign(knots))))
    return ends
