"""A column that the net does not use keeps its place, and has no say unless it leaves its range."""

import json

import numpy as np
import onnx
import pytest

import smnn_compile
from smnn_compile import data, kinds, prover
from smnn_compile.compiler import pipeline
from smnn_compile.verify.claims import misstated
from tests.ir.interpreter import interpret
from tests.support import moons

ODD = [np.nan, np.inf, -np.inf, -1, 0.5, 1e30]
NAMES = ["noise", "x", "word", "y", "dial", "holes", "open"]
RANGES = {"dial": (0, 10), "open": (0.25, None), "x": (-3, 3)}


def table(n=120):
    rng = np.random.default_rng(0)
    X, y = moons(n)
    holes = np.where(rng.random(n) < 0.2, np.nan, rng.random(n))
    words, dial = rng.choice(["a", "b", "c"], n), rng.integers(11, size=n)
    columns = rng.random(n), X[:, 0], words, X[:, 1], dial, holes, 1 + rng.random(n)
    return dict(zip(NAMES, columns, strict=True)), y


def using(names, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline, "useful_columns", lambda _: np.isin(NAMES, names))
        return smnn_compile.build(*table(), effort=0.1, **options)


CASES = {
    "plain": (["x", "y"], {"tolerance": 0.01}),
    "ranged": (["x", "y"], {"tolerance": 0.01, "range": RANGES, "explain": True}),
    "mixed": (["x", "word", "y", "holes"], {"radius": 0.02, "scale": "standard", "range": RANGES}),
    "lines": (["x", "y"], {"radius": 0.02, "net": "lines", "range": RANGES}),
}


@pytest.fixture(scope="module", params=CASES)
def model(request):
    names, options = CASES[request.param]
    return using(names, **options)


def test_a_percent_implies_no_range_for_an_unused_column():
    model = using(["x", "y"], tolerance="0.01+1%", range=RANGES)
    assert model.metadata["implied_range"] == ["y"]
    assert model.range == RANGES | {"y": model.range["y"]}
    X = rows_of(model)
    before = model.predict(X)
    X[:, [0, 5, 6]] = 1e9
    assert (model.predict(X) == before).all()
    assert model.report["proved"]
    assert model.verify().holds
    X[:, 0], X[:, 4] = np.nan, 11
    reasons = model.evaluate(X, table()[1]).reasons
    assert reasons == {"outside its range": {"rows": 120, "columns": {"dial": 120}}}


def rows_of(model):
    return data.as_rows(table()[0], model.features, model.categories)


def runners(model):
    found = [model.runner(), lambda X: interpret(kinds.to_ir(model.definition.net), X)]
    for integer in (False, True)[: 1 + (model.metadata["net"] != "lines")]:
        found.append(model.firmware(integer=integer).compile())
    return found


def test_only_leaving_a_range_changes_the_answer(model):
    X, k = rows_of(model)[:20], len(model.classes) - 1
    changes = [(j, value) for j in map(NAMES.index, model.unused) for value in [*ODD, 0.25, 10]]
    changed = np.tile(X, (len(changes), 1, 1))
    outside = np.zeros((len(changes), 1), bool)
    for i, (j, value) in enumerate(changes):
        changed[i, :, j] = value
        if ends := (model.range or {}).get(NAMES[j]):
            outside[i] = value < ends[0] or value > (ends[1] or 1e38)
    for run in runners(model):
        before = run(X)["label"]
        assert (before < k).any()
        after = run(changed.reshape(-1, len(NAMES)))["label"].reshape(len(changes), -1)
        assert (after == np.where(outside, k, before)).all()


def test_it_is_proved_verified_and_exported(model, tmp_path):
    assert model.report["proved"]
    model.save(tmp_path / "m.onnx")
    again = smnn_compile.load(tmp_path / "m.onnx")
    assert again.unused == model.unused
    assert again.verify(rows_of(model)).problems == []
    for integer in (False, True)[: 1 + (model.metadata["net"] != "lines")]:
        header = again.firmware(integer=integer).checked_files()["model.h"].decode()
        assert "noise  (unused" in header
    assert misstated(model.metadata | {"unused": ["noise"]}, model.oracle.space, 2)


def test_words_in_unused_columns_are_read_past(model, tmp_path):
    columns = table()[0]
    odd = columns | {"noise": ["broken"] * 120}
    if "word" in model.unused:
        odd["word"] = ["unseen"] * 120
    assert (model.predict(odd) == model.predict(columns)).all()
    lines = [NAMES, *zip(*odd.values(), strict=True)]
    (tmp_path / "rows.csv").write_text("\n".join(",".join(map(str, line)) for line in lines))
    (rows,) = model.read(tmp_path / "rows.csv", data.Selection())
    assert (model.predict(rows.X) == model.predict(columns)).all()


def test_explain_blames_an_unused_column_only_for_its_range(model):
    X = rows_of(model)
    X[:, 0], X[0, 4] = np.nan, 11
    explained = model.explain(X)
    assert not set(explained.columns.ravel()) & set(model.unused)
    if model.range:
        assert (explained.reason[0], explained.culprit[0]) == ("outside its range", "dial")
    assert not set(explained.culprit[1:]) & set(model.unused)


@pytest.mark.parametrize("axes", [(), ("noise", "x")])
def test_it_is_drawn(axes, tmp_path):
    using(["x", "y"], tolerance=0.01, range=RANGES).plot(tmp_path / "p.png", *table(), axes=axes)
    assert (tmp_path / "p.png").stat().st_size


def test_plain_columns_cost_one_gather():
    nodes = onnx.load_from_string(using(["x", "y"], tolerance=0.01).content).graph.node
    (gather,) = (node for node in nodes if "X" in node.input)
    assert gather.op_type == "Gather"
    assert "Or" not in {node.op_type for node in nodes}


@pytest.mark.parametrize("ranges", [{"dial": [1, 10]}, {"open": [0.25, 9]}, {"noise": [0, 1]}])
def test_the_prover_holds_the_graph_to_the_ranges_of_unused_columns(ranges):
    model = using(["x", "y"], tolerance=0.01, range=RANGES)
    claimed = json.loads(json.dumps(model.metadata))
    claimed["range"] |= ranges
    assert "ranges" in prover.prove(model.content, claimed).reason


@pytest.mark.parametrize("names", [["word"], ["x"]])
@pytest.mark.parametrize("promise", [{"tolerance": 0.01}, {"radius": 0.01}])
def test_one_column_is_enough(names, promise):
    model = using(names, **promise)
    assert model.report["proved"]
    assert model.verify(rows_of(model)).problems == []
    assert model.firmware(integer=True).checked_files()


@pytest.mark.parametrize("explain", [False, True])
def test_a_net_of_many_vertices_may_use_only_exact_columns(explain, monkeypatch):
    monkeypatch.setattr(pipeline, "useful_columns", lambda _: np.array([True, False]))
    X = np.random.default_rng(0).random((100, 2))
    y = np.argsort(np.argsort(X[:, 0])) * 40 // 100
    options = {"tolerance": {"a": 0, "b": 0.1}, "range": (0, 1), "complex": "witness"}
    model = smnn_compile.build(
        {"a": X[:, 0], "b": X[:, 1]}, y, explain=explain, effort=0.1, **options
    )
    assert model.report["proved"]
    assert model.verify(X).holds


def test_a_row_at_the_end_of_an_unused_columns_range_is_in_it(monkeypatch):
    monkeypatch.setattr(pipeline, "useful_columns", lambda _: np.array([True, False]))
    a = np.random.default_rng(0).uniform(999, 1001, 100)
    # 0.7 is above its float32.
    rows, ranges = {"a": a, "b": np.full(100, 0.7)}, {"b": (0, 0.7)}
    model = smnn_compile.build(rows, a > 1000, tolerance=0.1, range=ranges, effort=0.1)
    assert 80 < model.report["training"]["right"] < 100
