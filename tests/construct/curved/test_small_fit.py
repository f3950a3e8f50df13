"""The fit of a small curved net, and the choice between it and straight lines."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import smnn_compile
from smnn_compile.construct.curved import prune
from smnn_compile.construct.curved.boxes import Boxes
from smnn_compile.construct.curved.knots import first_curves
from smnn_compile.construct.curved.loss import CONVEX_SHARE, Loss, answers
from smnn_compile.construct.curved.search import best_trial, finished
from smnn_compile.construct.problem import Examples, Problem
from smnn_compile.contract.options import Options
from smnn_compile.geometry.moves import Moves
from smnn_compile.geometry.space import Box, Space
from smnn_compile.nets.curved.net import CurvedNet


def long_tails(n, seed=0):
    """The boundary is straight in the logarithms."""
    logs = 2 * np.random.default_rng(seed).standard_normal((n, 3))
    return np.exp(logs), 1 * (logs.sum(axis=1) > 0)


@cache
def built(**options):
    return smnn_compile.build(*long_tails(500), tolerance=0.001, effort=0.5, **options)


def problem_of(X, y, tolerance, weights=None, groups=None):
    rows = np.arange(len(y))
    weights = np.ones(len(y)) if weights is None else weights
    examples = Examples(X, y, weights, rows if groups is None else groups, rows)
    space = Space.of(X, Moves.within(tolerance * np.ones(X.shape[1])), "float32")
    return Problem(space, examples, 2, Options.given(radius=1, effort=0.5))


def fitted(problem):
    return finished(problem, best_trial(problem))


def test_curves_win_on_long_tails_and_witness_keeps_straight_lines():
    X, y = long_tails(2000, seed=1)
    curved, straight = built(), built(complex="witness")
    assert curved.metadata["curves"] == len(curved.definition.net.curves.start)
    assert "curves" not in straight.metadata
    assert np.mean(curved.run(X).label == y) > max(0.93, np.mean(straight.run(X).label == y) + 0.03)


def test_the_fit_counts_the_answers_that_the_file_gives():
    X, _ = long_tails(2000, seed=1)
    assert np.mean(answers(built().definition.net, X) == built().run(X).label) > 0.99


def test_a_stated_number_of_vertices_is_kept():
    net = built(vertices=7).definition.net
    assert isinstance(net, CurvedNet)
    assert net.vertices == 7


def test_other_units_give_the_same_net():
    X, y = long_tails(300)
    units = np.array([1e-3, 7.0, 1e4])
    plain, other = (fitted(problem_of(X * u, y, 0.001 * u)).net for u in (1, units))
    assert np.allclose(plain.planes, other.planes, rtol=1e-3)
    assert np.allclose(plain.curves.start * units[plain.curves.feature], other.curves.start)


def test_groups_are_held_out_together():
    """Each row has nine copies, and the labels are noise."""
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(100), 10)
    X, y = rng.standard_normal((100, 30))[groups], rng.integers(2, size=100)[groups]
    rows, labels = best_trial(problem_of(X, y, 1e-4, groups=groups)).held_out
    assert np.mean(labels == y[rows]) < 0.65


def test_weights_move_the_boundary():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    X = rng.standard_normal((400, 1)) + 2 * y[:, None]
    light, heavy = (fitted(problem_of(X, y, 0.001, np.where(y, w, 1))).net for w in (0.1, 10))
    assert np.mean(answers(heavy, X) == 1) > np.mean(answers(light, X) == 1) + 0.2


def test_the_probabilities_are_as_sure_as_the_answers_are_right():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=6000)
    X = rng.standard_normal((6000, 2)) + y[:, None]
    net = fitted(problem_of(X[:2000], y[:2000], 0.001)).net
    leads = np.diff(net.curves(X[2000:]) @ net.planes.T + net.biases)[:, 0]
    assert np.mean(1 / (1 + np.exp(-np.abs(leads)))) == pytest.approx(
        np.mean((leads > 0) == y[2000:]), abs=0.04
    )


def test_ramps_in_line_become_one_and_an_idle_feature_keeps_no_weight():
    X = np.random.default_rng(0).random((500, 2))
    problem = problem_of(X, 1 * (X[:, 0] > 0.5), 0.001)
    curves = first_curves(problem.space, X)
    curves = replace(curves, height=curves.stop - curves.start)
    planes = np.array([[0, 0], [9, 1e-3]])
    net = CurvedNet(problem.space, 2, curves, planes, np.array([4.5, 0]), np.arange(2))
    fewer = prune.with_fewer_ramps(net, problem.examples)
    assert fewer.curves.feature.tolist() == [0, 1]
    assert not fewer.planes[:, 1].any()
    assert np.mean(answers(fewer, X) == answers(net, X)) > 0.99
    narrow = prune.without_idle_columns(fewer, X)
    assert narrow.space.used.tolist() == [True, False]
    assert (answers(narrow, narrow.space.encode(X)) == answers(fewer, X)).all()


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(1, 300), st.sampled_from([0, 1e-3, 0.4, 30]), st.sampled_from([0, -50, 1e5]))
def test_knots_are_in_order_within_the_range_and_off_the_rows(levels, tolerance, offset):
    X = offset + np.random.default_rng(levels).integers(levels, size=(200, 1)) ** 2.0
    box = Box(X.min(axis=0), X.max(axis=0) + (levels == 1))
    space = Space.of(X, Moves.within(np.array([tolerance])), "float32", box)
    curves = first_curves(space, X)
    knots = np.column_stack([curves.start, curves.stop]).astype(np.float32)
    assert (knots[:, 0] < knots[:, 1]).all()
    assert (np.diff(knots.ravel()) >= 0).all()
    assert space.in_box(knots.reshape(-1, 1)).all()
    assert not np.isin([X.min(), X.max()], knots).any()


def test_an_indicator_has_one_ramp_across_its_middle():
    X = np.repeat([[0.0], [1.0]], [197, 3], axis=0)
    curves = first_curves(Space.of(X, Moves.within(np.zeros(1)), "float32"), X)
    assert (curves.start.tolist(), curves.stop.tolist()) == ([0.25], [0.75])


def test_the_gradient_by_the_heights_is_the_transpose_of_the_boxes():
    X, y = long_tails(100)
    curves = first_curves(problem_of(X, y, 0.1).space, X)
    boxes = Boxes.on(curves, X, np.full(3, 0.1))
    values = np.random.default_rng(0).standard_normal((2, *X.shape))
    assert np.allclose(boxes.ends(curves.height), [curves(X - 0.1), curves(X + 0.1)], atol=1e-3)
    assert boxes.pulled_back(values) @ curves.height == pytest.approx(
        np.sum(boxes.ends(curves.height) * values), rel=1e-4
    )


def test_the_gradient_is_that_of_the_loss():
    rng = np.random.default_rng(0)
    own = np.array([0, 0, 1, 2, 2])[:, None] == rng.integers(3, size=20)
    ends = np.sort(0.3 * rng.standard_normal((2, 20, 4)), axis=0)
    at = [rng.standard_normal((5, 4)), rng.standard_normal(5), ends]

    def value(planes, biases, ends):
        scores = planes @ ends.mean(axis=0).T + biases[:, None]
        best = planes[np.where(own, scores, -np.inf).argmax(axis=0)]
        spans = (np.abs(best - planes[:, None]) * (ends[1] - ends[0]) / 4).sum(axis=2)
        ours, theirs = (
            (np.exp(2 * scores) * own).sum(0),
            (np.exp(2 * (scores + spans)) * ~own).sum(0),
        )
        right = 1 / (1 + np.sqrt(theirs / ours))
        return 1.7 * np.mean((1 - right**0.7) / 0.7 - CONVEX_SHARE * np.log(right))

    for i, gradient in enumerate(Loss(0.5, 0.7, 2.0).gradient(*at, own)):
        step = 1e-7 * rng.standard_normal(gradient.shape)
        moved = [part + step if j == i else part for j, part in enumerate(at)]
        assert value(*moved) - value(*at) == pytest.approx(np.sum(gradient * step), rel=1e-3)


def test_one_wild_value_is_beyond_the_curve():
    X, y = long_tails(100)
    X[0, 0] = 1e12
    assert first_curves(problem_of(X, y, 0.001).space, X).stop.max() < 1e4
