"""A file with a promise answers nothing where products lose digits."""

from functools import cache

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from onnxruntime.transformers.float16 import convert_float_to_float16

import smnn_compile
from smnn_compile.targets.onnx.runtimes import in_session, onnxruntime_session
from tests.support import stripes

NETS = {
    "fitted": (3, {"vertices": 8, "effort": 0.1, "explain": True}),
    "wide": (40, {"vertices": "all"}),
    "delaunay": (2, {"vertices": "all"}),
    "lines": (3, {"net": "lines", "epochs": 60}),
}


@cache
def built(name, **changes):
    d, options = NETS[name]
    X, y = stripes(60, d)
    model = smnn_compile.build(X, y, **({"radius": 0.01} | options | changes))
    assert model.evaluate(X, y).accuracy > 0.5
    return model, X.astype(model.dtype)


def with_short_products(content, bits, shorten):
    """An evaluator that keeps this many bits of each factor's fraction."""

    def short(x):
        fraction, exponent = np.frexp(x)
        return np.ldexp(shorten(np.ldexp(fraction, bits + 1)), exponent - bits - 1)

    class MatMul(OpRun):
        def _run(self, a, b):
            return (short(a) @ short(b),)

    class Gemm(OpRun):
        def _run(self, a, b, c, **_):
            return (short(a) @ short(b) + c,)

    return ReferenceEvaluator(onnx.load_from_string(content), new_ops=[MatMul, Gemm])


@pytest.mark.parametrize("name", NETS)
@pytest.mark.parametrize(("bits", "shorten"), [(10, np.rint), (10, np.trunc), (7, np.rint)])
def test_tf32_and_bfloat16_products(name, bits, shorten):
    model, X = built(name)
    label, probabilities, *_ = with_short_products(model.content, bits, shorten).run(None, {"X": X})
    assert (label == len(model.classes) - 1).all()
    assert (probabilities[:, -1] == 1).all()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NETS)
def test_a_graph_converted_to_float16(name):
    model, X = built(name)
    half = convert_float_to_float16(onnx.load_from_string(model.content), keep_io_types=True)
    assert any(numpy_helper.to_array(t).dtype == np.float16 for t in half.graph.initializer)
    label = in_session(onnxruntime_session(half.SerializeToString()))(X)["label"]
    assert (label == len(model.classes) - 1).all()


def test_a_float64_file_with_float32_products():
    model, X = built("wide", dtype="float64")
    label, _ = with_short_products(model.content, 23, np.rint).run(None, {"X": X})
    assert (label == len(model.classes) - 1).all()


@pytest.mark.parametrize(("radius", "bits"), [(0.0, 10), (0.01, 23)])
def test_it_does_not_trip_with_no_promise_or_at_full_precision(radius, bits):
    model, X = built("wide", radius=radius)
    label, _ = with_short_products(model.content, bits, np.rint).run(None, {"X": X})
    assert np.mean(label == model.run(X).label) > 0.9
