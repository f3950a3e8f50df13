from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import smnn_compile
from smnn_compile.construct.lines import losses
from smnn_compile.construct.lines.shape import Shape
from smnn_compile.geometry import norms
from smnn_compile.geometry.space import Space
from smnn_compile.kinds import oracle_of, to_ir
from smnn_compile.nets.lines import plane
from smnn_compile.nets.lines.lipschitz import band_width, lipschitz
from smnn_compile.nets.lines.net import LineNet
from smnn_compile.nets.lines.stack import Stack
from smnn_compile.targets.onnx.schedule import schedule
from smnn_compile.verify.reference import lines as reference
from tests.support import assert_holds, check_file_of, iris, run_graph, stripes

NORMS = [1.0, 2.0, np.inf]
EACH_NORM = pytest.mark.parametrize("norm", NORMS)
PARALLELS = pytest.mark.parametrize("parallels", [False, True])
HEADS = [("points",), ("families",), ("points", "families")]


def net_of(stacks, heads, d, radius, norm, offset):
    space = Space.around(np.array([[-0.5] * d, [0.5] * d]), "none", radius, norm, "float32")
    lines, *outputs = (stack.astype("float32") for stack in stacks)
    found = {"points": None, "families": None} | dict(zip(heads, outputs, strict=True))
    placement = plane.place_features(d, np.random.default_rng(0))
    return LineNet(space, placement, lines, **found, offset=np.float32(offset))


@given(
    st.integers(0, 999),
    st.sampled_from([1, 3, 4, 10]),
    st.sampled_from(NORMS),
    st.sampled_from(HEADS),
    st.sampled_from([1, 3]),
)
def test_random_weights_keep_the_promise_and_the_bounds(seed, d, norm, heads, pieces):
    rng = np.random.default_rng(seed)
    stacks = [
        Stack(
            rng.normal(size=(n, h, i)), rng.normal(0, 0.1, (n, h, 1)), rng.normal(0, 0.1, (n, o, h))
        )
        for n, i, h, o in Shape(plane.order_for(d), 3, 2, 4, 6, heads, pieces).stacks
    ]
    net = net_of(stacks, heads, d, 0.002, norm, np.zeros(3 * pieces))
    net = replace(net, pieces=pieces)
    net = replace(net, offset=np.float32(-reference.scores(net, np.zeros((1, d)))[0]))
    assert check_file_of(net, net, rng.random((20, d)) - 0.5).problems == []
    a, b = rng.normal(size=(2, 200, d))
    change = reference.scores(net, a) - reference.scores(net, b)
    allowed = lipschitz(net) * norms.length(a - b, 2)[:, None, None]
    assert (change[:, :, None] - change[:, None] <= allowed).all()


@EACH_NORM
@PARALLELS
def test_trained_weights_keep_the_promise(norm, parallels):
    X, y = stripes(200, 5)
    model = smnn_compile.build(
        X, y, radius=0.04, net="lines", norm=norm, parallels=parallels, epochs=150
    )
    assert model.evaluate(X, y).accuracy > 0.6
    assert assert_holds(model, X).closest_pair.distance > 0.04


def test_a_wide_table_gets_output_nets_on_the_families_alone(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(400) % 3
    X = rng.normal(size=(3, 49))[y] + rng.normal(0, 0.5, (400, 49))
    smnn_compile.build(X, y, radius=2, net="lines", epochs=40, explain=True).save(tmp_path / "m")
    model = smnn_compile.load(tmp_path / "m")
    assert list(model.definition.net.stacks) == ["families"]
    assert model.evaluate(X, y).accuracy > 0.95
    assert assert_holds(model, X[:40]).closest_pair.distance > 2


def test_pieces_fit_a_class_that_lies_in_several_places():
    rng = np.random.default_rng(0)
    squares = rng.integers(4, size=(800, 2))
    X, y = squares + rng.normal(0, 0.03, squares.shape), squares.sum(axis=1) % 2
    model = smnn_compile.build(X, y, radius=0.6, net="lines", epochs=60, explain=True)
    assert model.definition.net.pieces > 1
    assert model.evaluate(X, y).accuracy > 0.95
    assert assert_holds(model, X).closest_pair.distance > 0.6


def tight_net(norm, heads=HEADS[0], radius=0.05):
    """Evidence 0 − evidence 1 is a multiple of the features' sum: each line passes its share."""
    d, stacks = 24, []
    for n, i, _, o in Shape(5, 2, 1, 2, 2, heads).stacks:
        inner, outer = np.zeros((n, 2, i)), np.zeros((n, o, 2))
        # Through the absolute value, on its straight part.
        inner[:, 0], outer[:, :, 0] = i**-0.5, [1] if o == 1 else [0.01, -0.01]
        stacks.append(Stack(inner, np.full((n, 2, 1), 3.0 * (o == 1)), outer))
    net = net_of(stacks, heads, d, radius, norm, np.zeros(2))
    return replace(net, offset=np.float32(-reference.evidence(net, np.zeros((1, d)))[0]))


@pytest.mark.parametrize("norm", [2.0, np.inf])
@pytest.mark.parametrize("heads", HEADS)
def test_the_bound_is_nearly_attained(norm, heads):
    net = tight_net(norm, heads)
    step = norms.steepest(np.ones((1, 24)), norm)
    slope = -np.diff(reference.evidence(net, step * 0.1))[0, 0] / 0.1
    bound = lipschitz(net)[0, 1] * norms.length(step[0], 2)
    assert 0.97 * bound < slope <= bound
    run = run_graph(schedule(to_ir(net)))
    assert run(np.vstack([step, -step]) * 0.05 / 2)["label"].tolist() == [2, 2]
    assert run(np.vstack([step, -step]) * 0.05 / 2 * 1.05)["label"].tolist() == [0, 1]


def test_a_far_piece_does_not_excuse_a_file_from_answering():
    net = tight_net(2.0)
    outer = net.points.outer.repeat(2, axis=1)
    offset = net.offset.repeat(2) - np.float32([0, 1e7, 0, 1e7])
    net = replace(net, points=replace(net.points, outer=outer), offset=offset, pieces=2)
    rows = np.outer([0.05, -0.05], np.full(24, 24**-0.5))
    assert oracle_of(net).expect(net.space.place(rows)).must_answer.all()
    assert run_graph(schedule(to_ir(net)))(rows)["label"].tolist() == [0, 1]


def test_rounding_never_answers_inside_the_band():
    net = tight_net(2.0)
    rows = np.random.default_rng(0).normal(0, 0.3, (4000, 24))
    rows -= rows.mean(axis=1, keepdims=True)
    slope = -np.diff(reference.evidence(net, np.full((1, 24), 0.01)))[0, 0] / 0.01
    lead = -np.diff(reference.evidence(net, rows))
    rows = net.space.unplace(rows + (lipschitz(net)[0, 1] * band_width(net) / 2 - lead) / slope)
    inside = oracle_of(net).expect(net.space.place(rows)).probabilities[:, 2] == 1
    assert inside.any()
    assert (run_graph(schedule(to_ir(net)))(rows)["label"][inside] == 2).all()


@pytest.mark.parametrize("units", [1e-6, [1e-8, 1, 1e8, 1]])
def test_ordinary_training_works_in_any_units(units):
    X, y = iris()
    model = smnn_compile.build(
        X[::2] * units + 1000 * np.array(units), y[::2], radius=0, net="lines"
    )
    assert model.evaluate(X[1::2] * units + 1000 * np.array(units), y[1::2]).accuracy > 0.92


def test_the_three_verdicts():
    net = tight_net(2.0, radius=0.5)
    net = replace(
        net, points=replace(net.points, outer=net.points.outer * 512), offset=net.offset * 512
    )
    rows = np.outer([0.3, 0.2, 0.01, np.nan], np.full(24, 24**-0.5))
    outputs = smnn_compile.Outputs(**run_graph(schedule(to_ir(net)))(rows))
    assert outputs.verdict.tolist() == ["convincing", "imagined", "undecided", "undecided"]


def test_the_same_seed_gives_the_same_bytes_on_any_number_of_threads(monkeypatch):
    X, y = stripes(60, 130)
    contents = []
    for cores in (1, 3):
        monkeypatch.setattr("os.cpu_count", lambda cores=cores: cores)
        contents.append(smnn_compile.build(X, y, radius=0.1, net="lines", epochs=6).content)
    assert contents[0] == contents[1]


def test_divergence_and_size_are_errors(monkeypatch):
    with pytest.raises(smnn_compile.TooLargeError, match="smaller --width"):
        smnn_compile.build(*stripes(10, 800), radius=0, net="lines", width=500)
    monkeypatch.setattr(losses, "cross_entropy", lambda e, y: (np.nan, e))
    with pytest.raises(smnn_compile.InputError, match="diverged"):
        smnn_compile.build(*iris(), radius=0, net="lines")


@pytest.mark.parametrize("far", [3e27, 1e29])
def test_values_that_could_overflow_are_refused(far):
    y = np.arange(80) % 2
    X = (np.random.default_rng(0).normal(size=(80, 2)) + 8 * y[:, None]) * 1e-11
    X[:2] = [[far], [-far]]
    with pytest.raises(smnn_compile.InputError, match="could overflow float32"):
        smnn_compile.build(X, y, radius=1e-12, net="lines", epochs=3)
