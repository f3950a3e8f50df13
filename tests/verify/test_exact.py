"""Three faults that a comparison within intervals excuses. Each is mended, and each is caught."""

import numpy as np
import onnx
import pytest

import smnn_compile
from smnn_compile.construct.simplicial import complexes
from smnn_compile.geometry.space import Space
from smnn_compile.nets.lines import lipschitz as bound
from smnn_compile.rounding.counts import HEADROOM
from smnn_compile.targets.onnx import emit
from smnn_compile.targets.onnx.tensors import Schedule, interpret, ops, placeholder
from tests.support import run_graph, stripes

CAUGHT = pytest.raises(smnn_compile.VerificationError, match="exact check fails")
NETS = [{}, {"vertices": "all"}, {"complex": "subdivided"}, {"net": "lines", "epochs": 300}]


@pytest.mark.parametrize("options", NETS, ids=str)
@pytest.mark.parametrize(("ends", "radius"), [((100, 101), 0.1), ((1.7e9, 1.7e9 + 3000), 30)])
def test_the_promise_covers_the_numbers_before_they_are_rounded(ends, radius, options):
    model = smnn_compile.build([[ends[0]], [ends[1]]], ["a", "b"], radius=radius, **options)
    edges = []
    for inner, outer in (ends, ends[::-1]):
        for _ in range(60):
            middle = (inner + outer) / 2
            same = model.predict([[middle]]) == model.predict([[inner]])
            inner, outer = (middle, outer) if same else (inner, middle)
        edges.append(inner)
    assert model.predict(edges).tolist() == ["a", "b"]
    assert edges[1] - edges[0] > radius


@pytest.mark.parametrize("options", NETS[:2], ids=str)
def test_a_band_that_ignores_the_inputs_rounding_is_caught(options, monkeypatch):
    monkeypatch.setattr(Space, "covering_inputs", lambda space, sizes: space)
    with CAUGHT:
        smnn_compile.build([[100], [101]], [0, 1], radius=0.1, **options)


def test_where_covering_the_rounding_costs_answers_the_message_names_float64():
    X, y = 1.7e9 + 128 * np.arange(20.0)[:, None], np.arange(20) // 10
    with pytest.raises(smnn_compile.InputError, match=r"rounding of its inputs.*--dtype float64"):
        smnn_compile.build(X, y, radius=30)
    assert smnn_compile.build(X, y, radius=30, dtype="float64").evaluate(X, y).right == 20


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize(
    "step",
    [
        lambda x: ops.mul(x, 1 + 3e-15),
        lambda x: ops.add(3e-155, x),
        lambda x: ops.sub(x, [3e-155]),
        lambda x: ops.affine(x, np.eye(x.shape[1]), 3e-155),
        lambda x: ops.matmul(ops.mul(x, 0.1), np.eye(x.shape[1])),
    ],
)
def test_the_optimizer_keeps_every_float64_constant(step, width):
    graph = Schedule({"out": ops.absolute(step(ops.absolute(placeholder("X", "float64", width))))})
    rows = np.array([[0.0], [1.0]]).repeat(width, axis=1)
    np.testing.assert_array_equal(run_graph(graph)(rows)["out"], interpret(graph, rows)["out"])


def test_slack_that_the_optimizer_deletes_is_caught(monkeypatch):
    monkeypatch.setattr(complexes, "product_suffices", lambda *_: False)
    options = {"radius": 0.01, "norm": 1, "vertices": "all", "dtype": "float64"}
    X = np.random.default_rng(0).random((700, 5)) - 0.5
    y = np.random.default_rng(1).integers(2, size=700)
    model = smnn_compile.build(X, y, **options)
    assert model.verify().exact_rows > 100
    graph = onnx.load_from_string(model.content).graph
    read = {name for node in graph.node if node.op_type != "MatMul" for name in node.input}
    lone = [t for t in graph.initializer if np.prod(t.dims) == 1 and t.name in read]
    assert all(np.float32(a := onnx.numpy_helper.to_array(t)) == a for t in lone)
    monkeypatch.setattr(emit, "_is_fragile", lambda node: False)
    # The band's own float64 slack would hide the loss.
    monkeypatch.setattr(Space, "widths", Space.allowed)
    monkeypatch.setitem(HEADROOM, "float64", 1)
    with CAUGHT:
        smnn_compile.build(X, y, **options)


def test_a_lipschitz_bound_that_is_too_low_is_caught(monkeypatch):
    honest = bound.lipschitz
    monkeypatch.setattr(bound, "lipschitz", lambda net: 0.99 * honest(net))
    with CAUGHT:
        smnn_compile.build(*stripes(200, 5), radius=0.04, net="lines", epochs=100)
