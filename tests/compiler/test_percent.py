"""Tolerances that grow with the reading, from the option to the proof."""

import numpy as np
import pytest

import smnn_compile
from smnn_compile import InputError
from smnn_compile.verify.claims import misstated

GAS = np.r_[np.linspace(400, 100, 20), np.linspace(700, 987, 20)]
ROWS = {"gas": GAS, "temp": np.tile([19.0, 21.0], 20)}
LABELS = ["low"] * 20 + ["high"] * 20
TOLERANCE = {"gas": "5+3%", "temp": 0.5}


@pytest.fixture(scope="module")
def model():
    return smnn_compile.build(ROWS, LABELS, tolerance=TOLERANCE, vertices=2)


@pytest.mark.parametrize(
    "options",
    [
        {"vertices": 2},
        {"vertices": "all", "dtype": "float64", "range": {"gas": (0, 1000.1)}},
        {"net": "lines", "epochs": 30, "range": {"gas": (0, 1000.1)}},
    ],
)
def test_no_two_readings_of_one_value_get_two_classes(options):
    model = smnn_compile.build(ROWS, LABELS, tolerance="gas=3%,temp=0.5", **options)
    assert model.report["proved"]
    gas = np.linspace(0, 1000, 2001)
    labels = model.predict(np.column_stack([gas, np.full(2001, 20)]))
    low, high = gas[labels == "low"][:, None], gas[labels == "high"]
    assert (np.abs(high - low) / (0.03 * (low + high))).min() > 1


def test_a_percent_implies_a_range_and_says_so(model):
    assert model.tolerance == TOLERANCE
    assert model.range == {"gas": (-1300, 1300)}
    assert model.metadata["implied_range"] == ["gas"]
    assert "A percent needs a range" in model.report["notes"][0]
    assert model.predict([[1300, 20], [1301, 20]]).tolist() == ["high", "unknown"]
    assert "gas ±(5+3%), temp ±0.5" in model.report["promise"]["sentence"]


def test_only_an_open_end_is_implied_beside_categories_and_gaps():
    rows = {"site": ["a", "b"] * 20, "gas": np.where(np.arange(40) == 3, np.nan, GAS)}
    model = smnn_compile.build(rows, LABELS, tolerance="2%", range="0:", vertices=4)
    assert model.range == {"gas": (0, 1300)}
    assert model.report["proved"]
    assert model.verify().holds
    found = smnn_compile.prove(model.content, tolerance="60%").counterexample
    assert found["words"]["site"] in (["a", "a"], ["b", "b"])


def test_a_range_that_leaves_a_percent_no_largest_value_is_refused():
    with pytest.raises(InputError, match="The range of 'gas' is beyond float32"):
        smnn_compile.build(ROWS, LABELS, tolerance="3%", range={"gas": (0, 1e300)})


def test_a_larger_percent_is_refuted_by_the_true_rule(model):
    assert smnn_compile.prove(model.content, tolerance="0.5,gas=3%")
    verdict = smnn_compile.prove(model.content, tolerance="0.5,gas=20%")
    assert not verdict
    (a, _), (b, _) = rows = verdict.counterexample["inputs"]
    assert abs(a - b) <= 0.2 * (a + b)
    assert set(model.predict(rows)) == {"low", "high"}


def test_a_percent_is_not_proved_without_ends():
    model = smnn_compile.build(ROWS, LABELS, tolerance=1, vertices=2)
    assert "needs a range" in smnn_compile.prove(model.content, tolerance="0.001%").reason


def test_verify_measures_its_pair_by_the_true_rule(model):
    pair = model.verify().closest_pair
    a, b = pair.inputs
    room = [10 + 0.03 * (abs(a[0]) + abs(b[0])), 1]
    assert pair.distance == pytest.approx(2 * (np.abs(a - b) / room).max())
    assert pair.distance > 2


@pytest.mark.parametrize("claim", ["5+4%", "6+3%", "3%", 44.0])
def test_another_percent_is_a_misstatement(model, claim):
    space = model.own_net().space
    assert not misstated(model.metadata, space, 2)
    forged = model.metadata | {"tolerance": TOLERANCE | {"gas": claim}}
    assert "misstates its tolerance" in misstated(forged, space, 2)[0]
