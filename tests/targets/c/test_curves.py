"""The curved net's compiled code, held to its definition in float64."""

import shutil
import subprocess
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from smnn_compile.export.firmware import Firmware
from smnn_compile.geometry.columns import Columns
from smnn_compile.geometry.curves import Curves
from smnn_compile.geometry.moves import Moves, Percent
from smnn_compile.geometry.space import Box, Space
from smnn_compile.kinds import to_ir
from smnn_compile.nets.curved.net import CurvedNet
from smnn_compile.rounding.floats import to_grid
from smnn_compile.targets.onnx.schedule import schedule
from tests.curved import FORMS, random_net
from tests.support import run_graph
from tests.targets.c.predictor import predictor
from tests.targets.c.test_floating import SANITIZED, WARNINGS, assert_holds

TARGETS = ["floats", "integers"]
NETS = {
    "two planes": {"n": 2, "k": 2},
    "percent": {"percent": 3, "explains": True},
    "many vertices": {"n": 70, "d": 5, "retested": 4, "norm": 1},
    "far from the origin": {"explains": True},
}


def net_of(name):
    net, X = random_net(**NETS[name])
    if name == "far from the origin":
        X, old = X + 30_000, net.curves
        curves = Curves(old.feature, old.start + 30_000, old.stop + 30_000, old.height)
        net = replace(net, curves=curves, space=Space.of(X, net.space.moves, "float32"))
    return net, X


def firmware_of(net, target, whole=()):
    metadata = {
        "features": [f"x{j}" for j in range(net.space.inputs)],
        "classes": [str(c) for c in range(net.k)],
        "whole": [f"x{j}" for j in whole],
        "dtype": net.space.dtype,
        "radius": 0,
        "norm": "2",
        "scale": "none",
        "net": "curved",
    }
    return Firmware(net, metadata, run_graph(schedule(to_ir(net))), "m", target == "integers")


@cache
def compiled(name, target):
    return firmware_of(net_of(name)[0], target).compile(SANITIZED)


def exact_labels(net, X):
    """Of real rows, which nothing rounds to float32."""
    X = net.space.encode(X)
    t = net.space.moves.half_at(X)
    low, high = net.curves(X - t), net.curves(X + t)
    labels = np.full(len(X), net.k)
    for p, label in enumerate(net.labels):
        rivals = net.labels != label
        v = net.planes[p] - net.planes[rivals]
        least = low @ np.maximum(v, 0).T + high @ np.minimum(v, 0).T
        labels[(least > net.biases[rivals] - net.biases[p]).all(axis=1)] = label
    return labels


def last_with_the_same(output, code, X):
    """Real rows at which that output is about to change, on the way to other rows."""
    near, far, own = X, X[::-1], code(X)[output]
    for _ in range(36):
        middle = (near + far) / 2
        same = (code(middle)[output] == own)[:, None]
        near, far = np.where(same, middle, near), np.where(same, far, middle)
    return near


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", NETS)
def test_the_last_real_rows_that_are_answered_win_on_their_whole_box(name, target):
    net, X = net_of(name)
    code = compiled(name, target)
    assert (code(X)["label"] == exact_labels(net, X)).mean() > 0.9
    edges = last_with_the_same("label", code, X)
    labels = code(edges)["label"]
    answered = labels < net.k
    assert answered.sum() > 50
    np.testing.assert_array_equal(labels[answered], exact_labels(net, edges)[answered])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", NETS)
def test_no_row_within_a_margin_has_another_guess(name, target):
    net, X = net_of(name)
    code, rng = compiled(name, target), np.random.default_rng(0)
    X = np.vstack([X, last_with_the_same("label", code, X), last_with_the_same("guess", code, X)])
    X = np.repeat(X, 16, axis=0)
    found = code(X)
    corners = rng.choice([-1.0, 1.0], X.shape)
    corners /= np.linalg.norm(corners, net.space.norm, axis=1, keepdims=True)
    guesses = code(X + corners * found["margin"][:, None] * net.space.moves.units_at(X))["guess"]
    assert (found["margin"] > 0).mean() > 0.5
    assert ((guesses == found["guess"]) | (guesses == net.k)).all()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("form", FORMS)
def test_each_form_passes_the_check(form, target):
    net, X = random_net(**FORMS[form] | ({"dtype": "float32"} if target == "floats" else {}))
    assert assert_holds(firmware_of(net, target), X).exact_rows


def net_on(X, space, n=8):
    """Ramps between each feature's quantiles, and vertices at the first rows."""
    knots = [np.unique(np.quantile(x, np.linspace(0, 1, 6))) for x in X.T]
    starts, stops = (np.concatenate([k[part] for k in knots]) for part in np.s_[:-1, 1:])
    feature = np.repeat(np.arange(space.d), [len(k) - 1 for k in knots])
    curves = Curves(feature, starts, stops, np.full(len(feature), 0.2))
    V = curves(X[:n])
    planes, biases = to_grid(8 * V, "float32"), to_grid(-4 * (V**2).sum(axis=1), "float32")
    return CurvedNet(space, 2, curves, planes, biases, np.arange(n) * 2 // n)


@pytest.mark.parametrize("target", TARGETS)
def test_a_curve_is_at_its_bottom_before_a_knot_that_is_no_float(target):
    """Floats are 1 apart here, so the first one on the ramp is well up it."""
    X = 1e7 + np.arange(-40.0, 40)[:, None]
    curves = Curves(np.array([0]), np.array([1e7]), np.array([1e7 + 2]), np.array([1.0]))
    space = Space.of(X, Moves.within(np.array([1.1])), "float32")
    net = CurvedNet(space, 2, curves, np.array([[0.0], [1]]), np.array([1 / 16, 0]), np.arange(2))
    labels = firmware_of(net, target).compile()(X)["label"]
    assert (set(labels[:30]), set(labels[-30:])) == ({0}, {1})


def long_tails():
    """Values from 1 to 500,000, each within 0.5 and 3%."""
    X = to_grid(500_000 ** np.random.default_rng(0).random((300, 2)), "float32")
    percent, box = Percent(np.full(2, 0.5), np.full(2, 0.03)), Box(np.zeros(2), np.full(2, 5e5))
    moves = Moves.within(percent.largest(box.low, box.high, "float32"), percent)
    return net_on(X, Space.of(X, moves, "float32", box)), X


def mixed():
    """A number with gaps, a category with gaps, an exact count, and an unused column's range."""
    rng = np.random.default_rng(0)
    rows = np.floor(rng.random((300, 4)) * [1e4, 3, 40, 5]) / [1e4, 1, 1, 1]
    rows[::7, 0], rows[::11, 1] = np.nan, np.nan
    columns = Columns.of(rows, [0, 3, 0, 0], "float32")
    X = columns.encode(rows)
    last = np.arange(X.shape[1]) == X.shape[1] - 1
    box = Box(np.where(last, 0, -np.inf), np.where(last, 4, np.inf))
    space = Space.of(X, Moves.within(0.02 * np.eye(X.shape[1])[0]), "float32", box, columns)
    space = space.keeping(np.arange(4) < 3, X)
    return net_on(space.encode(rows), space), rows


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("case", "whole", "bits"), [(long_tails, [], 32), (mixed, [2], 16)])
def test_awkward_columns_get_the_files_answers(case, whole, bits, target):
    net, X = case()
    firmware = firmware_of(net, target, whole)
    assert firmware.program.input_type == ("float" if target == "floats" else f"int{bits}_t")
    assert_holds(firmware, X)
    X = np.vstack([X, X + np.eye(X.shape[1])[-1] * 2])
    labels = run_graph(schedule(to_ir(net)))(X)["label"]
    assert (labels < net.k).mean() > 0.5
    assert (firmware.compile(SANITIZED)(X)["label"] == labels).mean() > 0.99


@pytest.mark.parametrize("case", [long_tails, mixed])
def test_any_row_of_codes_gets_the_label_of_a_full_search_in_64_bits(case):
    net, X = case()
    firmware, rng = firmware_of(net, "integers"), np.random.default_rng(0)
    steps = firmware.program.readings.steps
    codes = steps.codes(X, "float32")
    odd = rng.choice([steps.gap, steps.gap + 1, -1, 0, 3, steps.bad - 1, steps.bad], codes.shape)
    anything = rng.integers(steps.gap, steps.bad, codes.shape)
    spoilt = [np.where(rng.random(codes.shape) < 0.3, other, codes) for other in (odd, anything)]
    codes = np.vstack([codes, *spoilt]).astype(codes.dtype)
    np.testing.assert_array_equal(predictor(firmware)(codes), firmware.program.labels_of(codes))


def test_every_code_of_one_column_is_right_at_both_ends_of_its_cell():
    net, _ = random_net(seed=3, d=1, n=4, k=2, percent=3)
    firmware = firmware_of(net, "integers")
    steps, codes = firmware.program.readings.steps, np.arange(-32766, 32767)[:, None]
    labels = firmware.compile()(steps.offset + codes * steps.step)["label"]
    answered = labels < net.k
    assert set(labels) == {0, 1, 2}
    for end in (-9 / 16, 9 / 16):
        exact = exact_labels(net, steps.offset + (codes + end) * steps.step)
        np.testing.assert_array_equal(labels[answered], exact[answered])


def test_no_two_counts_within_the_tolerance_get_different_classes():
    X = np.random.default_rng(0).integers(200, size=(300, 2)).astype(float)
    net = net_on(X, Space.of(X, Moves.within(np.full(2, 1.5)), "float32"))
    grid = np.indices((240, 240)).reshape(2, -1).T - 20.0
    labels = firmware_of(net, "integers", [0, 1]).compile()(grid)["label"].reshape(240, 240)
    windows = np.lib.stride_tricks.sliding_window_view(labels, (4, 4))
    assert (labels < 2).mean() > 0.8
    assert not ((windows == 0).any(axis=(2, 3)) & (windows == 1).any(axis=(2, 3))).any()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "compiler", [["c++", "-x", "c++"], ["avr-gcc", "-std=c99", "-mmcu=atmega328p"]], ids=str
)
def test_it_compiles_as_cpp_and_where_int_has_16_bits(compiler, target, tmp_path):
    if not shutil.which(compiler[0]):
        pytest.skip(f"needs {compiler[0]}")
    for name, content in firmware_of(long_tails()[0], target).files.items():
        (tmp_path / name).write_bytes(content)
    command = [*compiler, *WARNINGS, "-fsyntax-only", "m.c"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr == ""
