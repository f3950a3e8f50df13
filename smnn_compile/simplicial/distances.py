"""Distances from x to vertices as graph nodes, by differences or by one product."""

import functools

import numpy as np

from smnn_compile.ir import Node, constant, ops
from smnn_compile.robust import norms
from smnn_compile.robust.neighbours import most_points, nearest_rivals
from smnn_compile.robust.rounding import underflow
from smnn_compile.robust.space import Space

# Differences are taken in this many groups of axes, which bounds both memory and the graph.
AXIS_GROUPS = 32
# In norms 1 and inf no product gives ‖p − q‖∗, so that method needs a table of n² of them.
# Past a few hundred vertices it is worth its size only with many features.
TABLED_VERTICES, MOST_TABLED_VERTICES, MANY_FEATURES = 640, 4096, 32


def difference_error(space: Space) -> float:
    """The relative slack of the band's test on differences: two sums of d terms, the test,
    and what the band's width leaves of the input's rounding.
    """
    return space.gamma(2 * space.d + 24)


def product_error(space: Space) -> float:
    """γ such that ‖q‖² − 2z·q, through the band's test, is off by at most γ(2‖q‖² + ‖z‖²)."""
    # The biases are found in float64, so a float64 file has their rounding to cover too.
    return space.gamma(space.d + 18 if space.dtype == "float32" else 2 * space.d + 24)


def most_tabled(space: Space) -> int:
    return MOST_TABLED_VERTICES if space.d > MANY_FEATURES else TABLED_VERTICES


def product_suffices(space: Space, vertices: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the product's slack is so small that 97% of the separation still keeps each label."""
    if space.radius > 0 and space.norm != 2 and len(vertices) > most_tabled(space):
        return False
    V = space.place(vertices)
    sample = np.arange(0, len(V), -(-(len(V) ** 2) // most_points(space.d, 2) ** 2))
    rivals = nearest_rivals(V, labels, rows=sample)
    squares = np.einsum("ij,ij->i", V, V)
    slack = 16 * product_error(space) * np.maximum(squares[sample], squares[rivals.which])
    return bool(
        (slack <= 0.025 * rivals.distance * np.maximum(rivals.distance, space.widths.min())).all()
    )


def by_axes(points: np.ndarray, space: Space, name: str) -> list[Node]:
    """Rows of points, [rows, m, d] → a constant [rows, axes, m] for each group of axes."""
    groups = np.array_split(points, min(space.d, AXIS_GROUPS), axis=2)
    return [constant(group.transpose(0, 2, 1), space.dtype, name) for group in groups]


def split_axes(x: Node, groups: list[Node]) -> list[Node]:
    """[N, d] → [N, axes, 1] for each group."""
    stops = np.cumsum([group.shape[1] for group in groups]).tolist()
    parts = (ops.cut(x, axis=1, start=a, stop=b) for a, b in zip([0, *stops], stops, strict=False))
    return [ops.reshape(part, shape=(part.shape[1], 1)) for part in parts]


def squared_distances(space: Space, x: list[Node], groups: list[Node]) -> Node:
    """[N, m]: ‖x − q‖₂², for raw points that are split by axes."""
    return _fold_axes(space.weights, x, groups, 2.0)


def dual_distances(space: Space, p: list[Node], groups: list[Node]) -> Node:
    """[N, m]: the spans of p − q, over the greatest width, which keeps them from underflow."""
    weights = np.maximum(
        space.weights * (space.widths / space.widths.max()), underflow(space.dtype)
    )
    total = _fold_axes(weights, p, groups, norms.DUAL[space.norm])
    return ops.sqrt(total) if space.norm == 2 else total


def _fold_axes(weights: np.ndarray, x: list[Node], groups: list[Node], power: float) -> Node:
    reduce, join = (ops.reduce_max, ops.maximum) if power == np.inf else (ops.reduce_sum, ops.add)
    terms, start = [], 0
    for part, q in zip(x, groups, strict=True):
        axes, m = q.shape[1:]
        size = ops.sub(q, part)
        # Taking the size first also stops runtimes from multiplying out a constant's difference.
        if power != 2 or q.value is not None:
            size = ops.absolute(size)
        size = ops.mul(size, weights[start : start + axes, None])
        term = ops.mul(size, size) if power == 2 else size
        terms.append(ops.reshape(term, shape=(m,)) if axes == 1 else reduce(term, axis=1))
        start += axes
    return functools.reduce(join, terms)
