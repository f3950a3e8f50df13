from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import smnn_compile
from smnn_compile import kinds
from smnn_compile.model import definition
from smnn_compile.storage import seal
from tests.support import check_file_of, stripes, with_enclosure, with_radius


@pytest.fixture(scope="module", params=[2, 6])
def built(request):
    X, y = stripes(60, request.param)
    return smnn_compile.build(X, y, radius=0.03, vertices="all"), X


def with_weight_changed(content, name, change):
    file = onnx.load_from_string(content)
    tensor = next(t for t in file.graph.initializer if t.name.endswith(f"/{name}"))
    tensor.CopyFrom(numpy_helper.from_array(change(numpy_helper.to_array(tensor)), tensor.name))
    return seal.sealed(file.SerializeToString())


def test_a_good_file_holds_with_a_pair_just_past_the_radius(built):
    model, X = built
    result = model.verify(X)
    assert result.holds
    assert result.rows > len(X)
    assert 0 < result.excused < result.rows / 4
    assert result.largest_difference < 1e-3
    assert 0.03 < result.closest_pair.distance < 0.0301
    assert tuple(model.run(result.closest_pair.inputs).label) == result.closest_pair.labels


def test_the_least_change_to_a_weight_is_caught(built):
    model, _ = built
    content = with_weight_changed(model.content, "centre", lambda a: np.nextafter(a, 9))
    assert "altered" in smnn_compile.Model(content, model.definition).verify().problems[0]


def test_a_wrong_weight_is_caught_even_with_a_matching_digest(built):
    model, X = built
    content = with_weight_changed(model.content, "planes", lambda a: a * 1.001)
    forged = definition.Definition.of(model.definition.net, content)
    assert "In onnxruntime" in smnn_compile.Model(content, forged).verify(X).problems[0]


def test_a_file_that_cannot_run_does_not_hold():
    X, y = stripes(300, 6)
    model = smnn_compile.build(X, y, radius=0.03, vertices="all")
    content = with_weight_changed(model.content, "columns", lambda a: a + 999)
    broken = smnn_compile.Model(content, model.definition)
    assert "does not run" in broken.verify().problems[1]
    with pytest.raises(smnn_compile.InputError, match="does not run"):
        broken.predict(X)


def test_another_definition_is_caught(built):
    model, X = built
    other = smnn_compile.build(X, np.arange(len(X)) % 2, radius=0.03, vertices="all")
    assert (
        "not built from" in smnn_compile.Model(model.content, other.definition).verify().problems[0]
    )


@pytest.mark.parametrize(
    ("change", "value"), [(with_radius, 0.033), (with_enclosure, 0.7), (with_enclosure, 5.0)]
)
def test_a_wider_band_or_another_enclosure_is_caught(built, change, value):
    model, X = built
    net = model.definition.net
    assert not check_file_of(change(net, value), net, X).holds


def test_a_build_with_a_faulty_lowering_fails_its_check(monkeypatch):
    to_ir = kinds.to_ir
    monkeypatch.setattr(kinds, "to_ir", lambda net: to_ir(replace(net, tau=net.tau * 1.02)))
    with pytest.raises(smnn_compile.VerificationError, match="differ from the reference"):
        smnn_compile.build(*stripes(60, 6), radius=0, vertices="all")
