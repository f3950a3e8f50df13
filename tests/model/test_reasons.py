"""Why `evaluate` says that rows were unknown."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import smnn_compile
from smnn_compile.cli.reports import evaluated
from smnn_compile.data import Rows

TABLE = {"site": list("ab") * 10, "temp": [1.5, 0.5, 9.5, 10.5] * 5, "rh": [0.2, 0.4] * 10}
LABELS = ["cold", "cold", "hot", "hot"] * 5
X = np.array(
    [
        [0, 1, 0.2],
        [0, 5.5, 0.2],
        [0, 1e6, 0.2],
        [0, 1, 1.1],
        [1, 1, -0.1],
        [0, np.nan, 0.2],
        [0, np.inf, 0.2],
        [-1, 1, 0.2],
    ]
)
OF_CELLS = {
    "outside its range": {"rows": 2, "columns": {"rh": 2}},
    "a gap": {"rows": 1, "columns": {"temp": 1}},
    "an infinity": {"rows": 1, "columns": {"temp": 1}},
    "an unseen category": {"rows": 1, "columns": {"site": 1}},
}
ALL = OF_CELLS | {
    "outside the training data": {"rows": 1, "columns": {"temp": 1}},
    "near a boundary": {"rows": 1, "columns": {}},
}


@pytest.fixture(scope="module")
def model():
    options = {"tolerance": "temp=1,rh=0.1", "range": "rh=0:1", "vertices": "all"}
    return smnn_compile.build(TABLE, LABELS, **options)


def reasons(model):
    return model.evaluate(X, ["cold"] * len(X)).reasons


def test_each_reason_is_counted_with_its_column(model):
    assert next(iter(reasons(model))) == "outside its range"
    assert reasons(model) == ALL
    counts = model.evaluate_blocks([Rows(row[None], np.array(["cold"])) for row in X])
    assert counts.reasons == ALL
    assert "2 unknown: outside its range, in rh (2)" in evaluated(counts.as_dict())


def test_without_its_own_definition_it_says_only_what_the_metadata_tells(model, tmp_path):
    path, definition = tmp_path / "m.onnx", tmp_path / "m.smnn.npz"
    smnn_compile.build(TABLE, LABELS, radius=1, vertices="all").save(path)
    another = definition.read_bytes()
    model.save(path)
    assert reasons(smnn_compile.load(path)) == ALL
    either = {"near a boundary, or outside the training data": {"rows": 2, "columns": {}}}
    for content in (another, b"damaged"):
        definition.write_bytes(content)
        assert reasons(smnn_compile.load(path)) == OF_CELLS | either
    definition.unlink()
    assert reasons(smnn_compile.load(path)) == OF_CELLS | either


@given(st.integers(0, 2**32))
def test_the_counts_are_those_of_explain(model, seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal([0, 5, 0.5], [0, 10, 0.4], (50, 3))
    spoiled = rng.random(rows.shape) < 0.3
    rows[spoiled] = rng.choice([np.nan, np.inf, -1, 1e6], spoiled.sum())
    found = model.evaluate(rows, ["cold"] * 50).reasons
    explained = model.explain(rows)
    assert set(found) == set(explained.reason) - {""}
    for reason, entry in found.items():
        culprits = explained.culprit[explained.reason == reason]
        assert entry == {"rows": len(culprits), "columns": Counter(filter(None, culprits))}
