"""Where a mistake would show in a curved net."""

import numpy as np
from scipy.special import expit

from smnn_compile.nets.curved.net import CurvedNet


def landmarks(net: CurvedNet, rng: np.random.Generator, count: int) -> np.ndarray:
    """Points on the way from one class to another, some with a cell at a knot of its box."""
    space, curves = net.space, net.curves
    a, b = crossings(net, rng, count // 8)
    shares = rng.random((8, len(a), 1))
    X = (a * shares + b * (1 - shares)).reshape(-1, space.d) / space.weights + space.centre
    rows = np.flatnonzero(rng.random(len(X)) < 0.3)
    ramps = rng.integers(len(curves.feature), size=len(rows))
    cells = rows, curves.feature[ramps]
    X[cells] = np.where(rng.random(len(rows)) < 0.5, curves.start[ramps], curves.stop[ramps])
    X[cells] += space.moves.half_at(X)[cells] * rng.choice([-1, 0, 1], len(rows))
    return space.place(X)


def crossings(
    net: CurvedNet, rng: np.random.Generator, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each end leans towards the corner at which some vertex does best."""
    pulls = (net.planes - net.planes.mean(axis=0)) * net.curves.top
    pulls /= np.abs(pulls).mean() or 1
    leaning = pulls[rng.integers(len(pulls), size=2 * count)] * rng.random((2 * count, 1)) * 2
    shares = expit(leaning + rng.standard_normal(leaning.shape))
    Z = net.space.place(net.curves.inverse(shares * net.curves.top))
    return Z[:count], Z[count:]
