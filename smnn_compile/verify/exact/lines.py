"""Test in rational arithmetic that a row clears a line net's threshold.

It bounds the Lipschitz constants a second time, and shares no code with the first.
"""

import math
from fractions import Fraction

import numpy as np

from smnn_compile.nets.lines import plane
from smnn_compile.nets.lines.net import LineNet
from smnn_compile.nets.lines.stack import Stack
from smnn_compile.verify.exact.rational import Tested, exact, rounding_cell, scaled
from smnn_compile.verify.reference import lines as reference

# Raises what LAPACK and the sums here find in float64 to upper bounds.
UPWARDS = 1 + 1e-9
# Rows are taken nearest the threshold first, for as long as this many exact products last.
EXACT_PRODUCTS = 300_000

Values = tuple[np.ndarray, Fraction]


def prove(net: LineNet, X: np.ndarray, labels: np.ndarray, reaches: np.ndarray) -> Tested:
    """Test the worst of these rows: each label must last for any move as long as its reach."""
    space, moves = net.space, net.space.moves
    axes = moves.units * space.weights
    longest = np.linalg.norm(axes) if moves.norm == math.inf else axes.max()
    cells = rounding_cell(X, space.dtype) * (moves.units > 0) * space.weights
    distances = (longest * reaches + np.linalg.norm(cells, axis=1)) * UPWARDS
    scores, K = reference.scores(net, space.place(X)), _lipschitz(net)
    own = np.arange(len(K)) // net.pieces == labels[:, None]

    # Any one piece of the label's class that clears all its rivals is a proof.
    rivals, rows = np.where(own, -np.inf, scores), np.arange(len(X))
    candidates = labels * net.pieces + np.arange(net.pieces)[:, None]
    rooms = [scores[rows, p] - (rivals + K[p] * distances[:, None]).max(axis=1) for p in candidates]
    room, piece = np.max(rooms, axis=0), candidates[np.argmax(rooms, axis=0), rows]
    stacks = [net.lines, *net.stacks.values()]
    weights = sum(stack.inner.size + stack.outer.size for stack in stacks)
    worst = np.argsort(room)[: EXACT_PRODUCTS // weights + 1]
    for i, found in zip(worst, _scores(net, X[worst]), strict=True):
        if not (found[piece[i]] - found > exact(K[piece[i]] * distances[i]))[~own[i]].all():
            return Tested(len(worst), int(i))
    return Tested(len(worst), None)


def _lipschitz(net: LineNet) -> np.ndarray:
    """K(p, q), with the plane's fan-outs counted from its own tables."""
    gain = (_squared_norms(net.lines.inner) * _squared_norms(net.lines.outer)).max()
    lines_of_a_point = np.bincount(plane.points_on_lines(net.order).ravel()).max()
    readers = np.bincount(np.concatenate([reads.ravel() for _, reads in net.heads])).max()
    count = len(net.offset)
    squares = np.zeros((count, count))
    for stack, _ in net.heads:
        outer, gains = stack.outer.astype(float), _squared_norms(stack.inner)
        squares += [gains @ np.square(outer[:, [p]] - outer).sum(axis=2) for p in range(count)]
    return np.asarray(np.sqrt(gain * lines_of_a_point * readers * squares) * UPWARDS)


def _squared_norms(matrices: np.ndarray) -> np.ndarray:
    W = matrices.astype(float)
    return np.linalg.eigvalsh(W @ W.mT if W.shape[1] <= W.shape[2] else W.mT @ W)[:, -1]


def _scores(net: LineNet, X: np.ndarray) -> np.ndarray:
    """[N, k·pieces] Fractions."""
    rows, unit = scaled(np.vstack([X, net.space.centre]))
    weights, weight_unit = scaled(net.space.weights)
    features = np.vstack([((rows[:-1] - rows[-1]) * weights).T, np.zeros(len(X), object)])
    values, unit = _small_nets(net.lines, (features[net.features_on_lines], unit * weight_unit))
    total = exact(net.offset)[:, None]
    for stack, reads in net.heads:
        outputs, factor = _small_nets(stack, (values[reads].reshape(len(reads), -1, len(X)), unit))
        total = total + outputs.sum(axis=0) * factor
    return total.T


def _small_nets(stack: Stack, inputs: Values) -> Values:
    (inner, inner_unit), (bias, bias_unit), (outer, outer_unit) = map(scaled, stack.arrays)
    product_unit = inner_unit * inputs[1]
    unit = min(product_unit, bias_unit)
    hidden = inner @ inputs[0] * int(product_unit / unit) + bias * int(bias_unit / unit)
    hidden[:, : stack.folded] = np.abs(hidden[:, : stack.folded])
    return outer @ hidden, unit * outer_unit
