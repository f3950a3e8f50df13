"""Give the rivals that fail the band a second test, with spans that the ranges narrow."""

import math
from typing import NamedTuple

import numpy as np

from smnn_compile.geometry.space import Space
from smnn_compile.ir import Node, constant, ops
from smnn_compile.rounding.floats import tiny


class Vertices(NamedTuple):
    """What the second test needs of a strategy. Arrays have a row for each column of `squares`."""

    squares: Node  # [N, columns] as in the band's tiles
    items: np.ndarray  # which vertex each column is; some are repeated
    labels: np.ndarray
    tiled: np.ndarray  # the columns of the band's tiles, one tile after another
    p: Node  # [N] the nearest vertex's column
    points: Node  # [columns, d]
    scale: np.ndarray | None  # takes differences of points to working coordinates, if they need it
    # What rounding adds to a span: p's share, [N, 1], and each q's.
    slack: tuple[Node, np.ndarray] | None = None


def narrowing_error(space: Space) -> float:
    """The relative slack of a narrowed span: its own sums, and its share of the test's errors."""
    return space.errors.narrowing


def narrowing_loss(space: Space) -> float:
    """The most that underflow can take from a narrowed span."""
    return float(space.underflow + 2 * space.widths.max() * np.sqrt(space.underflow))


def narrowed_spans(space: Space, x: Node, vertices: Vertices, q: Node) -> Node:
    """[N, m]: at least the narrowed span(p − q), for the columns q, [N, m] or [1, m]."""
    d, width, raised = space.d, space.widths.max(), 1 + narrowing_error(space)
    # Each column comes twice, for a move down and a move up. Only one has a slope above 0.
    points = ops.concat(vertices.points, ops.mul(vertices.points, -1.0), axis=1)
    own = ops.reshape(ops.gather(points, vertices.p), shape=(1, 2 * d))
    slopes = ops.relu(ops.sub(own, ops.gather(points, q))).named("slopes")
    if vertices.scale is not None:
        slopes = ops.mul(slopes, np.tile(vertices.scale, 2))

    def summed(terms: Node, weights: Node) -> Node:
        return ops.reshape(
            ops.matmul(terms, ops.reshape(weights, shape=(2 * d, 1))), shape=q.shape[1:]
        )

    near, rooms = _rooms(space, x)
    cramped = ops.mul(rooms, np.tile(2 * raised * space.weights, 2))
    # The greatest width is multiplied in last, or a small one would underflow when squared.
    power = 2 if space.norm == 2 else 1
    shares = np.maximum(np.tile(space.widths / width, 2) ** power, tiny(space.dtype))
    free = ops.mul(ops.sub(1.0, ops.cast(near, dtype=space.dtype)), shares)
    if space.norm == math.inf:
        spans = summed(slopes, ops.add(cramped, ops.mul(free, width * raised)))
    else:
        if space.norm == 2:
            rest = ops.sqrt(summed(ops.mul(slopes, slopes), free))
        else:
            rest = ops.reduce_max(ops.mul(slopes, ops.reshape(free, shape=(1, 2 * d))), axis=2)
        spans = ops.add(summed(slopes, cramped), ops.mul(rest, width * raised))
    if vertices.slack is not None:
        of_p, of_q = vertices.slack
        spans = ops.add(spans, ops.add(of_p, ops.gather(constant(of_q, space.dtype), q)))
    return ops.add(spans, narrowing_loss(space)).named("narrowed_spans")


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


def padded(n: int) -> tuple[int, int]:
    """A nearly square grid with room for n flags."""
    size = math.isqrt(n - 1) + 1
    return -(-n // size), size


def first_flagged(flags: Node, count: int) -> tuple[Node, Node]:
    """The positions of the first few 1s in a grid of flags, [N, count], and their total, [N, 1].

    The i-th is where the running total first exceeds i: find its row of the grid, and then its
    place in that row. All values are small whole numbers, so nothing rounds.
    """
    (rows, size), dtype = flags.shape[1:], flags.dtype.name
    ranks = np.arange(float(count))[:, None]

    def running(x: Node) -> Node:
        steps = np.arange(float(x.shape[2]))
        upper = ops.at_most(constant(steps[:, None], dtype), steps)
        return ops.matmul(x, ops.cast(upper, dtype=dtype))

    def passed(totals: Node) -> Node:
        return ops.cast(ops.at_most(totals, ranks), dtype=dtype)

    counts = ops.reshape(ops.reduce_sum(flags, axis=2), shape=(1, rows))
    after = running(counts)
    before, earlier = ops.sub(after, counts), passed(after)
    totals = ops.add(running(flags), ops.reshape(before, shape=(rows, 1)))
    in_row = ops.matmul(ops.sub(passed(before), earlier), totals)
    row, place = (ops.reduce_sum(part, axis=2) for part in (earlier, passed(in_row)))
    # Where the 1s have run out, the last position stands in.
    position = ops.clip(ops.add(ops.mul(row, float(size)), place), limit=rows * size - 1.0)
    return ops.cast(position, dtype="int32"), ops.reduce_sum(counts, axis=2)
