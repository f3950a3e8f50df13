"""Small nets, cut into as many steps and tiles as large ones are."""

from dataclasses import replace

import numpy as np
import pytest

from smnn_compile.bounds.lines import _rectified_rounding, evidence_error
from smnn_compile.geometry.space import Space
from smnn_compile.kinds import to_ir
from smnn_compile.nets.lines import plane
from smnn_compile.nets.lines.net import LineNet
from smnn_compile.nets.lines.rectified import rectified
from smnn_compile.nets.lines.stack import Stack
from smnn_compile.targets.onnx.schedule import schedule
from smnn_compile.targets.onnx.tensors import ops
from smnn_compile.verify.reference import lines as reference
from tests.support import run_graph


def random_net(d, dtype, tile):
    rng, P = np.random.default_rng(d), plane.order_for(d)
    shapes = [(P * P + P, P, 6, 2), (P * P, 2 * P + 2, 8, 3), (P + 1, 2 * P, 4, 3)]
    stacks = (
        Stack(*(rng.normal(size=(n, *shape)) for shape in ((h, i), (h, 1), (o, h)))).astype(dtype)
        for n, i, h, o in shapes
    )
    space = Space.around(np.array([[-0.5] * d, [0.5] * d]), "none", 0.01, 2.0, dtype)
    net = LineNet(space, plane.place_features(d, rng), *stacks, rng.normal(size=3).astype(dtype))
    return replace(net, tile=tile)


def test_a_rectified_net_is_the_same_function():
    lines = random_net(10, "float64", 2048).lines
    x = np.random.default_rng(0).normal(size=(30, 5, 20))
    plain = lines.inner @ x + lines.bias
    plain[:, :3] = np.abs(plain[:, :3])
    inner, outer = rectified(lines)
    hidden = inner @ np.hstack([x, np.ones((30, 1, 20))])
    hidden[:, :3] = np.maximum(hidden[:, :3], 0)
    np.testing.assert_allclose(outer @ hidden, lines.outer @ plain, atol=1e-12)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("d", "tile", "step"), [(3, 1, 1), (10, 50, 60), (10, 2048, 60), (60, 170, 200), (60, 99, 3072)]
)
def test_any_steps_and_tiles_stay_within_the_bound(monkeypatch, d, tile, step, dtype):
    monkeypatch.setattr("smnn_compile.targets.onnx.schedule.lines.scores.STEP_VALUES", step)
    net = random_net(d, dtype, tile)
    X = (np.random.default_rng(0).random((50, d)) - 0.5).astype(dtype)
    graph, Z = schedule(to_ir(net)), net.space.place(X)
    run, (fixed, slope) = run_graph(graph), evidence_error(net)
    error = np.abs(run(X)["evidence"] - reference.scores(net, Z))
    assert (error <= fixed + slope * np.linalg.norm(Z, axis=1, keepdims=True)).all()
    assert run(X[:0])["evidence"].shape == (0, 3)

    # The bound counts on the outputs' products being no longer than a tile.
    layers = [(net.lines, net.width), *((stack, stack.folded) for stack, _ in net.heads)]
    sums = [
        node.inputs[0].shape[-1]
        for node in graph.nodes
        if node.op is ops.matmul and node.inputs[0].name in ("outer", "shortcut")
    ]
    assert len(sums) >= len(layers)
    assert max(sums) <= max(stack.tiles(tile)[0].stop * units for stack, units in layers)


@pytest.mark.parametrize("bias", [0, 1000])
def test_the_rectified_nets_round_within_their_own_bound(bias):
    rng = np.random.default_rng(0)
    shapes = (6, 4, 2), (6, 4, 1), (6, 3, 4)
    inner, offsets, outer = (rng.normal(size=shape) for shape in shapes)
    lines = Stack(inner, bias * offsets, outer).astype("float32")
    x = rng.normal(size=(6, 2, 500)).astype(np.float32)
    hidden = lines.inner @ x.astype(float) + lines.bias
    exact = lines.outer @ np.hstack([np.abs(hidden[:, :2]), hidden[:, 2:]])

    first, second = (layer.astype(np.float32) for layer in rectified(lines))
    hidden = first @ np.hstack([x, np.ones((6, 1, 500), np.float32)])
    found = second @ np.hstack([np.maximum(hidden[:, :2], 0), hidden[:, 2:]])
    space = Space.around(np.eye(3), "none", 0.1, 2.0, "float32")
    fixed, slope = _rectified_rounding(space, lines, np.array([0.0, 1.0]))
    errors, sizes = (np.linalg.norm(part, axis=(0, 1)) for part in (found - exact, x))
    assert 0.005 < (errors / (fixed + slope * sizes)).max() < 1
