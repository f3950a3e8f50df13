"""Give the rivals that fail the band a second test, with spans that the ranges narrow."""

import numpy as np

from smnn_compile.bounds.band import greatest_width, span_blur, square_loss
from smnn_compile.geometry.space import Space
from smnn_compile.rounding.floats import tiny
from smnn_compile.targets.onnx.schedule.vertices.spans import Terms
from smnn_compile.targets.onnx.schedule.vertices.squares import Squares
from smnn_compile.targets.onnx.tensors import Node, constant, ops


def lowered_values(squares: Squares, terms: Terms) -> Node:
    """Each vertex's value, less the slack that a narrowed span leaves out."""
    space = squares.space
    if not squares.by_product:
        return ops.sub(squares.values, square_loss(space))
    blur = span_blur(space, squares.V)
    of_p = constant(blur[:, None] + square_loss(space), space.dtype, "blur")
    of_p = of_p if terms.own_slack is None else ops.add(of_p, terms.own_slack)
    return ops.sub(squares.values, ops.add(ops.gather(of_p, squares.p), blur)).named("lowered")


def narrowed_spans(squares: Squares, q: Node) -> Node:
    """[N, m]: the narrowed span(p − q), raised, for the columns q, [N, m] or [1, m]."""
    space = squares.space
    d, width, raised = space.d, greatest_width(space), 1 + space.errors.narrowing
    # Each column comes twice, for a move down and a move up. Only one has a slope above 0.
    if squares.by_product:
        # The planes are −2q, so these slopes are twice too steep.
        falling, raised = ops.cut(squares.planes, axis=1, start=0, stop=d), raised / 2
        points = ops.concat(ops.mul(falling, -1.0), falling, axis=1)
    else:
        points = ops.concat(squares.points, ops.mul(squares.points, -1.0), axis=1)
    own = ops.reshape(ops.gather(points, squares.p), shape=(1, 2 * d))
    slopes = ops.relu(ops.sub(own, ops.gather(points, q))).named("slopes")
    if not squares.by_product:
        slopes = ops.mul(slopes, np.tile(space.weights, 2))

    def summed(terms: Node, weights: Node) -> Node:
        return ops.reshape(
            ops.matmul(terms, ops.reshape(weights, shape=(2 * d, 1))), shape=q.shape[1:]
        )

    near, rooms = _rooms(space, squares.row.x)
    cramped = ops.mul(rooms, np.tile(2 * raised * space.weights, 2))
    # The greatest width is multiplied in last, or a small one would underflow when squared.
    power = 2 if space.norm == 2 else 1
    shares = np.maximum(np.tile(space.widths / width, 2) ** power, tiny(space.dtype))
    free = ops.where(near, constant(0, space.dtype), shares)
    if space.norm == 2:
        rest = ops.sqrt(summed(ops.mul(slopes, slopes), free))
    elif space.norm == 1:
        rest = ops.reduce_max(ops.mul(slopes, ops.reshape(free, shape=(1, 2 * d))), axis=2)
    else:
        rest = summed(slopes, free)
    return ops.add(summed(slopes, cramped), ops.mul(rest, width * raised)).named("narrowed_spans")


def _rooms(space: Space, x: Node) -> tuple[Node, Node]:
    """[N, 2d]: whether each end is near, and the raw distance to it if so, or else 0."""
    low, high = space.ends
    ends, weights = np.concatenate([low, -high]), np.tile(space.weights, 2)
    limits = np.tile(space.little_room, 2)
    # An end that no row in the enclosure is near might overflow, so it is left out.
    away = np.concatenate([space.centre, -space.centre]) - ends
    within = away < (2 * space.reach + limits) / weights
    largest = float(np.finfo(space.dtype).max)
    rooms = ops.sub(ops.concat(x, ops.mul(x, -1.0), axis=1), np.where(within, ends, 0))
    near = ops.greater(np.where(within, np.minimum(limits / weights, largest), -largest), rooms)
    return near, ops.where(near, rooms, 0.0).named("rooms")
