"""The prover follows meaning, and refuses whatever weakens a file."""

from dataclasses import replace

import numpy as np
import onnx
import onnxslim
import pytest

import smnn_compile
from smnn_compile.geometry.space import Space
from smnn_compile.kinds import to_ir
from smnn_compile.nets.simplicial.net import SimplicialNet
from smnn_compile.rounding.counts import Errors
from smnn_compile.storage import metadata
from smnn_compile.targets.onnx.emit import emit
from smnn_compile.targets.onnx.schedule import schedule
from smnn_compile.targets.onnx.schedule.vertices import spans
from tests.prover import mutants
from tests.prover.models import FORMS, built, proof_of
from tests.support import stripes


def renamed(content, _):
    model = onnx.load_from_string(content)
    names = {"X": "X", "label": "label"}
    for tensor in (*model.graph.initializer, *model.graph.output):
        tensor.name = names.setdefault(tensor.name, f"t{len(names)}")
    for node in model.graph.node:
        node.name = ""
        for ends in (node.input, node.output):
            ends[:] = [names.setdefault(name, f"t{len(names)}") for name in ends]
    return model.SerializeToString()


def slimmed(content, _):
    return onnxslim.slim(onnx.load_from_string(content)).SerializeToString()


def optimized(content, folder):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folder / "optimized.onnx")
    onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    return (folder / "optimized.onnx").read_bytes()


def emitted(model, net=None):
    """The model's file, with the bounds as they are now."""
    graph = schedule(to_ir(net or model.definition.net))
    return emit(graph, metadata.encode(model.metadata))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("rewrite", [renamed, slimmed, optimized])
def test_a_rewritten_file_still_proves(form, rewrite, tmp_path):
    content = rewrite(built(form).content, tmp_path)
    assert content != built(form).content
    proof = proof_of(content)
    assert proof.proved, proof


def ops_of(form):
    nodes = mutants.label_nodes(onnx.load_from_string(built(form).content))
    return {node.op_type for node in nodes}


def test_the_forms_reach_every_schedule():
    nets = {form: built(form).definition.net for form in FORMS if form != "lines"}
    assert built("unused columns").unused
    assert "Transpose" in ops_of("many columns")
    assert "ReduceMin" in ops_of("product") - ops_of("contest")
    assert not nets["differences"].by_product
    assert nets["narrowed"].retested >= len(nets["narrowed"].vertices)
    assert 0 < nets["retested"].retested < len(nets["retested"].vertices)


@pytest.mark.parametrize("form", ["product", "norm 1, explained", "retested"])
def test_spans_without_a_table_prove(form, monkeypatch):
    monkeypatch.setattr(spans, "most_tabled", lambda space: 0)
    assert proof_of(emitted(built(form))).proved


@pytest.mark.parametrize(("norm", "radius"), [(1, 0.8), ("inf", 0.2)])
def test_a_narrowed_band_proves_in_the_other_norms(norm, radius):
    model = built("narrowed", norm=norm, radius=radius)
    assert proof_of(emitted(model, replace(model.definition.net, retested=8))).proved


def test_a_narrowed_band_by_differences_proves():
    model = built("retested")
    assert proof_of(emitted(model, replace(model.definition.net, by_product=False))).proved


def test_the_largest_multiple_is_near_the_closest_pair():
    model = built("product")
    apart = mutants.closest_distance(model, model.content, np.random.default_rng(0))
    assert 1 <= proof_of(model.content).multiple <= apart / model.radius < 1.05


def test_no_mutant_that_is_proved_can_be_broken():
    results = [mutants.outcome(seed)[1] for seed in range(114)]
    assert set(results) == {"proved", "refused"}


def test_the_search_breaks_a_file_whose_band_is_too_narrow(monkeypatch):
    model, widths = built("product"), Space.widths.func
    monkeypatch.setattr(Space, "widths", property(lambda space: 0.9 * widths(space)))
    content = emitted(model)
    assert proof_of(content).multiple == pytest.approx(0.9, abs=1e-3)
    assert mutants.closest_distance(model, content, np.random.default_rng(0)) < model.radius


def shrunk(owner, name, share, monkeypatch):
    whole = getattr(owner, name)
    if isinstance(whole, property):
        monkeypatch.setattr(owner, name, property(lambda self: share * whole.fget(self)))
    else:
        monkeypatch.setattr(owner, name, lambda *operands: share * whole(*operands))


@pytest.mark.filterwarnings("ignore:invalid value encountered in sqrt")
@pytest.mark.parametrize(
    ("owner", "name", "share", "form", "by_product"),
    [
        (Errors, "product", 0, "product", True),
        (Errors, "product", 0, "contest", True),
        (Errors, "product", 0.25, "contest", True),
        (Errors, "product", 0.25, "contest, mixed", True),
        (Errors, "product", 0.25, "product", True),
        (Errors, "product", 0.25, "tolerances", True),
        (Errors, "product", 0.25, "retested", True),
        (Errors, "differences", 0.25, "differences", False),
        (Errors, "narrowing", 0.25, "retested", True),
        (Errors, "narrowing", 0.25, "retested", False),
        (Space, "underflow", 0, "differences", False),
        (spans, "square_loss", 0, "differences", False),
    ],
)
def test_too_little_slack_is_refused(owner, name, form, by_product, share, monkeypatch):
    model = built(form)
    net = replace(model.definition.net, by_product=by_product)
    assert proof_of(emitted(model, net)).proved
    shrunk(owner, name, share, monkeypatch)
    assert not proof_of(emitted(model, net)).proved


def test_a_table_that_leaves_out_its_vertices_rounding_is_refused(monkeypatch):
    # It matters for close rivals near the centre, under a band that is far wider than that.
    X = np.array([[-1, -1], [1, 1], [0, 1], [0, -1]], float)
    vertices = (1e-4 + 1e-7 * np.arange(80).reshape(40, 2)).astype(np.float32).astype(float)
    model = smnn_compile.build(X, [0, 1, 0, 1], radius=0.3, norm="inf", vertices=2)
    net = SimplicialNet(model.definition.net.space, 2, vertices, np.arange(40) % 2, by_product=True)
    assert proof_of(emitted(model, net)).proved
    shrunk(spans, "span_blur", 0, monkeypatch)
    assert not proof_of(emitted(model, net)).proved


@pytest.mark.parametrize(("d", "middle"), [(2, 1e-4), (200, 0)])
def test_a_contest_proves_where_its_spans_dwarf_its_squares(d, middle):
    """Off the centre the vertices' rounding decides. With many features, that of the spans does."""
    X = np.vstack([np.eye(d), -np.eye(d)])
    options = {"radius": 0.3, "scale": "standard", "vertices": 2, "complex": "witness"}
    model = smnn_compile.build(X, np.arange(2 * d) % 2, **options)
    steps = np.random.default_rng(0).standard_normal((12, d))
    vertices = (middle + 1e-7 * steps).astype(np.float32).astype(float)
    net = replace(model.definition.net, vertices=vertices, labels=np.arange(12) % 2, sharpness=1e20)
    assert proof_of(emitted(model, replace(net, by_product=True))).proved


def test_a_band_that_leaves_out_the_inputs_rounding_is_refused():
    X, y = stripes(60, 2)
    model = smnn_compile.build(X + 1000, y, radius=0.05, vertices=4, effort=0.1, complex="witness")
    net = model.definition.net
    error = net.space.number_format.input_error / 4
    space = replace(net.space, number_format=replace(net.space.number_format, input_error=error))
    assert 0.99 < proof_of(emitted(model, replace(net, space=space))).multiple < 1


def test_a_contest_of_far_vertices_is_proved():
    model = built("contest")
    net = model.definition.net
    far = (1e4 * net.vertices).astype(np.float32).astype(float)
    assert proof_of(emitted(model, replace(net, vertices=far))).proved


def test_a_lookup_is_not_proved_and_says_why():
    model = smnn_compile.build(*stripes(600, 2), radius=1e-3, vertices="all")
    assert "lookup" in proof_of(model.content).reason
