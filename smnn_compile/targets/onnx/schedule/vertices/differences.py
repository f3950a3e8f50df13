"""Squares and spans as sums over raw differences. Their rounding shrinks with the distances."""

import functools

import numpy as np

from smnn_compile.bounds.band import span_weights
from smnn_compile.geometry import norms
from smnn_compile.geometry.space import Space
from smnn_compile.targets.onnx.tensors import Node, constant, ops

# Differences are taken in this many groups of axes, which bounds both memory and the graph.
AXIS_GROUPS = 32


def by_axes(points: np.ndarray, space: Space, name: str) -> list[Node]:
    """Rows of points, [rows, m, d] → a constant [rows, axes, m] for each group of axes."""
    groups = np.array_split(points, min(space.d, AXIS_GROUPS), axis=2)
    return [constant(group.transpose(0, 2, 1), space.dtype, name) for group in groups]


def split_axes(x: Node, groups: list[Node]) -> list[Node]:
    """[N, d] → [N, axes, 1] for each group."""
    stops = np.cumsum([group.shape[1] for group in groups]).tolist()
    parts = (ops.cut(x, axis=1, start=a, stop=b) for a, b in zip([0, *stops], stops, strict=False))
    return [ops.reshape(part, shape=(part.shape[1], 1)) for part in parts]


def squares(space: Space, x: Node, groups: list[Node]) -> Node:
    return _fold_axes(space.weights, split_axes(x, groups), groups, 2.0).named("values")


def spans(space: Space, p: list[Node], groups: list[Node]) -> Node:
    weights, width = span_weights(space)
    total = _fold_axes(weights, p, groups, norms.DUAL[space.norm])
    return ops.mul(ops.sqrt(total) if space.norm == 2 else total, width).named("spans")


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
