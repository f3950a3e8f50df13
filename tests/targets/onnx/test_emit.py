"""The file's contract."""

import json

import numpy as np
import onnx
import pytest

import smnn_compile
from tests.support import stripes

PORTABLE_OPS = """Abs Add And ArgMax ArgMin Cast Clip Concat Div Equal Gather GatherElements Gemm
Greater GreaterOrEqual LessOrEqual MatMul Max Mul ReduceMax ReduceMin ReduceSum Relu Reshape Slice
Or ScatterElements Softmax Sqrt Squeeze Sub Transpose Where"""
KINDS = [
    {"vertices": "all"},
    {"vertices": "all", "form": "dense"},
    {"vertices": "all", "complex": "witness", "norm": "inf", "scale": "standard"},
    {"vertices": "all", "dtype": "float64"},
]


@pytest.fixture(scope="module", params=KINDS, ids=str)
def built(request):
    X, y = stripes(300, 2)
    return smnn_compile.build(X, y * 5, radius=0.02, **request.param), request.param


def test_structure_and_metadata(built):
    model, options = built
    file = onnx.load_from_string(model.content)
    assert (file.ir_version, [(o.domain, o.version) for o in file.opset_import]) == (7, [("", 13)])
    assert {node.op_type for node in file.graph.node} <= set(PORTABLE_OPS.split())
    assert [value.name for value in file.graph.input] == ["X"]
    assert [value.name for value in file.graph.output][:2] == ["label", "probabilities"]
    metadata = {entry.key: json.loads(entry.value) for entry in file.metadata_props}
    assert metadata["classes"] == ["0", "5", "10", "15", "unknown"]
    assert metadata["features"] == ["x1", "x2"]
    assert (metadata["radius"], metadata["norm"]) == (0.02, options.get("norm", 2))


def test_outputs(built):
    model, options = built
    good = stripes(67, 2, seed=1)[0]
    bad = [[np.nan, 0.5], [0.5, np.inf], [-np.inf, np.nan], [3e38, -3e38], [1e300, 0], [3, 3]]
    outputs = model.run(np.vstack([bad, good]))
    label, probabilities = outputs.label, outputs.probabilities
    assert (label.dtype, probabilities.dtype) == (np.int64, options.get("dtype", "float32"))
    np.testing.assert_array_equal(label, probabilities.argmax(axis=1))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-6)
    np.testing.assert_array_equal(probabilities[:6], [[0, 0, 0, 0, 1]] * 6)
    # A bad row changes no other.
    np.testing.assert_array_equal(
        probabilities[6:], model.predict_proba(np.vstack([good[:6], good]))[6:]
    )
    assert model.predict_proba(np.empty((0, 2))).shape == (0, 5)


@pytest.mark.parametrize("spread", [1, 250, 1e12])
@pytest.mark.parametrize(("d", "net"), [(3, "simplicial"), (40, "simplicial"), (3, "lines")])
def test_a_bad_cell_in_any_column_is_unknown_however_the_scales_differ(d, net, spread):
    X, y = stripes(30, d)
    X *= np.geomspace(1 / spread, spread, d) ** 0.5
    options = {"epochs": 1} if net == "lines" else {"vertices": "all"}
    model = smnn_compile.build(X, y, radius=0.01, scale="standard", net=net, **options)
    for cell in (np.nan, np.inf, -np.inf, -3e38, 3 * X.max() * d):
        probabilities = model.predict_proba(np.where(np.eye(d), cell, X[0]))
        np.testing.assert_array_equal(probabilities, np.eye(y.max() + 2)[[-1] * d])


def test_the_same_build_gives_the_same_bytes(built):
    model, options = built
    X, y = stripes(300, 2)
    assert smnn_compile.build(X, y * 5, radius=0.02, **options).content == model.content
