"""Test in rational arithmetic that a row is in a set G of its class.

It works from the definition alone, and shares no code with any target or rounding bound.
"""

import math
from fractions import Fraction

import numpy as np

from smnn_compile.geometry.norms import DUAL
from smnn_compile.nets.simplicial.net import SimplicialNet
from smnn_compile.verify.exact.rational import exact, exceeds_root, rounding_cell

# Float64 settles the rivals that pass by this share of their terms: a thousand times its error.
PLAIN = 1e-9


def first_unproved(net: SimplicialNet, X: np.ndarray, labels: np.ndarray) -> int | None:
    """The first of these answered rows whose answer the promise does not allow."""
    check = _Check(net)
    return next((i for i in range(len(X)) if not check.allows(X[i], labels[i])), None)


class _Check:
    def __init__(self, net: SimplicialNet) -> None:
        self.net, self.space, moves = net, net.space, net.space.moves
        self.scale = net.space.metric.scale
        self.exact_squares = exact(self.scale) ** 2
        self.exact_moves = exact(moves.units) * Fraction(moves.radius)

    def allows(self, x: np.ndarray, label: int) -> bool:
        offsets = (x - self.net.vertices) * self.scale
        squares, own = np.einsum("ij,ij->i", offsets, offsets), self.net.labels == label
        # The exact columns of two inputs are one number, which rounds one way.
        cell = rounding_cell(x, self.space.dtype) * (self.space.moves.units > 0)
        near = np.flatnonzero(own & (squares <= squares[~own].min(initial=np.inf) * (1 + PLAIN)))
        rivals = self.net.vertices[~own]
        return any(
            self._in_g(x, cell, self.net.vertices[p], squares[p], rivals, squares[~own])
            for p in near[np.argsort(squares[near])]
        )

    def _in_g(
        self,
        x: np.ndarray,
        cell: np.ndarray,
        p: np.ndarray,
        square: float,
        rivals: np.ndarray,
        squares: np.ndarray,
    ) -> bool:
        moves = self.space.moves
        slopes = np.abs(rivals - p) * self.scale**2
        spans = np.linalg.norm(slopes * (moves.units * moves.radius), DUAL[moves.norm], axis=1)
        spans += 2 * slopes @ cell
        room = (squares - square - spans) / (squares + square + spans)
        doubtful = np.flatnonzero(~(room > PLAIN) | (room == room.min(initial=1)))
        ordered = doubtful[np.argsort(room[doubtful])]
        return all(self._beats(x, cell, p, rivals[q]) for q in ordered)

    def _beats(self, x: np.ndarray, cell: np.ndarray, p: np.ndarray, q: np.ndarray) -> bool:
        """‖x′−q‖² − ‖x′−p‖² > span(p − q), for every real x′ that rounds to x."""
        x, cell, p, q = map(exact, (x, cell, p, q))
        slope = (p - q) * self.exact_squares
        lead = slope @ (2 * x - p - q) - 2 * np.abs(slope) @ cell
        terms = np.abs(slope) * self.exact_moves
        if self.space.norm == 2:
            return exceeds_root(lead, terms @ terms)
        return bool(lead > (terms.sum() if self.space.norm == math.inf else terms.max()))
