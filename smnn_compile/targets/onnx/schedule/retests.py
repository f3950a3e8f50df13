"""Give a second, dearer test to the first few rivals that fail a cheap one."""

import math
from collections.abc import Callable

import numpy as np

from smnn_compile.targets.onnx.tensors import Node, constant, ops

# Added to the clearances of p's own class, so that none of them is the least.
OWN_CLASS_OFFSET = 2.0**60


def without_own_class(values: Node, labels: Node, label: Node) -> Node:
    own = ops.equality_mask(labels, label, dtype=values.dtype.name)
    return ops.add(values, ops.mul(own, OWN_CLASS_OFFSET))


def exemptions(vertices: np.ndarray, labels: np.ndarray, dtype: str) -> Node:
    """[k, m]: above 0 where a row of each class need not test a column, of these vertices.

    That is its own class, and every repeat of a vertex, which would use up the second tests.
    """
    classes = constant(np.arange(labels.max() + 1)[:, None], np.int32, "classes")
    own = ops.equality_mask(classes, constant(labels, np.int32, "labels"), dtype=dtype)
    repeats = np.ones(len(vertices))
    repeats[np.unique(vertices, return_index=True)[1]] = 0
    return ops.add(own, repeats)


def with_second_tests(
    clearances: Node, columns: np.ndarray, nearest: Node, count: int, second: Callable[[Node], Node]
) -> Node:
    """Each clearance, or the `second` of its column if that is greater and it is retested."""
    failed = ops.cast(ops.at_most(clearances, nearest), dtype=clearances.dtype.name)
    chosen = _first_flagged(failed.named("failed"), count)
    q = ops.gather(constant(columns, np.int32, "columns"), chosen).named("retested")
    better = ops.maximum(ops.pick(clearances, chosen, axis=1), second(q))
    return ops.put(clearances, chosen, better, axis=1)


def _first_flagged(flags: Node, count: int) -> Node:
    """[N, count]: the positions of the first few 1s. Where they run out, the last stands in.

    The i-th is where the running total first exceeds i. Cut the flags into about √m runs, and find
    its run, and then its place in that. All values are small whole numbers, so nothing rounds.
    """
    m, dtype = flags.shape[1], flags.dtype.name
    size = math.isqrt(m - 1) + 1
    starts, ranks = np.arange(0, m, size), np.arange(float(count))

    def totals(x: Node, stops: np.ndarray) -> Node:
        """The sums before each of these positions."""
        positions = constant(np.arange(x.shape[-1])[:, None], dtype, "positions")
        return ops.matmul(x, ops.cast(ops.greater(1.0 * stops, positions), dtype=dtype))

    def count_within(sums: Node, limits: Node | np.ndarray, counted: np.ndarray) -> Node:
        within = ops.cast(ops.at_most(sums, limits), dtype=dtype)
        return ops.cast(ops.matmul(within, 1.0 * counted[:, None]), dtype="int32")

    before = totals(flags, starts)
    run = count_within(ops.reshape(before, shape=(1, len(starts))), ranks[:, None], starts > 0)
    run = ops.reshape(run, shape=(count,)).named("run")
    rank_in_run = ops.reshape(ops.sub(ranks, ops.pick(before, run, axis=1)), shape=(count, 1))

    steps = np.arange(size)
    members = ops.gather(
        constant(np.minimum(starts[:, None] + steps, m - 1), np.int32, "runs"), run
    )
    in_run = ops.pick(flags, ops.reshape(members, shape=(count * size,)), axis=1)
    running = totals(ops.reshape(in_run, shape=(count, size)), steps + 1)
    place = count_within(running, rank_in_run, steps < size - 1)
    return ops.reshape(ops.pick(members, place, axis=2), shape=(count,))
