"""Float code at its last answered floats, for nets in which one kind of rounding prevails."""

from dataclasses import replace

import numpy as np
import pytest

from smnn_compile.geometry.curves import Curves
from smnn_compile.geometry.moves import Moves
from smnn_compile.geometry.space import Box, Space
from smnn_compile.kinds import explaining
from smnn_compile.nets.curved.net import CurvedNet
from smnn_compile.nets.simplicial.net import SimplicialNet
from smnn_compile.rounding.floats import to_grid
from smnn_compile.verify.checks import Effort, check_runners
from tests.targets.c.test_curves import firmware_of

EFFORT = Effort(probes=160, pairs=1, rounds=0, edges=300)


def witness(apart, share, norm=2.0, box=None, n=2, d=3):
    """Vertices this far apart in a unit cube, and a radius that is this share of their distance."""
    V = to_grid(apart * np.random.default_rng(0).uniform(-1, 1, (n, d)), "float32")
    v = V[0] - V[1]
    radius = share * (v @ v) / np.linalg.norm(v, {1: np.inf, 2: 2, np.inf: 1}[norm])
    moves = Moves(norm, radius, np.ones(d))
    space = Space.of(np.outer([-1, 1], np.ones(d)), moves, "float32", box)
    space = space.covering_inputs(np.abs(V).max(axis=0))
    return SimplicialNet(space, 2, V, np.arange(n) % 2, tau=2.0, retested=2 * (box is not None))


def curved(centre=0.0, common=0.0, tolerance=0.01, size=1.0):
    """Two planes, with this much in common, on one ramp for each of three features."""
    rng, X = np.random.default_rng(0), centre + size * np.outer([-1, 1], np.ones(3))
    space = Space.of(X, Moves.within(np.full(3, size * tolerance)), "float32")
    ramps = Curves(np.arange(3), *X + size * rng.uniform(0, 0.1, (2, 3)), np.ones(3))
    planes = to_grid(common + np.outer([0, 1], [0.7, -1.1, 0.4]), "float32")
    return CurvedNet(space, 2, ramps, planes, np.zeros(2), np.arange(2))


NETS = {
    "squares": lambda: witness(1e-2, 1e-3),
    "spans": lambda: witness(0.5, 0.9),
    "spans, norm 1": lambda: witness(0.5, 0.9, 1.0),
    "narrowed spans": lambda: witness(0.5, 1.2, np.inf, Box(np.full(3, -0.5), np.full(3, 0.5))),
    "underflow": lambda: witness(1e-21, 0.1),
    "estimates": lambda: witness(1e-4, 0.1, n=16, d=8),
    "scores": lambda: curved(common=300, tolerance=1e-4),
    "inputs": lambda: curved(centre=3000),
    "retested": lambda: replace(curved(tolerance=0.2), retested=1),
}


@pytest.mark.parametrize("explained", [False, True])
@pytest.mark.parametrize("name", NETS)
def test_the_last_floats_pass_the_exact_check(name, explained):
    firmware = firmware_of(explaining(NETS[name]()) if explained else NETS[name](), "floats")
    result = check_runners(firmware.oracle, {"C": firmware.compile(["-O0"])}, [], EFFORT)
    assert result.problems == []
    assert result.exact_rows > 50 or name == "underflow"
