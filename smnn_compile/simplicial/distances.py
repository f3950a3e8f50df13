"""Distances from x to vertices as graph nodes, by differences or by one product."""

import numpy as np

from smnn_compile.ir import Node, constant, ops
from smnn_compile.robust import norms
from smnn_compile.robust.neighbours import most_points, nearest_rivals
from smnn_compile.robust.space import Space

# Differences are taken this many axes at a time, which bounds a batch's memory.
AXES_AT_ONCE = 4
# In norms 1 and inf no product gives ‖p − q‖∗, so that method needs a table of n² of them.
# Past a few hundred vertices it is worth its size only with many features.
TABLED_VERTICES, MOST_TABLED_VERTICES, MANY_FEATURES = 640, 4096, 32


def difference_error(space: Space) -> float:
    """The relative slack of the band's test on differences: two sums of d terms, and the test."""
    return space.gamma(2 * space.d + 20)


def product_error(space: Space) -> float:
    """γ such that ‖q‖² − 2z·q, through the band's test, is off by at most γ(2‖q‖² + ‖z‖²)."""
    return space.gamma(space.d + 12)


def product_suffices(space: Space, vertices: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the product's slack is so small that 97% of the separation still keeps each label."""
    most = MOST_TABLED_VERTICES if space.d > MANY_FEATURES else TABLED_VERTICES
    if space.r > 0 and space.norm != 2 and len(vertices) > most:
        return False
    V = space.place(vertices)
    sample = np.arange(0, len(V), -(-(len(V) ** 2) // most_points(space.d, 2) ** 2))
    rivals = nearest_rivals(V, labels, rows=sample)
    squares = np.einsum("ij,ij->i", V, V)
    slack = 16 * product_error(space) * np.maximum(squares[sample], squares[rivals.index])
    return bool((slack <= 0.025 * rivals.distance * np.maximum(rivals.distance, space.r)).all())


def by_axes(points: np.ndarray, space: Space, name: str) -> list[Node]:
    """Rows of points, [rows, m, d] → constants [rows, axes, m], for a few axes each."""
    groups = np.split(points, range(AXES_AT_ONCE, space.d, AXES_AT_ONCE), axis=2)
    return [constant(group.transpose(0, 2, 1), space.dtype, name) for group in groups]


def squared_distances(space: Space, x: Node, groups: list[Node]) -> Node:
    """[N, m]: ‖x − q‖₂² for raw x, [N, d], and the points of `by_axes`."""
    return _fold_axes(space, x, groups, 2.0)


def dual_distances(space: Space, p: Node, groups: list[Node]) -> Node:
    """[N, m]: ‖p − q‖∗."""
    total = _fold_axes(space, p, groups, norms.DUAL[space.norm])
    return ops.sqrt(ops.add(total, space.underflow)) if space.norm == 2 else total


def _fold_axes(space: Space, x: Node, groups: list[Node], power: float) -> Node:
    reduce, join = (ops.reduce_max, ops.maximum) if power == np.inf else (ops.reduce_sum, ops.add)
    total = None
    for start, q in zip(range(0, space.d, AXES_AT_ONCE), groups, strict=True):
        axes, m = q.shape[1:]
        part = ops.reshape(ops.cut(x, axis=1, start=start, stop=start + axes), shape=(axes, 1))
        weights = space.weights[start : start + axes, None]
        # Taking the size first stops runtimes from multiplying the difference out.
        size = ops.mul(ops.absolute(ops.sub(q, part)), np.repeat(weights, m if m <= 512 else 1, 1))
        term = reduce(ops.mul(size, size) if power == 2 else size, axis=1)
        total = term if total is None else join(total, term)
    assert total is not None
    return total
