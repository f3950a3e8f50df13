"""Where a mistake would show in a line net."""

import numpy as np

from smnn_compile.geometry import norms
from smnn_compile.nets.lines.net import LineNet


def landmarks(net: LineNet, rng: np.random.Generator, count: int) -> np.ndarray:
    """Points throughout the data's ball, and on the way from one class to another."""
    a, b = crossings(net, rng, count // 8)
    shares = rng.random((8, len(a), 1))
    return np.asarray((a * shares + b * (1 - shares)).reshape(-1, net.space.d))


def crossings(net: LineNet, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    directions = norms.steepest(rng.standard_normal((2 * count, net.space.d)), 2)
    points = directions * rng.random((2 * count, 1)) * net.space.reach * 0.7
    return points[:count], points[count:]
