"""Float code at its last answered floats, for nets in which one kind of rounding prevails."""

import numpy as np
import pytest

from smnn_compile.bounds.margins import Tie
from smnn_compile.geometry.curves import Curves
from smnn_compile.geometry.moves import Moves
from smnn_compile.geometry.norms import DUAL
from smnn_compile.geometry.space import Box, Space
from smnn_compile.kinds import explaining, to_ir
from smnn_compile.nets.curved.net import CurvedNet
from smnn_compile.nets.simplicial.net import SimplicialNet
from smnn_compile.rounding.floats import to_grid
from smnn_compile.targets.c import floating
from smnn_compile.verify.checks import Effort, check_runners
from tests.targets.c.test_curves import firmware_of
from tests.targets.c.test_rules import answers

EFFORT = Effort(probes=160, pairs=1, rounds=0, edges=300)


def witness(apart, share, norm=2.0, box=None, n=2, centre=0.0):
    """Vertices this far apart in a unit cube. The radius is a share of the most that keeps them."""
    V = to_grid(centre + apart * np.random.default_rng(0).uniform(-1, 1, (n, 3)), "float32")
    v = (V[::2, None] - V[1::2]).reshape(-1, 3)
    radius = share * (np.square(v).sum(axis=1) / np.linalg.norm(v, DUAL[norm], axis=1)).min()
    moves = Moves(norm, radius, np.ones(3))
    space = Space.of(centre + np.outer([-1, 1], np.ones(3)), moves, "float32", box)
    space = space.covering_inputs(np.abs(V).max(axis=0))
    return SimplicialNet(space, 2, V, np.arange(n) % 2, tau=2.0, retested=2 * (box is not None))


def curved(centre=0.0, common=0.0, tolerance=0.01):
    """Two planes, with this much in common, on one ramp for each of three features."""
    rng, X = np.random.default_rng(0), centre + np.outer([-1, 1], np.ones(3))
    space = Space.of(X, Moves.within(np.full(3, tolerance)), "float32")
    ramps = Curves(np.arange(3), *X + rng.uniform(0, 0.1, (2, 3)), np.ones(3))
    planes = to_grid(common + np.outer([0, 1], [0.7, -1.1, 0.4]), "float32")
    return CurvedNet(space, 2, ramps, planes, np.zeros(2), np.arange(2))


NETS = {
    "squares": witness(1e-2, 1e-3),
    "spans": witness(0.5, 0.9),
    "narrowed spans": witness(0.5, 1.2, np.inf, Box(np.full(3, -0.5), np.full(3, 0.5))),
    "underflow": witness(1e-21, 0.1, n=12),
    "inputs": witness(0.5, 0.1, 1.0, n=12, centre=3000),
    "scores": curved(common=300, tolerance=1e-4),
    "curves' inputs": curved(centre=3000),
}


@pytest.mark.parametrize("name", NETS)
def test_the_last_floats_pass_the_exact_check(name):
    firmware = firmware_of(NETS[name], "floats")
    result = check_runners(firmware.oracle, {"C": firmware.compile(["-O0"])}, [], EFFORT)
    assert result.problems == []
    assert result.exact_rows > 50 or name == "underflow"  # there, no row may be answered


@pytest.mark.parametrize("tie", [Tie(0.1, 0, 0, 0), Tie(0, 0, 0.5, 0), Tie(0, 0, 0, 0.01)], ids=str)
def test_a_margin_and_its_floor_also_clear_whatever_could_tie_the_guess(tie, monkeypatch):
    monkeypatch.setattr(Tie, "of", lambda *_, **__: tie)
    net, X = explaining(witness(0.5, 0.3)), np.random.default_rng(0).uniform(-1, 1, (5000, 3))
    graph = to_ir(net).only("label", "guess", "margin")
    move = answers(floating.program(graph, "m"), X)["margin"] * net.space.unit
    V = net.space.place(net.vertices)
    near, far = np.sort(np.square(net.space.place(X)[:, None] - V).sum(axis=2)).T
    spare = far - near - 2 * move * np.linalg.norm(V[0] - V[1])
    assert (move > 0).mean() > 0.5
    assert (spare > tie.of_nearest * near + tie.of_move * move**2 + tie.fixed)[move > 0].all()
