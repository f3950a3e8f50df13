"""Where a mistake would show in a simplicial-map net."""

import numpy as np

from smnn_compile.geometry import norms
from smnn_compile.geometry.neighbours import RivalSearch
from smnn_compile.nets.simplicial.net import SimplicialNet


def landmarks(net: SimplicialNet, rng: np.random.Generator, count: int) -> np.ndarray:
    """Vertices, points on faces of every dimension, and both sides of the band's edges."""
    share = count // 4
    points = [net.space.place(net.vertices[rng.permutation(len(net.vertices))[:share]])]
    if net.mesh is not None:
        simplices = net.mesh.simplices[rng.integers(len(net.mesh.simplices), size=share)]
        corners = net.mesh.points[simplices]
        weights = rng.random(simplices.shape) * (rng.random(simplices.shape) < 0.7)
        # The enclosing corners are far away, so only a little of them keeps a point in range.
        weights *= np.where(norms.length(net.space.place(corners), 2) > net.space.reach, 0.1, 1)
        weights[:, 0] += weights.sum(axis=1) == 0
        weights /= weights.sum(axis=1, keepdims=True)
        points.append(np.einsum("si,sij->sj", weights, net.space.place(corners)))
    middle, step = _bisectors(net, rng, 2 * share)
    factors = rng.choice([0, 0.5, 0.99, 0.9999, 1, 1.0001, 1.01, 1.5], (len(step), 1))
    return np.vstack([*points, middle + step * factors * rng.choice([-1, 1], factors.shape)])


def crossings(
    net: SimplicialNet, rng: np.random.Generator, count: int
) -> tuple[np.ndarray, np.ndarray]:
    middle, step = _bisectors(net, rng, count)
    step *= rng.choice([1.001, 1.05, 1.5, 3], (len(step), 1))
    return middle + step, middle - step


def _bisectors(
    net: SimplicialNet, rng: np.random.Generator, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Points midway between rival vertices, and the shortest steps to the band's edge."""
    V = net.space.place(net.vertices)
    p = rng.integers(len(V), size=count)
    # Climbing to a rival's rival finds pairs that face each other with nothing between.
    distinct, which = np.unique(p, return_inverse=True)
    search = RivalSearch(V, net.labels)
    p = search.of(distinct).which
    q = search.of(p).which
    a, b = V[p[which]], V[q[which]]
    space = net.space
    widths = space.widths if space.radius else norms.length(a - b, space.norm)[:, None] / 2
    return (a + b) / 2, norms.steepest((a - b) * widths, space.norm) * widths / 2
