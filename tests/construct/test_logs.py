import numpy as np
import pytest

import smnn_compile
from smnn_compile import data
from smnn_compile.cli import reports
from smnn_compile.construct.training.logs import group_rows
from smnn_compile.construct.training.rows import Batches, folds_by_class


def states(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    return X, 1 * (X[:, 0] + X[:, 1] + rng.normal(size=n) > 0)


def recorded(X, y, noise=0.02):
    X = X.repeat(25, axis=0)
    return X + np.random.default_rng(1).normal(0, noise, X.shape), y.repeat(25)


@pytest.mark.parametrize("noise", [0, 0.02])
def test_the_copies_of_a_state_are_held_out_together(noise):
    X, y = recorded(*states(100), noise)
    groups, found = group_rows(data.as_dataset(X, y), 5)
    fold = folds_by_class(y, groups, 5, np.random.default_rng(0))
    assert len(set(found)) == pytest.approx(100, abs=5)
    assert not np.ptp(fold.reshape(-1, 25), axis=1).any()
    assert set(fold[y == 0]) == set(fold[y == 1]) == set(range(5))


def test_a_class_with_one_group_is_never_held_out():
    y, groups = np.array([0, 0, 0, 0, 1, 1]), np.array([0, 1, 2, 3, 3, 3])
    fold = folds_by_class(y, groups, 5, np.random.default_rng(0))
    assert (fold < 0).tolist() == [False] * 3 + [True] * 3


@pytest.mark.parametrize("keys", [[4], [0], [0, 4], [1, 0], [2, 1, 0]], ids=str)
@pytest.mark.parametrize("shared", [0, 5])
@pytest.mark.parametrize("decimals", [0, 6])
def test_a_sorted_table_is_no_log(keys, shared, decimals):
    X, y = states(2000)
    X = (X + shared * X[:, :1]).round(decimals)
    order = np.lexsort(np.column_stack([X, y])[:, keys].T)
    groups, _ = group_rows(data.as_dataset(X[order], y[order]), 5)
    assert len(set(groups)) == len(y)


def test_jitter_follows_other_states():
    X, y = recorded(*states(100), noise=0)
    batches = Batches(X, y, np.random.default_rng(0), states=np.arange(2500) // 25)
    assert min(len(set(row // 25)) for row in batches.neighbours) > 8


@pytest.mark.parametrize(
    "options", [{}, {"net": "lines"}, {"vertices": "all", "complex": "witness"}], ids=str
)
def test_a_log_is_reported_and_fitted_like_its_states(options):
    few, fresh = states(800), states(4000, seed=2)
    options = {"radius": 0.02, "effort": 0.3, **options}
    model, plain = (smnn_compile.build(*rows, **options) for rows in (recorded(*few), few))
    held, accuracy = model.report["held_out"], model.evaluate(*fresh).accuracy
    assert (held["split"], plain.report["held_out"]["split"]) == ("consecutive", "random")
    # One fold has only 160 states.
    assert held["right"] / held["rows"] == pytest.approx(
        accuracy, abs=0.05 if held["rows"] > 5000 else 0.1
    )
    assert accuracy > plain.evaluate(*fresh).accuracy - 0.03


def test_a_sweep_names_the_stretches_that_it_held_out():
    X, y = recorded(*states(60))
    report = smnn_compile.sweep(X, y, vertices=2)
    count = 0
    for stretch in report["stretches"]:
        first, last = (int(stretch[end].split()[-1]) for end in ("first", "last"))
        count += np.sum(y[first - 1 : last] == int(stretch["class"]))
    assert count == report["held_out_rows"]
    assert report["stretches"][0]["first"] in "\n".join(reports.swept(report))
