"""How far a line net's scores can be from exact, and the slack that its tests need for that."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from smnn_compile.geometry.ruler import MOST_BANDS, ruler
from smnn_compile.geometry.space import Space
from smnn_compile.ir.ops import ClearsBound, LeadMargin
from smnn_compile.nets.lines.lipschitz import OWN_ERROR, spectral_norms
from smnn_compile.nets.lines.net import LineNet, beyond
from smnn_compile.nets.lines.rectified import affine_part, rectified
from smnn_compile.nets.lines.shortcut import shortcut
from smnn_compile.nets.lines.stack import Stack
from smnn_compile.rounding.floats import underflow

MOST_COORDINATE = 2**20  # of any row, or of the stand-in for a bad one
# The prover finds K again from the file's merged weights, by a search that ends this near it.
PROVABLE = 1 + 2.0**-14
_ERRORS: WeakKeyDictionary[LineNet, np.ndarray] = WeakKeyDictionary()


class Slack(NamedTuple):
    """Piece i must lead piece j by thresholds[i, j] + slope·√(‖z‖² + underflow)."""

    thresholds: np.ndarray
    slope: float
    underflow: float


def band_slack(op: ClearsBound) -> Slack:
    net = op.scores.net
    error, drift = guess_error(net) if op.untied else (evidence_error(net), 0.0)
    return _slack(net.space, (op.K * PROVABLE + drift) * op.width / 2 + op.lead, error)


def margin_slack(op: LeadMargin) -> tuple[Slack, np.ndarray]:
    """What rounding may take from a lead, and how many of a ruler's bands the rest is worth."""
    net = op.scores.net
    error, drift = guess_error(net)
    rates = 1 / np.maximum((op.K + drift) * ruler(net.space).widest / 2, 1 / MOST_BANDS)
    return _slack(net.space, np.zeros_like(op.K), error), rates


def _slack(space: Space, leads: np.ndarray, error: np.ndarray) -> Slack:
    fixed, slope = error
    thresholds = (leads + fixed + fixed[:, None]) * (1 + space.errors.threshold)
    return Slack(thresholds, 2 * float(slope.max()) * (1 + space.errors.length), space.underflow)


def evidence_error(net: LineNet) -> np.ndarray:
    """[2, k·pieces]: the constant and the slope of a bound that is affine in ‖z‖₂."""
    if net not in _ERRORS:  # it takes many SVDs
        _ERRORS[net] = _through_the_layers(net)
    return _ERRORS[net]


def _through_the_layers(net: LineNet) -> np.ndarray:
    """Each layer carries two bounds on Euclidean lengths over all its units: `size` for its
    values, as computed, and `error` for their distance from the exact ones.
    """
    space, lines = net.space, net.lines
    lost = np.array([1.0, 0.0]) * underflow(space.dtype)

    # Placing z rounds twice, and the band's width leaves one rounding of the input.
    flushed = np.sqrt(space.d) * lost * (1 + space.weights.max())
    z_error = np.array([0, space.errors.placed_input]) + flushed
    on_lines = np.sqrt(net.order + 1) * np.array([z_error + np.array([0, 1]), z_error])
    values = _line_values(space, lines, *on_lines)

    # The last sum: a product for each tile of nets, then any order of adding the tiles. The
    # band's test adds a few roundings more.
    layers = [(lines, net.width), *((stack, stack.folded) for stack, _ in net.heads)]
    depth = max(stack.tiles(net.tile)[0].stop * units for stack, units in layers)
    last = space.errors.tiled_sum(depth, sum(len(stack.tiles(net.tile)) for stack, _ in layers))
    linear, sizes = shortcut(net), shortcut(net, sizes=True)
    merging = 4 * (depth + len(lines.inner)) * float(np.finfo(float).eps)
    total = np.outer(values[1] + last * values[0], _row_lengths(linear.weights))
    total += np.outer(
        values[0], merging * _row_lengths(sizes.weights) + _flushed(space, linear.weights)
    )
    total[0] += (
        last * np.abs(linear.bias) + merging * sizes.bias + lost[0] * 4 * depth * len(lines.inner)
    )
    for stack, reads in net.heads:
        half, readers = stack.folded, reads.size / len(lines.inner)
        inner, bias = stack.inner[:, :half], stack.bias[:, :half]
        size, error = _layer(space, inner, bias, *np.sqrt(readers) * values)
        outer = stack.outer[:, :, :half]
        total += (
            np.outer(error + last * size, _row_lengths(outer))
            + _flushed(space, outer) * size[:, None]
        )
    # The last sum's own rounding is in the total, and is this share of its terms' sizes.
    _require_no_overflow(space, total.max(axis=1) / last)
    return np.asarray(OWN_ERROR * total)


def guess_error(net: LineNet) -> tuple[np.ndarray, float]:
    """The same for a lead that must also last, as it rounds, at a second input t away: the bound
    for both inputs, and what it adds to K for each unit of t.
    """
    error = evidence_error(net)
    both = 2 * error
    # The guess comes from the softmax, which may round to a tie.
    both[0] += 2 * net.space.errors.softmax(net.k)
    both[0] += 2 * error[1].max() * net.space.longest_step
    return both, 2 * float(error[1].max())


def _layer(
    space: Space, weights: np.ndarray, bias: np.ndarray, size: np.ndarray, error: np.ndarray
) -> np.ndarray:
    """The size and the error of weights·x + bias, from those of x. It spares one rounding."""
    blocks, units, terms = weights.shape
    lost = np.array([1.0, 0.0]) * underflow(space.dtype)
    gain, offset = spectral_norms(weights).max(), np.array([np.linalg.norm(bias.astype(float)), 0])
    # ‖|W|‖₂ bounds the sums of the terms' sizes.
    sums = spectral_norms(np.abs(weights)).max() * size + offset
    _require_no_overflow(space, sums)
    rounding = space.errors.layer(terms) * sums
    rounding += (lost * 2 * (terms + 1) + size * lost[0] * terms) * np.sqrt(blocks * units)
    return np.array([gain * size + offset + rounding, gain * error + rounding])


def _require_no_overflow(space: Space, size: np.ndarray) -> None:
    """Even for a bad row. It also keeps the linear units above the floor of the Max."""
    if not size @ [1, MOST_COORDINATE * np.sqrt(space.d)] < np.finfo(space.dtype).max / 8:
        raise beyond(space.dtype)


def _line_values(space: Space, lines: Stack, size: np.ndarray, error: np.ndarray) -> np.ndarray:
    """Their size and error, whether the nets are computed as they are defined or rectified."""
    hidden = _layer(space, lines.inner, lines.bias, size, error)
    plain_size, plain_error = _layer(space, lines.outer, np.zeros(1), *hidden)
    # Both forms are the same function, so the inputs' error grows by the plain form's gain.
    gain = spectral_norms(lines.inner).max() * spectral_norms(lines.outer).max()
    rounding = _rectified_rounding(space, lines, size)
    return np.array([plain_size + rounding, np.maximum(plain_error, gain * error + rounding)])


def _rectified_rounding(space: Space, lines: Stack, size: np.ndarray) -> np.ndarray:
    """The rectified nets' error on exact inputs of this size."""

    def first_layer(weights: np.ndarray) -> np.ndarray:
        return _layer(space, weights[:, :, :-1], weights[:, :, -1], size, np.zeros(2))

    (inner, outer), half, units = rectified(lines), lines.folded, lines.inner.shape[1]
    _, folded = _layer(space, outer[:, :, :half], np.zeros(1), *first_layer(inner[:, :half]))
    # The affine part is found in float64. The spare rounding takes it to the file's type.
    slips = float(np.finfo(float).eps) * affine_part(lines, sizes=True) + 2 * underflow(space.dtype)
    merging, _ = first_layer(units * slips)
    affine_size, affine = first_layer(inner[:, half:])
    # It is one more term in the second layer's sums. The other terms are exact zeros.
    return np.asarray(folded + affine + merging + space.errors.layer(half - 1) * affine_size)


def _flushed(space: Space, weights: np.ndarray) -> float:
    """The most that flushing subnormal weights can take from one of those rows."""
    return float(underflow(space.dtype) * np.sqrt(weights[:, 0].size))


def _row_lengths(weights: np.ndarray) -> np.ndarray:
    """[blocks, pieces, n] → [pieces]: the length of all the weights that feed each piece."""
    return np.asarray(np.sqrt(np.square(weights, dtype=float).sum(axis=(0, 2))))
