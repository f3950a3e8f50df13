"""Squared distances and spans as sums over raw differences."""

import math
from typing import NamedTuple

import numpy as np

from smnn_compile.prover.answer import Answer
from smnn_compile.prover.graph import ROWS, Node, operands, origin, require, unlike, with_constant
from smnn_compile.prover.known import Known, own_error
from smnn_compile.prover.moves import Moves, contested
from smnn_compile.prover.rows import MOST_COORDINATE, Row
from smnn_compile.prover.sums import Term


class Fold(NamedTuple):
    """For each q, the sum of |weights ⊙ (table[q] − point)|^power, or the greatest of those."""

    point: Node
    axes: np.ndarray  # which of the point's coordinates it takes
    table: np.ndarray  # [n, axes]
    weights: np.ndarray  # [axes]
    power: float
    joins: frozenset[str]  # the ops that join the axes


def is_fold(node: Node) -> bool:
    """Whether it starts like one, so that a sum should not be taken apart."""
    while node.op in ("Add", "Max", "Sqrt") and node.inputs[0].has_rows:
        node = node.inputs[0]
    return node.op in ("Reshape", "ReduceSum", "ReduceMax") and (
        node.inputs[0].op in ("Mul", "Abs") and len(node.inputs[0].shape) == 3
    )


def fold_of(node: Node, known: Known) -> Fold:
    known.arithmetic.spend(1e6)
    if node.op in ("Add", "Max"):
        a, b = (fold_of(x, known) for x in operands(node, node.op, 2, "a sum of two parts"))
        if a.point is not b.point or a.power != b.power or len(a.table) != len(b.table):
            raise unlike(node, "a sum over the axes of one distance")
        known.arithmetic.spend(a.table.size + b.table.size)
        require(len(a.axes) + len(b.axes) <= a.point.size, node, "a sum that takes each axis once")
        return a._replace(
            axes=np.append(a.axes, b.axes),
            table=np.hstack([a.table, b.table]),
            weights=np.append(a.weights, b.weights),
            joins=a.joins | b.joins | {node.op},
        )
    terms = node.inputs[0] if node.inputs else node
    joins = {"ReduceSum": {"Add"}, "ReduceMax": {"Max"}, "Reshape": set()}.get(node.op)
    over_axes = node.axis == 1 if joins else terms.shape[1:2] == (1,)
    if joins is None or not over_axes or len(terms.shape) != 3 or node.shape != terms.shape[::2]:
        raise unlike(node, "a sum over the axes of a distance")
    squared = terms.op == "Mul" and terms.inputs[0] is terms.inputs[1]
    power = 2.0 if squared else 1.0
    size, weights = with_constant(terms.inputs[0] if squared else terms, "Mul")
    if power == 1 or size.op == "Abs":
        (size,) = operands(size, "Abs", 1, "the size of a difference")
    table, part = sorted(operands(size, "Sub", 2, "a difference"), key=lambda x: x.has_rows)
    point, axes = origin(part)
    if size.shape != terms.shape or part.shape != (ROWS, size.shape[1], 1):
        raise unlike(size, "the difference between a point and each vertex")
    known.arithmetic.hold(size.size)
    factors = known.exact(weights, size.shape)
    if np.ptp(factors, axis=1).any() or factors.min() < known.arithmetic.eta:
        raise unlike(weights, "a positive weight for each axis")
    vertices = known.exact(table, size.shape).T
    return Fold(point, axes.ravel(), vertices, factors[:, 0], power, frozenset(joins))


class Differences:
    """The exact scores are D(q) = ‖weights ⊙ (x − table[q])‖². Their error is a share of them."""

    def __init__(self, values: Node, row: Row, answer: Answer, norm: float) -> None:
        self.row, self.known, self.arithmetic = row, answer.known, answer.known.arithmetic
        fold = fold_of(values, self.known)
        is_square = fold.power == 2 and "Max" not in fold.joins and row.is_features(fold.point)
        if not (is_square and self._takes_every_axis(fold) and (fold.weights == row.weights).all()):
            raise unlike(values, "the squared distance to each vertex")
        self.identities = self.table = self.points = fold.table
        # For a step δ in z, p's lead over q changes by Σ slope·(table[p] − table[q])·δ.
        self.slopes = 2 * row.weights
        sizes, varied = contested(self.points, answer.classes), np.ptp(self.table, axis=0) > 0
        self.moves = Moves(row, norm, sizes, varied, self.arithmetic)
        lengths = np.linalg.norm((self.table - row.centre) * row.weights, axis=1)
        self.across = row.reach + 2 * float(lengths.max())
        self.most = 2 * self.across**2 + 1
        largest = np.abs(self.table).max()
        if not (self.across < MOST_COORDINATE and largest < self.arithmetic.largest / 4):
            raise unlike(values, "sure to be finite")

    def leads(
        self, rival: Term, own: Term, square: float, rest: np.ndarray, cases: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """As for `Planes`. Beyond the ball, the input's rounding takes 3u·(D(p) + D(q)) at most."""
        row, arithmetic = self.row, self.arithmetic
        gamma, taken = arithmetic.gamma(row.d + 4), 3 * arithmetic.input_u
        share = (1 - taken) / (rival.high * (1 + gamma)) / own_error(0)
        lost = 2 * math.sqrt(row.d) * row.flushed * self.across + 3 * row.d * arithmetic.eta
        if share * own.low * (1 - gamma) < (1 + taken) * own_error(0):
            return np.full((1, 1), -np.inf), share
        return share * (rest - lost * (rival.high + own.high)), share

    def span(self, node: Node) -> tuple[float, float, float]:
        """(f, lost, most): as computed, it is from f half-spans less `lost`, up to `most`."""
        rooted, d = node.op == "Sqrt", self.row.d
        fold = fold_of(node.inputs[0] if rooted else node, self.known)
        of_p = self.known.table(fold.point)
        same = np.array_equal(of_p, self.table) and np.array_equal(fold.table, self.table)
        if not (same and self._takes_every_axis(fold) and rooted == (fold.power == 2)):
            raise unlike(node, "the span between the chosen vertex and each other")
        power = math.inf if "Max" in fold.joins else fold.power
        share = 1 - self.arithmetic.gamma(d + 5)
        factor = share * self.moves.within(fold.weights / self.row.weights, power)
        flushed = 4 * self.arithmetic.eta * max(1.0, fold.weights.max())
        lost = d * flushed + rooted * math.sqrt(3 * d * self.arithmetic.eta)
        most = 2 * (np.ptp(self.table, axis=0) @ fold.weights) + 1
        require(most < MOST_COORDINATE, node, "sure to be finite")
        return factor, lost, float(most)

    def _takes_every_axis(self, fold: Fold) -> bool:
        return np.array_equal(fold.axes, np.arange(self.row.d))
