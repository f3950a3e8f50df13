"""Nets whose weights are all alike attain the norms in the bound, so no term of it is spare."""

from dataclasses import replace

import numpy as np
import pytest

from smnn_compile.bounds.lines import (
    PROVABLE,
    _rectified_rounding,
    band_slack,
    evidence_error,
    margin_slack,
)
from smnn_compile.geometry.ruler import ruler
from smnn_compile.geometry.space import Space
from smnn_compile.kinds import explaining, to_ir
from smnn_compile.nets.lines.lipschitz import band_width, lipschitz
from smnn_compile.nets.lines.net import LineNet
from smnn_compile.nets.lines.rectified import affine_part
from smnn_compile.nets.lines.shortcut import shortcut
from smnn_compile.nets.lines.stack import Stack
from smnn_compile.verify.reference.lines import scores

P, UNITS, WIDTH = 2, 6, 2
HALF, READ = UNITS // 2, (P + 1) * WIDTH
FOLDED, LINEAR = np.repeat(np.eye(2), HALF, axis=1)
SUBNORMAL = 2.0**-127


def even_stack(nets, inputs, outputs, units, inner, bias, outer):
    return Stack(
        np.full((nets, UNITS, inputs), inner) * units[:, None],
        np.full((nets, UNITS, 1), bias) * units[:, None],
        np.full((nets, outputs, UNITS), outer) * units,
    )


def even_net(lines=LINEAR, heads=LINEAR, weights=(1, 0, 1, 1, 0, 1, 0), centre=0.0):
    """Only these units count. The weights are each stack's three arrays, and the offset."""
    X = centre + np.outer([-1, 1], np.ones(P * P))
    space = Space.around(X, "none", 1e-6, 2.0, "float32").covering_inputs(np.full(P * P, centre))
    return LineNet(
        space,
        np.arange(P * P),
        even_stack(P * P + P, P, WIDTH, lines, *weights[:3]),
        even_stack(P * P, READ, 2, heads, *weights[3:6]),
        None,
        np.full(2, float(weights[6])),
    )


def score_and_bound(net, z):
    Z = np.full((1, P * P), z)
    fixed, slope = evidence_error(net)[:, 0]
    return scores(net, Z)[0, 0], fixed + slope * np.linalg.norm(Z)


@pytest.mark.parametrize("source", ["row", "lines' biases", "heads' biases", "offset"])
@pytest.mark.parametrize("heads", [FOLDED, LINEAR], ids=["folded heads", "linear heads"])
@pytest.mark.parametrize("lines", [FOLDED, LINEAR], ids=["folded lines", "linear lines"])
def test_the_bound_is_the_sum_of_every_stages_rounding(lines, heads, source):
    row, line_bias, head_bias, offset = (
        float(source == name) for name in ("row", "lines' biases", "heads' biases", "offset")
    )
    net = even_net(lines, heads, (1, line_bias, 1, 1, head_bias, 1, offset))
    errors = net.space.errors
    in_lines = errors.layer(P) + errors.layer(UNITS)
    if lines is FOLDED:
        # A rectified net finds each value as twice itself, less itself.
        in_lines = 3 * errors.layer(P) + 2 * errors.layer(HALF) + errors.layer(HALF - 1)
    share = errors.tiled_sum(max((P * P + P) * WIDTH, P * P * HALF), 2)
    share += errors.layer(READ) * (heads is FOLDED and not offset)
    share += in_lines * (row + line_bias) + errors.placed_input * row
    score, bound = score_and_bound(net, row)
    assert 1 <= bound / (share * score) < 1.001


@pytest.mark.parametrize("heads", [FOLDED, LINEAR], ids=["folded heads", "linear heads"])
@pytest.mark.parametrize("flushed", ["row", 0, 1, 2, 3, 4, 5, 6])
def test_a_score_may_be_lost_whole_where_a_subnormal_is_flushed(flushed, heads):
    weights, z = np.array([1e4, 0, 1e4, 1e4, 0, 1e4, 0]), 100.0
    if flushed == "row":
        z = SUBNORMAL
    else:
        weights[flushed] = SUBNORMAL
        z *= flushed not in (1, 4, 6)
    if heads is LINEAR and flushed in (3, 4, 5):
        weights[5 if flushed < 5 else 3] = 1 / HALF  # it is their product that is stored
    score, bound = score_and_bound(even_net(LINEAR, heads, weights), z)
    assert 0 < score <= bound


@pytest.mark.parametrize("weights", [(0, SUBNORMAL, 1e4, 1e4, 0, 1, 0), (*[0] * 6, SUBNORMAL)])
def test_a_subnormal_bias_may_be_lost_where_no_weight_reads_the_row(weights):
    score, bound = score_and_bound(even_net(weights=weights), 0.0)
    assert 0 < score <= bound


def test_linear_units_that_cancel_may_lose_the_rest_as_they_are_merged():
    net, factors = even_net(), np.array([0, 0, 0, 1e18, 1, -1e18])
    cancelling = replace(net, points=replace(net.points, outer=net.points.outer * factors))
    assert not shortcut(cancelling).weights.any()
    assert score_and_bound(cancelling, 1.0)[1] >= score_and_bound(net, 1.0)[0] / HALF

    lines = replace(net.lines, outer=net.lines.outer * factors)
    assert not affine_part(lines).any()
    assert _rectified_rounding(net.space, lines, np.array([0.0, 1.0]))[1] >= np.sqrt(P * WIDTH)


def opposed(centre):
    """Class 1 scores what class 0 loses."""
    net = even_net(weights=(1, 1, 1, 1, 0, 1, 0), centre=centre)
    outer = net.points.outer * np.array([1, -1])[:, None]
    return replace(net, points=replace(net.points, outer=outer))


def errors_at(net, length):
    """Of the lead of one class on the other."""
    return evidence_error(net).sum(axis=1) @ [1, length]


def test_the_lipschitz_bound_is_attained():
    net, Z = opposed(0), np.outer([0, 0.5], np.ones(P * P))
    (before, after), K = scores(net, Z) @ [1, -1], lipschitz(net)[0, 1]
    assert 1 <= K / (after - before) < 1.001


@pytest.mark.parametrize("length", [0, 1.5])
@pytest.mark.parametrize("centre", [0, 1e4])
def test_a_lead_that_passes_the_band_lasts_for_half_a_move(centre, length):
    net = opposed(centre)
    op, space = to_ir(net).outputs["label"], net.space
    thresholds, slope, _ = band_slack(op)
    rounded = np.linalg.norm(float(np.spacing(np.float32(centre))) / 2 * space.weights)
    K = op.K[0, 1] * PROVABLE
    needed = K * (space.allowed[0] / 2 + rounded) + errors_at(net, length) + op.lead
    assert thresholds[0, 1] + slope * length >= needed * (1 + space.errors.roundings(4))


@pytest.mark.parametrize("length", [0, 1.5])
@pytest.mark.parametrize("centre", [0, 1e4])
@pytest.mark.parametrize("scale", [1e3, 1e-6])
def test_a_margin_allows_for_the_scores_at_both_inputs(scale, centre, length):
    net = explaining(opposed(centre))
    net = replace(net, points=net.points.scaled(scale))
    outputs, space = to_ir(net).outputs, net.space
    K = lipschitz(net)[0, 1]

    def needed(move):
        farther = length + move + space.longest_step
        tied = 2 * space.errors.softmax(2)
        return K * move + errors_at(net, length) + errors_at(net, farther) + tied

    (ties, slope, _), rates = margin_slack(outputs["margin"].margin)
    for move in (0, 1):
        bands = move / (ruler(space).widest / 2)
        assert ties[0, 1] + slope * length + bands / rates[0, 1] >= needed(move)
    thresholds, slope, _ = band_slack(outputs["label"])
    assert thresholds[0, 1] + slope * length >= needed(band_width(net) / 2)
