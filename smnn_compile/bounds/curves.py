"""A curved net's slack: its ramps are moved outwards, and its leads allow for the scores' error."""

from dataclasses import replace

import numpy as np

from smnn_compile.geometry.curves import Curves
from smnn_compile.geometry.space import Space
from smnn_compile.ir.ops import Bend, PlaneScores
from smnn_compile.rounding.counts import in_float64
from smnn_compile.rounding.floats import input_error, underflow


def outer_ramps(op: Bend) -> tuple[Curves, Curves]:
    """As they round at any real x, the first is at most φ(x − t), and the second at least φ(x + t).

    x − t is concave in x, and x + t convex, so it is enough that this holds at the knots.
    """
    space, curves = op.space, op.curves
    moves = space.moves
    fixed = moves.half_at(np.zeros(space.d))[curves.feature] * (1 + space.errors.placed_input)
    share = moves.parts.share[curves.feature] * (1 + space.errors.placed_input)

    def moved(way: int) -> Curves:
        """Each knot goes to the x at which x − way·t reaches it, and then a little farther."""
        knots = np.array([curves.start, curves.stop]) + way * fixed
        knots /= 1 - way * np.sign(knots) * share
        shifted = replace(curves, start=knots[0], stop=knots[1])
        # An untied box also holds the ramps at a second input, which rounds too.
        pad = (2 if op.untied else 1) * knot_error(space, shifted) * (1 + share) / (1 - share)
        return replace(curves, start=knots[0] + way * pad, stop=knots[1] + way * pad)

    return moved(1), moved(-1)


def knot_error(space: Space, curves: Curves) -> np.ndarray:
    """[R]: a ramp as it rounds is the exact one at an input up to this far from the real one."""
    knots, j = np.array([curves.start, curves.stop]), curves.feature
    sizes, offsets = np.abs(knots).max(axis=0), np.abs(knots - space.centre[j]).max(axis=0)
    own = in_float64(0) * (sizes + space.moves.radius * space.moves.units[j])
    flushed = space.underflow / space.weights[j] + 8 * underflow(space.dtype) * offsets
    error = space.errors.ramp * offsets + input_error(sizes, space.dtype) + own + flushed
    return np.asarray(error * (1 + space.errors.ramp))


def curve_error(op: Bend) -> np.ndarray:
    """[d]: how far each curve, as it rounds, can be from the exact one."""
    curves = op.curves
    shares = np.minimum(knot_error(op.space, curves) / (curves.stop - curves.start), 1)
    return np.add.reduceat(shares * curves.height, curves.first)


def centred_biases(op: PlaneScores) -> np.ndarray:
    """The biases for curves that run from −top/2 to top/2, whose sums are smaller."""
    return np.asarray(op.biases + op.planes @ op.box.curves.top / 2)


def score_error(op: PlaneScores, one_product: bool) -> np.ndarray:
    """[n]: of each vertex's score anywhere in the box, given the ramps as they were computed.

    `one_product` allows a sum over all the ramps at once, and not only curve by curve.
    """
    space, curves = op.box.space, op.box.curves
    ramps = len(curves.feature) if one_product else int(np.bincount(curves.feature).max())
    weights = np.abs(op.planes)
    sizes = weights @ curves.top / 2 + np.abs(centred_biases(op))
    own = in_float64(space.d) * (weights @ curves.top + np.abs(op.biases))
    flushed = 16 * (ramps + space.d) * underflow(space.dtype)
    flushed *= 1 + weights.sum(axis=1) + curves.top.sum()
    return np.asarray(space.errors.curved_score(ramps) * sizes + own + flushed)


def lead_slack(op: PlaneScores, one_product: bool) -> np.ndarray:
    """[n]: p's lead over q must be above the sum of theirs.

    One score's error is for the test, one for the order of the shares, and one for an untied guess.
    """
    return (3 if op.box.untied else 2) * score_error(op, one_product)


def tie_slack(op: PlaneScores, one_product: bool) -> np.ndarray:
    """[n]: the same for a margin, which concerns the guess as it rounds at two inputs."""
    return 2 * (score_error(op, one_product) + np.abs(op.planes) @ curve_error(op.box))
