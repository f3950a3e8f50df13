"""Test in rational arithmetic that a vertex of a row's class wins on the row's whole box.

It works from the definition alone, and shares no code with any target or rounding bound.
"""

import math
from bisect import bisect
from fractions import Fraction
from functools import cache

import numpy as np

from smnn_compile.nets.curved.net import CurvedNet
from smnn_compile.verify.exact.rational import Tested, exact, exceeds_root, rounding_cell
from smnn_compile.verify.reference.curved import box, least_leads

# Float64 settles the rivals that pass by this share of their terms, as it does for other nets.
PLAIN = 1e-9


def prove(net: CurvedNet, X: np.ndarray, labels: np.ndarray, reaches: np.ndarray) -> Tested:
    """Test each row: its label must last for any move as long as its reach."""
    check = _Check(net)
    failed = (i for i in range(len(X)) if not check.allows(X[i], labels[i], float(reaches[i])))
    return Tested(len(X), next(failed, None))


class _Check:
    def __init__(self, net: CurvedNet) -> None:
        self.net, curves, moves = net, net.curves, net.space.moves
        start, stop, height = map(exact, (curves.start, curves.stop, curves.height))
        slopes = height / (stop - start)
        self.steepest = np.maximum.reduceat(slopes, curves.first)
        # For each feature: its ramps' starts, stops and slopes, and its value at each start.
        self.ramps = [
            (start[own].tolist(), stop[own], slopes[own], np.cumsum(height[own]) - height[own])
            for own in np.split(np.arange(len(start)), curves.first[1:])
        ]
        self.plane = cache(lambda p: exact(net.planes[p]))
        self.fixed = exact(moves.units_at(np.zeros(net.space.d)))
        self.share = exact(moves.percent.share) if moves.percent else 0
        self.sizes = np.abs(net.planes) @ curves.top + np.abs(net.biases)

    def allows(self, x: np.ndarray, label: int, reach: float) -> bool:
        net, moves = self.net, self.net.space.moves
        cell = rounding_cell(x, net.space.dtype) * (moves.units > 0)
        middle, cell = exact(x), exact(cell)
        ends = middle - cell, middle + cell
        steps = [Fraction(reach) * (self.fixed + self.share * np.abs(end)) for end in ends]
        low, high = self._curves(ends[0] - steps[0]), self._curves(ends[1] + steps[1])
        centre, half = ((high + low) / 2).astype(float), ((high - low) / 2).astype(float)
        own = np.flatnonzero(net.labels == label)
        at_row, _ = box(net, x[None], np.zeros(1))
        for p in own[np.argsort(-(net.planes[own] @ at_row[0] + net.biases[own]))]:
            room = least_leads(net, p, centre[None], half[None])[0] / (self.sizes + self.sizes[p])
            doubtful = np.flatnonzero(~(room > PLAIN) | (room == room.min()))
            ordered = doubtful[np.argsort(room[doubtful])]
            if all(
                self._beats(p, q, low, high) or self._outruns(p, q, ends, reach) for q in ordered
            ):
                return True
        return False

    def _curves(self, x: np.ndarray) -> np.ndarray:
        values = np.empty(len(x), object)
        for j, (starts, stops, slopes, feet) in enumerate(self.ramps):
            r = max(bisect(starts, x[j]) - 1, 0)
            values[j] = feet[r] + slopes[r] * (min(max(x[j], starts[r]), stops[r]) - starts[r])
        return values

    def _least_lead(self, p: int, q: int, low: np.ndarray, high: np.ndarray) -> Fraction:
        net = self.net
        v = self.plane(p) - self.plane(q)
        offset = Fraction(net.biases[p]) - Fraction(net.biases[q])
        return Fraction(v @ np.where(v > 0, low, high) + offset)

    def _beats(self, p: int, q: int, low: np.ndarray, high: np.ndarray) -> bool:
        return self._least_lead(p, q, low, high) > 0

    def _outruns(self, p: int, q: int, ends: tuple[np.ndarray, ...], reach: float) -> bool:
        """In norms 1 and 2 a margin is for the ball, which is smaller than the box around it."""
        net = self.net
        if net.space.norm == math.inf:
            return False
        lead = self._least_lead(p, q, *map(self._curves, ends))
        v = self.plane(p) - self.plane(q)
        terms = np.abs(v) * self.steepest * self.fixed * Fraction(reach)
        if net.space.norm == 2:
            return exceeds_root(lead, (terms * terms).sum())
        return bool(lead > terms.max())
