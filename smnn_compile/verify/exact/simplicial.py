"""Test in rational arithmetic that a row is in a set G of its class.

It works from the definition alone, and shares no code with any target or rounding bound.
"""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from smnn_compile.geometry.norms import DUAL
from smnn_compile.nets.simplicial.net import SimplicialNet
from smnn_compile.verify.exact.rational import Tested, exact, exceeds_root, rounding_cell

# Float64 settles the rivals that pass by this share of their terms: a thousand times its error.
PLAIN = 1e-9


def prove(net: SimplicialNet, X: np.ndarray, labels: np.ndarray, reaches: np.ndarray) -> Tested:
    """Test each row: its label must last for any move as long as its reach."""
    space, failed = net.space, []
    for reach in np.unique(reaches):
        moved = replace(net, space=replace(space, moves=replace(space.moves, radius=2 * reach)))
        if reach != space.radius / 2:
            # This is a margin, which concerns only the vertices that can give a guess.
            moved = replace(moved, vertices=net.candidates[0], labels=net.candidates[1])
        check = _Check(moved)
        failed += [
            int(i) for i in np.flatnonzero(reaches == reach) if not check.allows(X[i], labels[i])
        ]
    return Tested(len(X), min(failed, default=None))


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
        cramped = np.zeros(rivals.shape, bool)
        if self.net.narrows:
            failing = ~(squares - square - spans > PLAIN * (squares + square + spans))
            spans[failing], cramped[failing] = self._least_spans(x, cell, p, rivals[failing])
        room = (squares - square - spans) / (squares + square + spans)
        doubtful = np.flatnonzero(~(room > PLAIN) | (room == room.min(initial=1)))
        ordered = doubtful[np.argsort(room[doubtful])]
        return all(self._beats(x, cell, p, rivals[q], cramped[q]) for q in ordered)

    def _least_spans(
        self, x: np.ndarray, cell: np.ndarray, p: np.ndarray, rivals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each rival, the least narrowed span, and the columns S that give it.

        Any S is sound, so float64 may choose it. The best is a prefix, in the order of what a
        column adds by joining S over what it takes from the norm of the others.
        """
        moves, (low, high) = self.space.moves, self.space.ends
        slopes = np.abs(rivals - p) * self.scale**2
        rooms = np.where(slopes > 0, np.where(p > rivals, x - low, high - x), 0)
        terms, power = slopes * (moves.units * moves.radius), 2 if moves.norm == 2 else 1
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            costs = 2 * slopes * (rooms - cell)
            ratios = -terms if moves.norm == 1 else costs / terms**power
            order = np.argsort(np.where(costs > 0, ratios, -np.inf), axis=1)
            costs, terms = (np.take_along_axis(part, order, axis=1) for part in (costs, terms))
            fold = np.maximum if moves.norm == 1 else np.add
            rest = fold.accumulate(terms[:, ::-1] ** power, axis=1)[:, ::-1] ** (1 / power)
            spans = np.pad(costs.cumsum(axis=1), [(0, 0), (1, 0)]) + np.pad(rest, [(0, 0), (0, 1)])
        best = np.argsort(order, axis=1) < spans.argmin(axis=1)[:, None]
        return spans.min(axis=1) + 2 * slopes @ cell, best & (slopes > 0)

    def _beats(
        self, x: np.ndarray, cell: np.ndarray, p: np.ndarray, q: np.ndarray, cramped: np.ndarray
    ) -> bool:
        """‖x′−q‖² − ‖x′−p‖² > span(p − q), for every real x′ that rounds to x.

        In the cramped columns x′ goes all the way to the end that favours q, and moves no more.
        """
        x = np.where(cramped, np.where(p > q, *self.space.ends), x)
        x, cell, p, q = map(exact, (x, cell * ~cramped, p, q))
        slope = (p - q) * self.exact_squares
        lead = slope @ (2 * x - p - q) - 2 * np.abs(slope) @ cell
        terms = np.where(cramped, 0, np.abs(slope) * self.exact_moves)
        if self.space.norm == 2:
            return exceeds_root(lead, (terms * terms).sum())
        return bool(lead > (terms.sum() if self.space.norm == math.inf else terms.max()))
