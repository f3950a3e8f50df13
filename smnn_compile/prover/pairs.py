"""A small net's band: each ordered pair of vertices has a shortfall v·z + b + σ‖z‖².

The pair (q, p) has −v. If p answers one row and q another, neither shortfall is above about 0. So
v·(z′ − z) is at least the sum of the two biases, less their errors, and no allowed move is so long.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from smnn_compile.prover.answer import Answer
from smnn_compile.prover.graph import ROWS, Node, operands, require
from smnn_compile.prover.known import OWN_ETA, PASSES, Known, own_error
from smnn_compile.prover.moves import DUAL, rounding_box
from smnn_compile.prover.promise import Promise
from smnn_compile.prover.ramps import MOST_WEIGHT
from smnn_compile.prover.rows import Row


class Shortfalls(NamedTuple):
    """Of the pairs (p, q) in order, for every p but q."""

    classes: np.ndarray  # [n]
    weights: np.ndarray  # [pairs, d + 2]: v, b and σ
    sizes: np.ndarray  # [pairs, d + 1]: of the terms that the file adds up to get v and b


def straight_pairs(row: Row, answer: Answer, promise: Promise) -> tuple[float, np.ndarray] | None:
    """The multiple that is proved, and two rows across the narrowest band. None for other nets."""
    if answer.totals is not None:
        return _weakest(_of_contest(answer.totals, row, answer, promise), row, answer, promise)
    product = answer.shortfalls
    if product is None or product.op != "Affine" or product.inputs[0].op != "Concat":
        return None
    if product.inputs[0].inputs[-1] is not row.square:
        return None
    return _weakest(_of_product(product, row, answer), row, answer, promise)


def _of_contest(totals: Node, row: Row, answer: Answer, promise: Promise) -> Shortfalls:
    """A shortfall is a vertex's total as p, less another's as a rival. See `answer._contest`."""
    known, n, d = answer.known, len(answer.classes) // 2, row.d
    terms, matrix, offsets = totals.inputs
    _require_terms(terms, terms.inputs[:-1], row, known)
    known.arithmetic.hold(4 * n * n * d)
    known.arithmetic.spend(PASSES * n * n * d)
    weights, table = known.exact(matrix)[:-1].T, known.exact(offsets.inputs[0])
    own = table[:, 1 : n + 1].argmin(axis=1)
    vertices, rows = np.unique(own, return_index=True)
    has_columns = len(weights) == 2 * n + 1 and (answer.classes[n + 1 :] == promise.unknown).all()
    has_rows = len(vertices) == n and np.array_equal(table, table[rows][own])
    require(has_columns and has_rows, totals, "a contest of each vertex, as p and as a rival")
    as_p, as_rival = weights[1 : n + 1], weights[n + 1 :]
    of_p, of_rival = table[rows, 1 : n + 1], table[rows, n + 1 :]

    # Inside the enclosure, only the table's own choice of p can have the least total.
    most = (np.abs(as_p).sum(axis=1).max() + 1) * 2 * (row.reach + 1) ** 2
    others = ~np.eye(n, dtype=bool)
    is_one = not of_p.diagonal().any() and (of_p[others] > 4 * most).all()
    require(is_one and not as_rival[:, -1].any(), totals, "a contest with one vertex as p")
    p, q = np.nonzero(others)
    shortfalls, sizes = as_p[p] - as_rival[q], np.abs(as_p[p]) + np.abs(as_rival[q])
    shortfalls[:, d] -= of_rival[p, q]
    sizes[:, d] += np.abs(of_rival[p, q])
    return Shortfalls(answer.classes[1 : n + 1], shortfalls, sizes[:, :-1])


def _of_product(product: Node, row: Row, answer: Answer) -> Shortfalls:
    """Files of 0.5.0 have a column for each pair."""
    n = len(answer.classes)
    terms, matrix = operands(product, "Affine", 2, "a product with the pairs' weights")
    _require_terms(terms, terms.inputs, row, answer.known)
    require(len(answer.owners) == n * (n - 1), product, "one for each pair of vertices")
    weights, p = answer.known.exact(matrix).T, np.nonzero(~np.eye(n, dtype=bool))[0]
    is_pairs = np.array_equal(answer.owners, p) and weights.shape == (len(p), row.d + 2)
    # Then no shortfall overflows, even for a row that is outside.
    require(is_pairs and np.abs(weights).max() < MOST_WEIGHT, matrix, "a weight for each pair")
    return Shortfalls(answer.classes, weights, np.abs(weights[:, :-1]))


def _require_terms(terms: Node, parts: Sequence[Node], row: Row, known: Known) -> None:
    *lifted, square = parts
    # An optimizer may merge this Concat with the one that appends the 1.
    merged = replace(terms, inputs=tuple(lifted), shape=(ROWS, row.d + 1))
    is_lifted = row.is_lifted(lifted[0] if len(lifted) == 1 else merged, known)
    fits = terms.axis == 1 and sum(part.size for part in parts) == row.d + 2
    require(is_lifted and fits and square is row.square, terms, "z, a 1 and the square of z")


def _weakest(
    pairs: Shortfalls, row: Row, answer: Answer, promise: Promise
) -> tuple[float, np.ndarray]:
    d, arithmetic = row.d, answer.known.arithmetic
    p, q = np.nonzero(~np.eye(len(pairs.classes), dtype=bool))
    rivals, opposite = pairs.classes[p] != pairs.classes[q], np.lexsort((p, q))
    v, biases, slack = pairs.weights[:, :d], pairs.weights[:, d], pairs.weights[:, d + 1]
    is_opposed = np.array_equal(v[rivals], -v[opposite][rivals]) and slack[rivals].min() > 0
    require(is_opposed, row.z, "in a test that is opposite for the two orders of two rivals")

    gamma, allowed = arithmetic.gamma(d + 5), row.allowed * row.weights
    lengths = np.linalg.norm(pairs.sizes[:, :d], axis=1) + OWN_ETA**0.5 * d
    # An input is off by at most the box, and by u·|z| more.
    box = rounding_box(row, np.abs(row.centre), arithmetic) * (row.allowed > 0)
    growth = (gamma + arithmetic.input_u) * lengths
    # growth·‖z‖ − σ‖z‖² is greatest at the top of its parabola. growth² could underflow.
    errors = growth * (growth / (4 * slack * (1 - arithmetic.gamma(2 * d + 9))))
    errors += gamma * pairs.sizes[:, d] + np.abs(v) @ box + answer.most
    errors += 2 * d**0.5 * row.flushed * (lengths + slack * row.reach)
    errors += 2 * d**0.5 * arithmetic.eta * row.reach
    errors += 8 * (d + 4) * arithmetic.eta * (1 + slack)
    errors += arithmetic.eta * row.reach**2  # a subnormal σ may be read as 0
    sure = biases - errors * own_error(d) - (own_error(0) - 1) * np.abs(biases)
    widest = max(allowed.max(), OWN_ETA)
    spans = np.linalg.norm(v * (allowed / widest), DUAL[promise.norm], axis=1) + OWN_ETA**0.5 * d
    multiples = (sure + sure[opposite]) / (spans * widest * own_error(d + 1) + 5e-324)
    c = np.where(rivals, np.nan_to_num(multiples, nan=0), np.inf).argmin()

    length = np.linalg.norm(v[c]) + OWN_ETA**0.5
    middle = (biases[opposite][c] - biases[c]) / 2 / length
    ends = np.outer(middle + np.array([-1, 1]) * row.reach / 8, v[c] / length)
    return max(0.0, float(np.nan_to_num(multiples[c], nan=0))), ends / row.weights + row.centre
