"""Holding out whole groups, and counting test rows."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import StratifiedGroupKFold, cross_validate

import smnn_compile
from smnn_compile import data
from smnn_compile.construct.training.logs import group_rows
from smnn_compile.estimator import RobustClassifier

QUICK = {"tolerance": 0.001, "vertices": 24, "effort": 0.1}


@pytest.fixture(scope="module")
def people():
    """Each person's rows lie together, and the class says nothing about a new person."""
    rng = np.random.default_rng(0)
    who = rng.permutation(np.arange(480) % 24)
    X = rng.normal(size=(24, 3))[who] + 0.01 * rng.normal(size=(480, 3))
    return pd.DataFrame(X, columns=list("abc")).assign(who=who, label=who % 2)


def share_right(tally):
    return tally["right"] / tally["rows"]


def test_held_out_people_show_what_random_rows_hide(people):
    flattered = smnn_compile.build(people, drop="who", **QUICK).report["held_out"]
    model = smnn_compile.build(people, group="who", **QUICK)
    held = model.report["held_out"]
    assert share_right(held) < 0.75 < 0.9 < share_right(flattered)
    assert (held["split"], held["group_by"]) == ("groups", "who")
    assert held["rows"] == 20 * len(held["groups"])
    assert model.features == ("a", "b", "c")
    assert model.evaluate(people, "label").rows == 480


def test_a_sweep_holds_out_a_whole_group_of_each_class(people):
    report = smnn_compile.sweep(people[people.who < 6], group="who", tolerance=0.001, effort=0.1)
    assert sorted(int(name) % 2 for name in report["groups"]) == [0, 1]
    assert report["held_out_rows"] == 40


def test_near_copies_never_span_two_groups():
    X = np.cumsum(np.random.default_rng(0).normal(size=(2000, 3)), axis=0)
    groups = data.Groups("who", tuple("abcdefgh"), np.arange(2000) // 251)
    found, states = group_rows(
        replace(data.as_dataset(X, np.arange(2000) // 1000), groups=groups), 5
    )
    assert np.array_equal(found, groups.of_row)
    assert len(set(zip(states, found, strict=True))) == len(set(states)) < 1000


def test_groups_are_routed_to_the_estimator(people):
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = RobustClassifier(**QUICK).set_fit_request(groups=True)
        X, y = people[list("abc")].assign(d=people.label * 9.0), people.label
        how = {
            "cv": StratifiedGroupKFold(2),
            "params": {"groups": people.who},
            "return_estimator": True,
        }
        fitted = cross_validate(estimator, X, y, **how)["estimator"]
    first, second = (set(e.model_.report["held_out"]["groups"]) for e in fitted)
    assert len(first) == len(second) == 12
    assert first.isdisjoint(second)


def test_test_rows_are_counted_and_decide_nothing(people):
    early, late = people[people.who < 18], people[people.who >= 18]
    plain = smnn_compile.build(early, group="who", **QUICK)
    for test in (late, (late, "label"), (late[list("cab")], late.label)):
        model = smnn_compile.build(early, group="who", test=test, **QUICK)
        assert model.content == plain.content
        assert model.report["test"] == plain.evaluate(late, "label").as_dict()


def test_the_firmware_page_example_of_window_features():
    page = (Path(__file__).parents[2] / "docs/firmware.md").read_text()
    names = {}
    exec(re.search(r"## Window features.*?```python\n(.*?)```", page, re.S)[1], names)
    features, model, windows = names["features"], names["model"], names["windows"]
    assert model.evaluate(features(windows), names["labels"]).accuracy > 0.9
    # Errors that push every sample outwards change the spread most.
    outwards = np.sign(windows - windows.mean(axis=1, keepdims=True))
    for error in (outwards, -outwards, 1):
        moved = features(windows + names["T"] * error)
        for name, values in features(windows).items():
            assert np.abs(moved[name] - values).max() <= model.tolerance[name] + 1e-12
