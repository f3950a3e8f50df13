"""Squared distances as one product: vertex q's value is z·A[q] + b[q]."""

import math

import numpy as np

from smnn_compile.prover.answer import Answer
from smnn_compile.prover.graph import Node, operands, unlike
from smnn_compile.prover.known import OWN_ETA, OWN_UNIT, PASSES, own_error
from smnn_compile.prover.moves import DUAL, Moves, contested
from smnn_compile.prover.rows import Row
from smnn_compile.prover.sums import Term


def distances(P: np.ndarray, Q: np.ndarray) -> np.ndarray:
    """At least the Euclidean distance from each row of P to each row of Q."""
    sizes, d = np.einsum("ij,ij->i", P, P)[:, None] + np.einsum("ij,ij->i", Q, Q), P.shape[1]
    return np.asarray(np.sqrt(sizes * own_error(2 * d) - 2 * P @ Q.T + 4 * d * OWN_ETA))


class Planes:
    """The exact scores are z·A[q] + b[q] + gauge[q].

    Any gauge is sound, as it is the same for both rows. This one undoes the lowering of each bias.
    """

    def __init__(self, values: Node, row: Row, answer: Answer, norm: float) -> None:
        known = answer.known
        lifted, matrix = operands(values, "Affine", 2, "a product with the planes")
        if not row.is_lifted(lifted, known) or len(matrix.shape) != 2:
            raise unlike(lifted, "the scaled features and a 1")
        self.row, self.arithmetic = row, known.arithmetic
        self.identities = known.exact(matrix).T
        self.table, self.biases = self.identities[:, :-1], self.identities[:, -1]
        # For a step δ in z, p's lead over q changes by Σ slope·(table[p] − table[q])·δ.
        self.slopes = np.full(row.d, -1.0)
        self.lengths = np.sqrt((self.table**2 + OWN_ETA).sum(axis=1)) * own_error(row.d)
        self.gauge = self.lengths**2 / 4 - self.biases
        self.most = float((self.lengths * (row.reach + 1) + np.abs(self.biases)).max()) * 2 + 1
        self.points = row.centre - self.table / 2 / row.weights
        sizes, varied = contested(self.points, answer.classes), np.ptp(self.table, axis=0) > 0
        self.moves = Moves(row, norm, sizes, varied, self.arithmetic)

    def leads(
        self, rival: Term, own: Term, square: float, rest: np.ndarray, cases: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """If rival − own > square·‖z‖² + rest as computed, p's exact lead exceeds the first result.

        Any further term of the test counts at the second result's share.
        """
        drift = max(abs(c - 1) for term in (rival, own) for c in (term.low, term.high))
        errors = self._errors(drift, square)
        of_q = (self.gauge - errors)[rival.elements]
        return rest + of_q - (self.gauge + errors)[cases, None], 1.0

    def _errors(self, drift: float, square: float) -> np.ndarray:
        """[n]: each value's error, less half of the slack square·‖z‖², at the worst ‖z‖."""
        arithmetic, row, lengths = self.arithmetic, self.row, self.lengths
        gamma = arithmetic.gamma(row.d + 3)
        share = gamma + drift * (1 + gamma)
        # The input's rounding beyond the ball, with |x − p|·weights ≤ |z| + |A[p]|/2 + blur.
        blur = 4 * OWN_UNIT * np.linalg.norm(row.centre * row.weights)
        growth = (share + arithmetic.input_u) * lengths
        fixed = share * np.abs(self.biases) + arithmetic.input_u * lengths * (lengths + 2 * blur)
        lost = math.sqrt(row.d) * (2 * row.flushed * lengths + arithmetic.eta * row.reach)
        lost += 3 * (row.d + 2) * arithmetic.eta
        worst = growth * row.reach
        if square > 0:
            worst = np.minimum(worst, (growth**2 + OWN_ETA) / (2 * square))
        return np.asarray((fixed + worst + lost) * own_error(0) + 8 * OWN_UNIT * np.abs(self.gauge))

    def half_spans(self, cases: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """At least ‖shape ⊙ (A[p] − A[q])‖∗/2: what half of the ball can take from a lead."""
        if cases[0] == 0:
            passes = self.row.d / 30 if self.moves.norm == 2 else self.row.d
            self.arithmetic.spend(len(self.table) * len(columns) * (PASSES + passes))
        shape, d, eta = self.moves.shape, self.row.d, OWN_ETA
        widest, power = max(float(shape.max()), eta), DUAL[self.moves.norm]
        weights, P, Q = shape / widest, self.table[cases], self.table[columns]
        if power == 2:
            spans = distances(P * weights, Q * weights)
        else:
            fold = np.add if power == 1 else np.maximum
            spans, step = np.full((len(P), len(Q)), d * eta), np.empty((len(P), len(Q)))
            for weight, p, q in zip(weights, P.T, np.ascontiguousarray(Q.T), strict=True):
                np.abs(np.subtract.outer(p, q, out=step), out=step)
                fold(spans, np.multiply(step, weight, out=step), out=spans)
        return np.asarray(spans * (widest / 2 * own_error(d)) + 5e-324)
