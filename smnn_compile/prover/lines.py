"""The line net's test: the chosen piece leads each rival by a threshold and a multiple of ‖z‖.

If two rows were answered by pieces i and j, then score i − score j would change between them by
both thresholds, less the errors. A Lipschitz bound shows that no allowed move is long enough.

Here z is as the graph computes it. A size or an error is a pair (a, b), for a + b·‖z‖, and bounds
a Euclidean length over all of a layer's units.
"""

import math

import numpy as np

from smnn_compile.prover.answer import Answer
from smnn_compile.prover.gains import bounding_form, lengths, spectral_norms
from smnn_compile.prover.graph import ROWS, Node, operands, require, unlike
from smnn_compile.prover.known import own_error
from smnn_compile.prover.layers import Layer, net_of, used
from smnn_compile.prover.moves import Moves
from smnn_compile.prover.promise import Promise
from smnn_compile.prover.rows import Row

# Covers the prover's own sums and products of positive numbers, which are fewer than 2²⁸ deep.
OWN_ERROR = own_error(2**28)
EIGEN_PASSES = 0.3  # for each of the n³ steps of an eigendecomposition
SEARCH_PASSES = 5  # the same, for all the eigenvalues that the search for λ takes
_ONE = np.array([1.0, 0.0])


def is_lead(test: Node) -> bool:
    return test.op == "Greater" and test.inputs[0].op == "GatherElements"


class Lead:
    def __init__(self, test: Node, row: Row, answer: Answer, promise: Promise) -> None:
        self.row, self.known, self.arithmetic = row, answer.known, answer.known.arithmetic
        self.reach = row.reach * (1 + self.arithmetic.gamma(4)) + row.flushed * row.d
        self.arithmetic.hold(4 * self.known.count**2)
        own, needed = operands(test, "Greater", 2, "")
        self.scores, piece = operands(own, "GatherElements", 2, "")
        require(self.known.is_case(piece) and own.axis == 1, own, "the chosen piece's score")
        parts = operands(needed, "Add", 2, "the highest rival and a slack")
        highest, slack = sorted(parts, key=lambda x: x.op != "ReduceMax")
        self.thresholds, self.slope = self._thresholds(highest), self._slope(slack)
        self.net = net_of(self.scores, row, self.known)
        self.moves = Moves(row, promise.norm, np.abs(row.centre), row.allowed > 0, self.arithmetic)
        classes, answers = answer.classes, answer.classes != promise.unknown
        self.rivals = (classes[:, None] != classes) & answers & answers[:, None]

    def multiple(self) -> float:
        """The multiple of the promise that every two pieces keep."""
        row, moves, arithmetic = self.row, self.moves, self.arithmetic
        if not self.rivals.any():
            return math.inf
        gain, size, error = self._values()
        fixed, growth = (part + part[:, None] for part in self._errors(size, error).T * OWN_ERROR)
        leads = self.thresholds - arithmetic.gamma(4) * np.abs(self.thresholds)
        room = leads + leads.T - 2 * fixed
        K = gain * self._output_gains(room) * OWN_ERROR

        # Placing z rounds twice. The input's own rounding, beyond the box, counts twice too.
        growth = (growth + K * arithmetic.gamma(4)) * OWN_ERROR
        room -= 2 * np.maximum(growth - self.slope, 0) * self.reach * OWN_ERROR
        rounding = (lengths(moves.box) + 4 * row.flushed * row.d) * OWN_ERROR
        longest = lengths(moves.allowed) if moves.norm == math.inf else moves.allowed.max()
        spare = float((room / K)[self.rivals].min() - rounding)
        return float(spare / (longest * OWN_ERROR)) if spare > 0 else 0.0

    def _thresholds(self, highest: Node) -> np.ndarray:
        (sums,) = operands(highest, "ReduceMax", 1, "the highest rival")
        parts = operands(sums, "Add", 2, "the scores and their thresholds")
        scores, of_piece = sorted(parts, key=lambda x: x is not self.scores)
        aligned = {scores.shape, of_piece.shape} == {(ROWS, self.known.count)}
        if scores is not self.scores or not aligned or highest.shape != (ROWS, 1):
            raise unlike(sums, "the scores and their thresholds")
        table = self.known.table(of_piece)
        require(np.abs(table).max() <= self.arithmetic.largest / 2, sums, "sure to be finite")
        return table

    def _slope(self, slack: Node) -> float:
        """The slack is c·√(‖z‖² + a little), so it counts as at least this multiple of ‖z‖."""
        known, arithmetic, d = self.known, self.arithmetic, self.row.d
        root, factor = operands(slack, "Mul", 2, "a multiple of the row's length")
        (square,) = operands(root, "Sqrt", 1, "the row's length")
        products, ones, little = operands(square, "Affine", 3, "the row's squared length")
        own_products, own_ones = self.row.square.inputs
        same = products is own_products and np.array_equal(known.exact(ones), known.exact(own_ones))
        if not same or known.exact(little).item() < 8 * (d + 1) * arithmetic.eta:
            raise unlike(square, "at least the row's squared length")
        c = known.exact(factor).item()
        most = c * (self.reach + math.sqrt(known.exact(little).item()))
        require(0 <= most < arithmetic.largest / 8, slack, "sure to be finite, and 0 or more")
        return float(c * (1 - arithmetic.gamma(d + 10)) - arithmetic.eta)

    def _values(self) -> tuple[float, np.ndarray, np.ndarray]:
        """The Lipschitz bound, size and error of the lines' values."""
        lines, floors, mixing = self.net.lines, self.net.floors, self.net.mixing
        is_one = (lines.reads == self.row.d)[:, None]
        W, biases = lines.weights * ~is_one, lines.weights * is_one
        inputs = lines._replace(weights=W)
        size = np.array([0, _together(inputs, np.ones(len(W)))])
        terms = np.count_nonzero(lines.weights, axis=2).max()
        mixed = np.count_nonzero(mixing, axis=2).max()
        folded, error = floors == 0, np.zeros(2)
        for units in (folded, ~folded):
            weights, outer = W * units[:, :, None], mixing * units[:, None]
            offset = lengths(np.abs(biases).sum(axis=2) * units, None)
            hidden, slip = self._rounded(weights, offset, terms, size)
            error += spectral_norms(outer).max() * slip + self._rounded(outer, 0, mixed, hidden)[1]
        # The last round was for the linear units.
        if (floors[~folded] > -2 * hidden @ [1, self.reach]).any():
            raise unlike(self.scores, "made of units that are each rectified or linear")

        self._spend(len(W), W.shape[2], mixing.shape[1])
        self.arithmetic.spend(len(W) * SEARCH_PASSES * mixing.shape[1] ** 3)
        # relu(h) = h/2 + |h|/2
        halved, inner = mixing * np.where(folded, 0.5, 1)[:, None], W * folded[:, :, None]
        Q, residuals = bounding_form(
            inner.swapaxes(1, 2) @ inner,
            halved @ W,
            halved * folded[:, None],
            W.shape[1],
            lambda Q: np.linalg.eigvalsh(Q)[:, -1],
        )
        merging = (own_error(W.shape[1]) - 1) * lengths(mixing, (1, 2)) * lengths(W, (1, 2))
        gain = _together(inputs, np.sqrt(spectral_norms(Q)) + lengths(residuals) + merging)
        at_zero = mixing @ np.maximum(biases.sum(axis=2), floors)[:, :, None]
        return gain, np.array([lengths(at_zero, None), gain]) + 2 * error, error

    def _errors(self, size: np.ndarray, error: np.ndarray) -> np.ndarray:
        """[pieces, 2]: each score's error through the test, from the values' size and error."""
        net, eta = self.net, self.arithmetic.eta
        parts = [(net.shortcut, size, error)]
        for head, outer in zip(net.heads, net.outers, strict=True):
            copies = _together(head, np.ones(len(head.reads)))
            terms = head.reads.shape[1] + 1
            hidden, slip = self._rounded(
                head.weights, lengths(head.bias, None), terms, copies * size
            )
            gain = _together(head, spectral_norms(head.weights))
            parts.append((outer, hidden, gain * error + slip))
        sizes, errors = np.outer(np.abs(net.offset), _ONE), 16 * eta * _ONE
        for outer, size, error in parts:
            sizes = sizes + np.outer(lengths(outer), size)
            lost = eta * outer.shape[1] * (size + 4 * _ONE)
            errors = errors + np.outer(lengths(outer), error) + lost
        self._require_finite(sizes)
        # The test adds to each score twice.
        return np.asarray(errors + self.arithmetic.gamma(net.depth + 2) * sizes)

    def _rounded(
        self, weights: np.ndarray, bias: np.ndarray | float, terms: int, size: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The size of a layer's results, and what it adds to their error. `bias` is a length."""
        self.arithmetic.spend(weights.size * min(weights.shape[1:]))
        offset = bias * _ONE
        sums = spectral_norms(np.abs(weights)).max() * size + offset
        self._require_finite(sums)
        lost = self.arithmetic.eta * math.sqrt(weights.size) * (size + 3 * terms * _ONE)
        error = self.arithmetic.gamma(terms) * sums + lost
        return spectral_norms(weights).max() * size + offset + error, error

    def _require_finite(self, sizes: np.ndarray) -> None:
        """Only a row inside the enclosure matters, as no op mixes rows."""
        if not (sizes @ [1, self.reach] < self.arithmetic.largest / 8).all():
            raise unlike(self.scores, "sure to be finite")

    def _output_gains(self, room: np.ndarray) -> np.ndarray:
        """For each two pieces, a Lipschitz bound of their difference in the lines' values."""
        heads, L, outer = self.net.heads, self.net.shortcut, np.hstack(self.net.outers)
        reads, W = heads[0].reads, heads[0].weights
        pieces, n = L.shape
        if len(heads) == 1 and np.array_equal(np.sort(reads, axis=None), np.arange(n)):
            # No two nets share a value, so WᵀW falls apart into blocks.
            self._spend(len(W), W.shape[2], pieces)
            squares, L = W.swapaxes(1, 2) @ W, L[:, reads].swapaxes(0, 1)
        else:
            self._spend(1, n, pieces)
            squares, L = np.zeros((1, n, n)), L[None]
            for head in heads:
                self.arithmetic.spend(len(head.reads) * (100 * head.reads.shape[1] ** 2 + 1e5))
                for columns, block in zip(head.reads, head.weights, strict=True):
                    columns, block = used(head.source, columns, block)
                    squares[0][np.ix_(columns, columns)] += block.T @ block
        outer = outer.reshape(pieces, len(L), -1).swapaxes(0, 1)
        terms = sum(head.bias.size for head in heads) + max(head.reads.size for head in heads)
        shares = np.where(self.rivals & (room > 0), 1 / room**2, 0)
        Q, residuals = bounding_form(squares, L, outer, terms, lambda Q: (_apart(Q) * shares).max())
        missed = lengths(residuals, 0)
        return np.asarray(np.sqrt(_apart(Q)) + missed + missed[:, None])

    def _spend(self, blocks: int, n: int, outputs: int) -> None:
        self.arithmetic.hold(4 * blocks * (n**2 + outputs**2))
        self.arithmetic.spend(blocks * (EIGEN_PASSES * n**3 + 5 * n * outputs**2))


def _apart(Q: np.ndarray) -> np.ndarray:
    """The sum of the blocks' forms, at the difference of each two pieces."""
    total = Q.sum(axis=0)
    return np.asarray(total.diagonal() + total.diagonal()[:, None] - 2 * total)


def _together(layer: Layer, gains: np.ndarray) -> float:
    """The Lipschitz bound of all its blocks together, if each has this one in its own inputs."""
    squares = layer.weights.any(axis=1) * gains[:, None] ** 2
    return math.sqrt(np.bincount(layer.reads.ravel(), squares.ravel()).max())
