"""The line net's proof covers every form, and refuses whatever weakens one."""

import itertools
from functools import cache

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import numpy_helper

import smnn_compile
from smnn_compile.bounds import lines as bounds
from smnn_compile.prover.gains import bounding_form, spectral_norms
from smnn_compile.targets.onnx.schedule.lines import scores
from tests.prover import mutants
from tests.prover.models import mixed, plain, proof_of
from tests.prover.test_prove import emitted, optimized, renamed, slimmed
from tests.support import stripes

FORMS = {
    "pieces": (lambda: stripes(200, 2), {"radius": 0.03, "epochs": 100}),
    "mostly rounding": (plain, {"radius": 1e-7}),
    "mostly rounding, float64": (plain, {"radius": 1e-15, "dtype": "float64"}),
    "explained": (plain, {"radius": 0.03, "norm": 1, "explain": True}),
    "tolerances": (mixed, {"tolerance": "a=0.02,b=9,c=0", "range": "a=0:1"}),
    "parallels": (lambda: stripes(60, 40), {"radius": 0.01, "norm": "inf", "parallels": True}),
    "families": (lambda: stripes(60, 70), {"radius": 0.03, "dtype": "float64"}),
}


@cache
def built(form):
    rows, options = FORMS[form]
    return smnn_compile.build(*rows(), **{"net": "lines", "epochs": 3} | options)


def changed(content, name, change):
    model = onnx.load_from_string(content)
    tensors = [x for x in model.graph.initializer if x.name.endswith(f"/{name}")]
    assert tensors
    for tensor in tensors:
        tensor.CopyFrom(numpy_helper.from_array(change(numpy_helper.to_array(tensor)), tensor.name))
    return model.SerializeToString()


@pytest.mark.parametrize("form", FORMS)
def test_each_form_proves_as_much_after_a_rewrite(form, tmp_path):
    content = built(form).content
    proof = proof_of(content)
    assert proof.proved, proof
    for rewrite in (renamed, slimmed, optimized):
        assert proof_of(rewrite(content, tmp_path)).multiple == pytest.approx(proof.multiple)


@pytest.mark.parametrize("form", ["parallels", "families"])
def test_the_number_of_steps_does_not_matter(form, monkeypatch):
    model = built(form)
    monkeypatch.setattr(scores, "STEP_VALUES", 100)
    content = emitted(model)
    assert len(content) != len(model.content)
    assert proof_of(content).multiple == pytest.approx(proof_of(model.content).multiple, rel=1e-3)


def test_no_two_inputs_are_closer_than_what_is_proved():
    model = built("pieces")
    assert model.definition.net.pieces > 1
    apart = mutants.closest_distance(model, model.content, np.random.default_rng(0))
    assert proof_of(model.content).multiple <= apart / model.radius < np.inf


@pytest.mark.parametrize("name", ["line_inner", "line_outer", "inner", "outer", "shortcut"])
def test_larger_weights_are_refused(name):
    proof = proof_of(changed(built("pieces").content, name, lambda weights: 1.05 * weights))
    assert 0.9 < proof.multiple < 1


def test_lower_thresholds_are_refused():
    proof = proof_of(changed(built("pieces").content, "thresholds", lambda table: 0.99 * table))
    assert 0.98 < proof.multiple < 1


@pytest.mark.parametrize("share", [0, 0.25])
def test_too_little_slack_for_rounding_is_refused(share, monkeypatch):
    model, whole = built("mostly rounding"), bounds.evidence_error
    monkeypatch.setattr(bounds, "evidence_error", lambda net: share * whole(net))
    assert proof_of(emitted(model)).multiple < 1


def test_a_float64_file_needs_its_slack_too(monkeypatch):
    model, whole = built("mostly rounding, float64"), bounds.evidence_error
    monkeypatch.setattr(bounds, "evidence_error", lambda net: 0 * whole(net))
    assert proof_of(emitted(model)).multiple < 1


def test_scores_that_could_overflow_are_refused():
    content = changed(built("pieces").content, "line_outer", lambda weights: 1e37 * weights)
    assert "finite" in proof_of(content).reason


def test_a_reshape_that_mixes_rows_is_refused():
    model = onnx.load_from_string(built("pieces").content)
    # Turning the rows to the front, and reshaping them back, keeps every shape.
    product = next(x for x in model.graph.node if x.op_type == "Transpose")
    product.CopyFrom(onnx.helper.make_node("Reshape", [product.input[0], "to"], product.output))
    model.graph.initializer.append(numpy_helper.from_array(np.array([3, -1]), "to"))
    assert "rows apart" in proof_of(model.SerializeToString()).reason


@given(st.integers(0, 999), st.integers(1, 6), st.integers(1, 5), st.sampled_from([0, 1e-9, 1]))
def test_the_form_bounds_the_gradient_at_every_sign(seed, inputs, units, linear):
    rng = np.random.default_rng(seed)
    W, L, outer = (rng.normal(size=(1, *s)) for s in [(units, inputs), (2, inputs), (2, units)])
    L *= linear
    mixture = rng.normal(size=2)
    signs = np.array(list(itertools.product([-1, 1], repeat=units)))
    steepest = np.linalg.norm(mixture @ L[0] + signs * (mixture @ outer[0]) @ W[0], axis=1).max()
    norm = np.linalg.norm(W[0], 2)
    assert norm <= spectral_norms(W)[0] <= norm * (1 + 1e-9)

    def bound(cost):
        Q, residuals = bounding_form(W.swapaxes(1, 2) @ W, L, outer, units, cost)
        return np.sqrt(mixture @ Q[0] @ mixture) + residuals[0] @ np.abs(mixture)

    triangle = np.linalg.norm(mixture @ L[0]) + norm * np.linalg.norm(mixture @ outer[0])
    assert steepest <= bound(lambda Q: mixture @ Q[0] @ mixture) <= triangle * (1 + 1e-5)
    assert steepest <= bound(lambda Q: np.array(rng.random()))  # any λ is sound
