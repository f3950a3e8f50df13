"""The curved net's compiled code, held to its definition in float64."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from smnn_compile.export.firmware import Firmware
from smnn_compile.geometry.curves import Curves
from smnn_compile.geometry.space import Space
from smnn_compile.kinds import to_ir
from smnn_compile.targets.onnx.schedule import schedule
from tests.curved import FORMS, random_net
from tests.support import run_graph
from tests.targets.c.test_floating import SANITIZED, assert_holds

TARGETS = ["floats"]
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
