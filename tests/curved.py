"""Curved nets with random curves and planes, for tests of what takes one."""

import numpy as np

from smnn_compile.geometry.curves import Curves
from smnn_compile.geometry.moves import Moves, Percent
from smnn_compile.geometry.space import Box, Space
from smnn_compile.nets.curved.net import CurvedNet
from smnn_compile.rounding.floats import to_grid

FORMS = {
    "two planes": {"n": 2, "k": 2},
    "every pair": {"n": 9, "d": 6, "percent": 2, "explains": True},
    "norm 2": {"norm": 2, "dtype": "float64", "explains": True},
    "cheap test": {"n": 40, "retested": 0, "norm": 1, "explains": True},
    "retested": {"n": 40, "d": 5, "retested": 4, "percent": 1},
    "wide": {"d": 130, "n": 4, "explains": True},
    "wide, in a grid": {"d": 130, "n": 4, "ramps": 3, "explains": True},
    "wide, retested": {"d": 130, "n": 12, "retested": 8},
}


def random_net(seed=0, d=3, n=6, k=3, norm=np.inf, percent=0, dtype="float32", ramps=1, **fields):
    """The net, and 200 rows of about its range, which is −2 to 10. A curve has `ramps` to 4."""
    rng = np.random.default_rng(seed)
    X = to_grid(rng.random((200, d)) * 12 - 2, dtype)
    moves, box = Moves(float(norm), 2.0, np.full(d, 0.05)), None
    if percent:
        shares = Percent(moves.units, np.full(d, percent / 100))
        moves = Moves(np.inf, 2.0, shares.fixed + 13 * shares.share, shares)
        box = Box(np.full(d, -12.5), np.full(d, 12.5))
    counts = rng.integers(ramps, 5, d)
    knots = [np.sort(rng.random(count + 1)) * 12 - 2 for count in counts]
    curves = Curves(
        np.repeat(np.arange(d), counts),
        np.concatenate([ends[:-1] for ends in knots]),
        np.concatenate([ends[1:] for ends in knots]),
        rng.random(counts.sum()) + 0.1,
    )
    vertices = curves(X[rng.permutation(len(X))[:n]]) + 0.1 * rng.standard_normal((n, d))
    planes, biases = to_grid(4 * vertices, dtype), to_grid(-2 * (vertices**2).sum(axis=1), dtype)
    labels = np.sort(np.arange(n) % k)
    return CurvedNet(Space.of(X, moves, dtype, box), k, curves, planes, biases, labels, **fields), X
