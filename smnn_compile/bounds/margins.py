"""The slack of a margin, which concerns the guess as it rounds."""

from typing import NamedTuple

import numpy as np

from smnn_compile.geometry.ruler import most_margin, rounding_distance
from smnn_compile.geometry.space import Space
from smnn_compile.rounding.floats import tiny

LONGEST_MOVE = 5.0  # in the enclosure, in working coordinates


class Tie(NamedTuple):
    """At an input t from x, rounding can make q the guess only if p's lead is at most
    of_nearest·‖x−p‖² + of_size·‖z‖² + of_move·t² + fixed.
    """

    of_nearest: float
    of_size: float
    of_move: float
    fixed: float

    @classmethod
    def of(
        cls, space: Space, by_product: bool, k: int, tau: float = 0.0, sharpness: float = 0.0
    ) -> "Tie":
        """τ and the sharpness are those of shares from which the label is taken, if it is."""
        errors = space.errors
        g = errors.product if by_product else 0.0
        shares = errors.shares(k) * tau
        a = errors.differences + shares + 8 * g / (1 - 8 * g)
        b = (1 + shares) * 10 * g / (1 - 8 * g)
        fixed = max(tau, 1) * tiny(space.dtype) + 8 * space.underflow
        if sharpness:
            # The exponents round, as does the softmax itself.
            b += shares if by_product else 0.0
            fixed += 2 * errors.softmax(k) / sharpness
        # The square of a sum is at most twice the squares. The rest is for our own rounding.
        twice = 2 * (1 + 32 * g + errors.length)
        placing = errors.placed_input if by_product else 0.0
        return cls(twice * a, twice * b + placing, twice * (a + b), fixed)

    def with_tabled_slack(self, space: Space) -> "Tie":
        """A table has p's slack among its spans, where a ratio below 1 counts only part of it."""
        own = 9 * space.errors.product
        return self._replace(of_nearest=self.of_nearest + own, of_size=self.of_size + own)

    def across_half_band(self, space: Space) -> float:
        """The part that is the same for every row, for a move of half the band."""
        return self.fixed + self.of_move * (space.widest / 2 + 2 * space.longest_step) ** 2


class Scale(NamedTuple):
    """From the ruler's bands that a row clears, min(bands, most)·each − loss is its margin."""

    most: float
    each: float
    loss: float  # to the rounding of both inputs

    @classmethod
    def of(cls, ruler: Space) -> "Scale":
        # Capping the bands rules out overflow. A smaller scale only understates, and no margin
        # outlasts a loss this large.
        largest = float(np.finfo(ruler.dtype).max)
        each = min(ruler.radius / 2, largest / 4)
        loss = min(2 * rounding_distance(ruler) * (1 + ruler.errors.ratio), largest / 2)
        return cls(most_margin(ruler) / each, each * (1 - ruler.errors.ratio), loss)
