"""The guess and its margin: the band's own terms, read as a ratio (docs/rounding.md)."""

from typing import NamedTuple

import numpy as np

from smnn_compile.geometry.ruler import MOST_BANDS
from smnn_compile.geometry.space import Space
from smnn_compile.ir import Node, ops
from smnn_compile.rounding.floats import tiny
from smnn_compile.targets.onnx.schedule.guard import Admitted, margin_of
from smnn_compile.targets.onnx.schedule.vertices.band import Terms
from smnn_compile.targets.onnx.schedule.vertices.differences import difference_error
from smnn_compile.targets.onnx.schedule.vertices.product import product_error


class Tie(NamedTuple):
    """At an input t from x, rounding can make q the guess only if p's lead is at most
    of_nearest·‖x−p‖² + of_size·‖z‖² + of_move·t² + fixed.
    """

    of_nearest: float
    of_size: float
    of_move: float
    fixed: float

    @classmethod
    def of(cls, space: Space, expanded: bool, k: int, tau: float, sharpness: float) -> "Tie":
        g = product_error(space) * expanded
        # With no band, the label comes from the scores, which may round to a tie.
        scores = space.errors.shares(k) * tau * (space.radius == 0)
        a = difference_error(space) + scores + 8 * g / (1 - 8 * g)
        b = (1 + scores) * 10 * g / (1 - 8 * g)
        # The square of a sum is at most twice the squares. The rest is for our own rounding.
        twice = 2 * (1 + 32 * g + space.errors.length)
        fixed = tau * tiny(space.dtype) + 8 * space.underflow
        if sharpness and scores:
            # The exponents round, as does the softmax itself.
            b, fixed = b + scores * expanded, fixed + 2 * space.errors.softmax(k) / sharpness
        return cls(
            twice * a, twice * b + space.errors.placed_input * expanded, twice * (a + b), fixed
        )

    def across_half_band(self, space: Space) -> float:
        """The part that is the same for every row, for a move of half the band."""
        steps = float(np.linalg.norm(space.half_steps * space.weights * (space.moves.units > 0)))
        return self.fixed + self.of_move * (space.widest / 2 + 2 * steps) ** 2


def untied(terms: Terms, row: Admitted, tie: Tie, expanded: bool, fixed: float) -> Terms:
    """The same terms, with p's square raised by what a tie can take."""
    nearest = ops.relu(ops.add(terms.nearest, row.square)) if expanded else terms.nearest
    slack = ops.add(ops.mul(nearest, tie.of_nearest), fixed)
    slack = ops.add(slack, ops.mul(row.square, tie.of_size)) if expanded else slack
    return terms._replace(nearest=ops.add(terms.nearest, slack))


def margin(ruler: Space, terms: Terms, row: Admitted, tie: Tie, expanded: bool) -> Node:
    """[N, 1], from the terms of the ruler's band."""
    # A table has p's slack among its spans, where a ratio below 1 would count only part of it.
    own = 9 * product_error(ruler) * expanded
    tie = tie._replace(of_nearest=tie.of_nearest + own, of_size=tie.of_size + own)
    nearest = untied(terms, row, tie, expanded, tie.fixed).nearest

    def bands(nearest: Node) -> Node:
        ratios = []
        for squares, spans in terms.tiles:
            divisor = ops.add(ops.relu(spans), 2 * np.sqrt(ruler.underflow))
            ratio = ops.div(ops.relu(ops.sub(squares, nearest)), divisor)
            # A table marks p's own class by a large negative span.
            ratios.append(ops.sub(ratio, ops.sub(spans, ops.relu(spans))))
        least = ops.reduce_min(terms.rivals(ratios), axis=1, keep=True)
        return ops.clip(least, limit=MOST_BANDS)

    # The first pass bounds the move, and so the tie. No move in the enclosure is longer than 5.
    move = ops.clip(ops.mul(bands(nearest), ruler.widest / 2), limit=5.0)
    return margin_of(bands(ops.add(nearest, ops.mul(ops.mul(move, move), tie.of_move))), ruler)
