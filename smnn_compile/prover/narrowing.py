"""A second test's span, which counts only the moves that stay within the guard's ends.

Clip both real rows to the ends: they come no farther apart, and round as before. Their midpoint is
within the ends too. So in any column it is no farther from x than the end is.
"""

import math
from typing import NamedTuple

import numpy as np

from smnn_compile.prover.differences import Differences
from smnn_compile.prover.graph import ROWS, Node, operands, require, unlike
from smnn_compile.prover.known import Known, own_error
from smnn_compile.prover.planes import Planes
from smnn_compile.prover.rows import MOST_COORDINATE, Row


class Narrowed(NamedTuple):
    """Less `lost`, the span covers this share of each room, and this multiple of half the ball."""

    rivals: Node  # the indices q, or if those are fixed, their rows of the table S
    rooms: float
    factor: float
    lost: float


def narrowed(node: Node, scores: Planes | Differences, known: Known) -> Narrowed:
    """slopes·rooms + width·‖slopes ⊙ free‖∗. Each column comes twice: down, and then up.

    No part is negative or NaN, so an overflow only fails the test.
    """
    row, eta = scores.row, known.arithmetic.eta
    cramped, rest = operands(node, "Add", 2, "a narrowed span")
    rest, width = operands(rest, "Mul", 2, "the span of the free columns")
    slopes, weighted = dot(cramped)
    free, power = _free_columns(rest, slopes)
    rivals, gains = _slopes(slopes, scores, known)
    rooms, worths = operands(weighted, "Mul", 2, "the rooms, weighted")
    near, zero, free_shares = operands(free, "Where", 3, "the shares of the free columns")
    worth, shares = (known.exact(x, (ROWS, 2 * row.d)) for x in (worths, free_shares))
    most_room = (worth * _most_rooms(rooms, near, row, known)).max()
    widths = known.exact(width)
    positive = min(worth.min(), shares.min(), widths.min(), gains.min()) >= eta
    steepest = (np.tile(np.ptp(scores.table, axis=0), 2) * gains).max()
    finite = most_room < known.arithmetic.largest / 2 and steepest < MOST_COORDINATE
    if known.exact(zero).any() or not (positive and finite and shares.max() <= 1):
        raise unlike(node, "a narrowed span with positive, finite weights")

    flushed = 4 * eta * max(1.0, gains.max())
    lost = 2 * row.d * (flushed * most_room + 4 * eta * max(1.0, worth.max()) * steepest + 3 * eta)
    lost += widths.max() * (2 * row.d * flushed + (6 * row.d * eta) ** (1 / min(power, 2)))
    # The graph's slopes as shares of the exact ones, after all the span's roundings.
    gains = gains / np.tile(np.abs(scores.slopes), 2) * (1 - known.arithmetic.gamma(row.d + 9))
    weights = gains * (np.sqrt(shares) if power == 2 else shares)
    factor = 2 * widths.min() * scores.moves.within(weights.reshape(2, -1).min(axis=0), power)
    of_rooms = (gains * worth / np.tile(row.weights, 2)).min() / own_error(0)
    return Narrowed(rivals, float(of_rooms), float(factor), float(lost))


def dot(node: Node) -> tuple[Node, Node]:
    """[N, m], from [N, m, c] and [N, c]."""
    (product,) = operands(node, "Reshape", 1, "a sum for each rival")
    terms, column = operands(product, "Affine", 2, "a sum for each rival")
    (weights,) = operands(column, "Reshape", 1, "a weight for each column")
    aligned = node.shape == terms.shape[:2] == product.shape[:2]
    require(aligned and column.shape == (*weights.shape, 1), node, "a sum for each rival")
    return terms, weights


def _free_columns(rest: Node, slopes: Node) -> tuple[Node, float]:
    """Their shares, and the power of the norm."""
    if rest.op == "Sqrt":
        squares, free = dot(rest.inputs[0])
        if squares.op == "Mul" and squares.inputs == (slopes, slopes):
            return free, 2.0
    elif rest.op == "ReduceMax" and rest.axis == 2 and rest.shape == slopes.shape[:2]:
        terms, spread = operands(rest.inputs[0], "Mul", 2, "the weighted slopes")
        (free,) = operands(spread, "Reshape", 1, "a weight for each column")
        if terms is slopes and spread.shape == (ROWS, 1, *free.shape[1:]):
            return free, math.inf
    elif dot(rest)[0] is slopes:
        return dot(rest)[1], 1.0
    raise unlike(rest, "a norm of the slopes")


def _slopes(slopes: Node, scores: Planes | Differences, known: Known) -> tuple[Node, np.ndarray]:
    """relu(S[p] − S[q])·gains, where S is the scores' own table and then its negative."""
    gains = np.ones(slopes.shape[-1])
    if slopes.op == "Mul":
        slopes, factors = operands(slopes, "Mul", 2, "")
        gains = known.exact(factors, (ROWS, 1, len(gains)))[0]
    (difference,) = operands(slopes, "Relu", 1, "the slopes above 0")
    own, others = operands(difference, "Sub", 2, "the difference between two vertices")
    (of_p,) = operands(own, "Reshape", 1, "the chosen vertex")
    rising = scores.table * np.sign(scores.slopes)
    table = np.hstack([rising, -rising])
    if own.shape != (ROWS, 1, table.shape[1]) or not np.array_equal(known.table(of_p), table):
        raise unlike(own, "the chosen vertex")
    if others.has_rows:
        points, rivals = operands(others, "Gather", 2, "some rivals")
        if others.axis != 0 or not np.array_equal(known.exact(points), table):
            raise unlike(others, "some rivals")
        return rivals, gains
    return others, gains


def _most_rooms(rooms: Node, near: Node, row: Row, known: Known) -> np.ndarray:
    """The rooms are (x, −x) − ends where those are near, and else 0. This bounds them."""
    chosen, all_rooms, zero = operands(rooms, "Where", 3, "the rooms that are near")
    limit, compared = operands(near, "Greater", 2, "a test for little room")
    both_ways, stored = operands(all_rooms, "Sub", 2, "the distance to each end")
    x, negated = operands(both_ways, "Concat", 2, "the features, twice")
    is_twice = row.is_features(x) and negated.op == "Neg" and negated.inputs == (x,)
    if not (is_twice and chosen is near and compared is all_rooms) or known.exact(zero).any():
        raise unlike(rooms, "the rooms that are near")
    limits, ends = (known.exact(part, (ROWS, 2 * row.d)) for part in (limit, stored))
    largest = known.arithmetic.largest
    valid = (ends <= np.concatenate([row.low, -row.high])) | (limits <= -largest / 2)
    if not (valid.all() and np.abs(ends).max() < largest / 4):
        raise unlike(all_rooms, "the distance to ends that the guard enforces")
    return np.asarray(np.maximum(limits, 0))
