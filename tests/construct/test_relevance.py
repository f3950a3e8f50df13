"""The choice of columns."""

import numpy as np
import pytest

import smnn_compile
from smnn_compile.construct.problem import Examples, Problem
from smnn_compile.construct.training.relevance import useful_columns
from smnn_compile.contract.options import Options
from smnn_compile.geometry.moves import Moves
from smnn_compile.geometry.space import Space
from tests.support import moons


def chosen(X, y, weights=None, states=None, tolerance=0.01):
    states = np.arange(len(y)) if states is None else states
    weights = np.ones(len(y)) if weights is None else weights
    space = Space.of(X, Moves.within(np.full(X.shape[1], tolerance)), "float32")
    examples = Examples(X, y.astype(int), weights, states, states)
    used = useful_columns(Problem(space, examples, int(y.max()) + 1, Options()))
    return np.flatnonzero(used).tolist()


def noise(n, d, seed=0):
    return np.random.default_rng(seed).standard_normal((n, d))


@pytest.mark.parametrize(("n", "d", "few"), [(300, 12, 2), (1000, 50, 2), (1500, 20, 3)])
def test_it_finds_columns_that_only_interact(n, d, few):
    X = noise(n, d)
    assert chosen(X, (X[:, :few] > 0).sum(axis=1) % 2) == list(range(few))


def test_it_keeps_a_column_that_only_corrects_another():
    X = noise(600, 12)
    y = X[:, 0] > 0
    X[:, 0] = X[:, 1] + 0.05 * X[:, 0]
    assert {0, 1} <= set(chosen(X, y))


@pytest.mark.parametrize("rare", [3, 20])
def test_it_keeps_the_column_of_a_rare_class(rare):
    X = noise(3000, 15)
    y = 1 * (X[:, 0] * X[:, 1] > 0)
    y[:rare], X[:rare, 7] = 2, 5
    assert chosen(X, y) == [0, 1, 7]


def test_near_copies_do_not_vote_for_each_other():
    X, states = noise(300, 15), np.repeat(np.arange(300), 8)
    y = X[:, 0] * X[:, 1] > 0
    assert chosen(X[states] + 0.01 * noise(2400, 15, 1), y[states], states=states) == [0, 1]


def test_heavy_rows_decide():
    X = noise(2000, 12)
    heavy = np.arange(2000) < 600
    y = np.where(heavy, X[:, 0] * X[:, 1], X[:, 2] * X[:, 3]) > 0
    assert {0, 1} <= set(chosen(X, y, weights=np.where(heavy, 100.0, 1)))


def test_a_column_that_its_tolerance_swamps_does_not_displace_the_others():
    y = np.arange(600) % 2
    X = noise(600, 4) + y[:, None]
    X[:, 0] = y
    assert chosen(X, y, tolerance=np.array([2, 0.01, 0.01, 0.01])) == [0, 1, 2, 3]


@pytest.mark.parametrize(("n", "d"), [(40, 10), (300, 30), (100, 500)])
def test_without_evidence_every_column_stays(n, d):
    assert chosen(noise(n, d), np.arange(n) % 2) == list(range(d))


@pytest.mark.parametrize(
    ("options", "unused"),
    [({}, True), ({"net": "lines"}, True), ({"vertices": "all"}, False)],
)
def test_fitted_nets_leave_out_idle_numbers_and_words(options, unused):
    X, y = moons(300)
    words = np.random.default_rng(0).choice(list("abcd"), 300)
    table = {"a": noise(300, 1)[:, 0], "x": X[:, 0], "word": words, "y": X[:, 1]}
    model = smnn_compile.build(table, y, tolerance=0.01, effort=0.1, **options)
    assert model.unused == (("a", "word") if unused else ())
