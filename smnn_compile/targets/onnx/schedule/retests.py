"""Give a second, dearer test to the first few rivals that fail a cheap one."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from smnn_compile.targets.onnx.schedule.blocks import Blocks
from smnn_compile.targets.onnx.tensors import Node, constant, ops

# Added to the clearances of p's own class, so that none of them is the least.
OWN_CLASS_OFFSET = 2.0**60


class FirstTests(NamedTuple):
    clearances: Node  # [N, m], with p's own class and any repeats exempt
    columns: np.ndarray  # [m] of the vertex that each tests
    vertices: int
    retested: int


def without_own_class(values: Node, labels: Node, label: Node) -> Node:
    own = ops.equality_mask(labels, label, dtype=values.dtype.name)
    return ops.add(values, ops.mul(own, OWN_CLASS_OFFSET))


def once_each(
    clearances: Node, columns: np.ndarray, blocks: Blocks, label: Node, retested: int
) -> FirstTests:
    """Each vertex is taken once, or its repeats would use up the second tests."""
    places = np.unique(blocks.items[columns], return_index=True)[1]
    n = len(places)
    if retested < n:
        places = np.resize(places, math.prod(_padded(n)))
    labels = np.empty(blocks.members.size, np.int32)
    labels[blocks.columns] = blocks.labels[:, None]
    classes = constant(np.arange(labels.max() + 1)[:, None], np.int32, "classes")
    of_places = constant(labels[columns[places]], name="labels")
    own = ops.equality_mask(classes, of_places, dtype=clearances.dtype.name)
    exempt = ops.mul(ops.add(own, 1.0 * (np.arange(len(places)) >= n)), OWN_CLASS_OFFSET)
    taken = ops.gather(clearances, constant(places, np.int32, "places"), axis=1)
    taken = ops.add(taken, ops.gather(exempt, ops.reshape(label, shape=())))
    return FirstTests(taken, columns[places], n, min(retested, n))


def with_second_tests(first: FirstTests, nearest: Node, second: Callable[[Node], Node]) -> Node:
    """Each clearance, or the `second` of its column if that is greater and it is retested."""
    plain = first.clearances
    failed = ops.cast(ops.at_most(plain, nearest), dtype=plain.dtype.name).named("failed")
    grid = _padded(first.vertices) if first.retested < first.vertices else (1, first.vertices)
    chosen = _first_flagged(ops.reshape(failed, shape=grid), first.retested)
    q = ops.gather(constant(first.columns, np.int32, "columns"), chosen).named("retested")
    return ops.put(plain, chosen, ops.maximum(ops.pick(plain, chosen, axis=1), second(q)), axis=1)


def _padded(n: int) -> tuple[int, int]:
    """A nearly square grid with room for n flags."""
    size = math.isqrt(n - 1) + 1
    return -(-n // size), size


def _first_flagged(flags: Node, count: int) -> Node:
    """The positions of the first few 1s in a grid of flags, [N, count].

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
    return ops.cast(position, dtype="int32")
