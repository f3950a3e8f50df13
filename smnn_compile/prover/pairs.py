"""A small net's band: each ordered pair of vertices has a shortfall v·z + b + σ‖z‖².

The pair (q, p) has −v. If p answers one row and q another, neither shortfall is above about 0. So
v·(z′ − z) is at least the sum of the two biases, less their errors, and no allowed move is so long.
"""

from dataclasses import replace

import numpy as np

from smnn_compile.prover.answer import Answer
from smnn_compile.prover.graph import ROWS, operands, require
from smnn_compile.prover.known import OWN_ETA, own_error
from smnn_compile.prover.moves import DUAL, rounding_box
from smnn_compile.prover.promise import Promise
from smnn_compile.prover.ramps import MOST_WEIGHT
from smnn_compile.prover.rows import Row


def straight_pairs(row: Row, answer: Answer, promise: Promise) -> tuple[float, np.ndarray] | None:
    """The multiple that is proved, and two rows across the narrowest band. None for other nets."""
    shortfalls, known, n, d = answer.shortfalls, answer.known, len(answer.classes), row.d
    if shortfalls is None or shortfalls.op != "Affine" or shortfalls.inputs[0].op != "Concat":
        return None
    *lifted, square = shortfalls.inputs[0].inputs
    if square is not row.square:
        return None
    terms, matrix = operands(shortfalls, "Affine", 2, "a product with the pairs' weights")
    # An optimizer may merge this Concat with the one that appends the 1.
    merged = replace(terms, inputs=tuple(lifted), shape=(ROWS, d + 1))
    is_lifted = row.is_lifted(lifted[0] if len(lifted) == 1 else merged, known)
    require(is_lifted and terms.shape == (ROWS, d + 2), terms, "z, a 1 and the square of z")
    require(len(answer.owners) == n * (n - 1), shortfalls, "one for each pair of vertices")
    p, q = np.nonzero(~np.eye(n, dtype=bool))
    weights, opposite = known.exact(matrix), np.lexsort((p, q))
    is_pairs = np.array_equal(answer.owners, p) and weights.shape == (d + 2, len(p))
    # Then no shortfall overflows, even for a row that is outside.
    require(is_pairs and np.abs(weights).max() < MOST_WEIGHT, matrix, "a weight for each pair")
    v, biases, slack = weights[:d].T, weights[d], weights[d + 1]
    rivals = answer.classes[p] != answer.classes[q]
    is_opposed = np.array_equal(v[rivals], -v[opposite][rivals]) and slack[rivals].min() > 0
    require(is_opposed, matrix, "opposite for the two orders of each pair of rivals")

    arithmetic, allowed = known.arithmetic, row.allowed * row.weights
    gamma, lengths = arithmetic.gamma(d + 4), np.linalg.norm(v, axis=1) + OWN_ETA**0.5 * d
    # An input is off by at most the box, and by u·|z| more.
    box = rounding_box(row, np.abs(row.centre), arithmetic) * (row.allowed > 0)
    growth = (gamma + arithmetic.input_u) * lengths
    # growth·‖z‖ − σ‖z‖² is greatest at the top of its parabola. growth² could underflow.
    errors = growth * (growth / (4 * slack * (1 - arithmetic.gamma(2 * d + 8))))
    errors += gamma * np.abs(biases) + np.abs(v) @ box + answer.most
    errors += d**0.5 * (
        2 * row.flushed * (lengths + slack * row.reach) + arithmetic.eta * row.reach
    )
    errors += 4 * (d + 2) * arithmetic.eta * (1 + slack)
    errors += arithmetic.eta * row.reach**2  # a subnormal σ may be read as 0
    sure = biases - errors * own_error(d) - (own_error(0) - 1) * np.abs(biases)
    widest = max(allowed.max(), OWN_ETA)
    spans = np.linalg.norm(v * (allowed / widest), DUAL[promise.norm], axis=1) + OWN_ETA**0.5 * d
    multiples = (sure + sure[opposite]) / (spans * widest * own_error(d) + 5e-324)
    c = np.where(rivals, np.nan_to_num(multiples, nan=0), np.inf).argmin()

    unit = v[c] / lengths[c]
    middle = unit * (biases[opposite][c] - biases[c]) / 2 / lengths[c]
    ends = middle + np.outer([-1, 1], unit) * row.reach / 8
    return max(0.0, float(np.nan_to_num(multiples[c], nan=0))), ends / row.weights + row.centre
