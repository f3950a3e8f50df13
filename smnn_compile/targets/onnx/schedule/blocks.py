"""Items laid out as columns, in equal blocks of one class each.

Runtimes find a minimum far faster than its position. So take each block's minimum, and look for
positions only among those, and then within one block.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from smnn_compile.targets.onnx.tensors import Node, constant, ops

SIZES = (8, 12, 16, 24, 32, 64, 128, 256)
# Costs are in about the nanoseconds that onnxruntime takes for a row. A node counts as a few, for
# the time that it adds to a batch of one.
NODE_COST, ARGMIN_COST, PICK_COST = 4, 0.7, 0.7
# Up to this many blocks, a product with a 0/1 matrix reorders them faster than a gather does.
FEW_BLOCKS = 128


class Blocks(NamedTuple):
    members: np.ndarray  # [B, size] item numbers; a class's last block is padded with repeats
    labels: np.ndarray  # [B], ascending

    @classmethod
    def of(cls, labels: np.ndarray, terms: int) -> "Blocks":
        """The cheapest layout, where a column takes this many multiply-adds."""
        classes, counts = np.unique(labels, return_counts=True)

        def cost(size: int) -> float:
            each = -(-counts // size)
            blocks, reordered = int(each.sum()), int(each.max()) * len(each)
            regrouping = 3 * NODE_COST + 8 + reordered * min(blocks / 80, 3)
            columns = blocks * size * (0.4 + terms / 100)
            return columns + regrouping * (blocks > len(each)) + min(_searches(blocks, size))

        size = min([int(counts.max()), *SIZES], key=cost)
        groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(counts)[:-1])
        padded = [np.pad(group, (0, -len(group) % size), mode="edge") for group in groups]
        return cls(np.concatenate(padded).reshape(-1, size), np.repeat(classes, -(-counts // size)))

    @property
    def interleaved(self) -> bool:
        """Minima are fastest across a long last axis, whichever of the two that is."""
        blocks, size = self.members.shape
        return size < 32 or (blocks >= 16 and size < 64)

    @property
    def columns(self) -> np.ndarray:
        """[B, size]: where each member of each block stands in a row of values."""
        blocks, size = self.members.shape
        numbers = np.arange(blocks * size)
        return (
            numbers.reshape(size, blocks).T if self.interleaved else numbers.reshape(blocks, size)
        )

    @property
    def items(self) -> np.ndarray:
        """The item of each column."""
        return (self.members.T if self.interleaved else self.members).ravel()

    def runs(self, columns: int) -> Iterator[tuple[slice, np.ndarray]]:
        """Runs of whole blocks, of about this many columns each, and their blocks' labels."""
        count, size = self.members.shape
        step = count if self.interleaved else -(-columns // size)
        for start in range(0, count, step):
            # The first two overlap, or onnxruntime would cut them all at once, out of the cache.
            labels = self.labels[start : start + step + (start == 0)]
            yield slice(start * size, (start + len(labels)) * size), labels

    def minima(self, values: Node) -> Node:
        """[N, b·size] → [N, b], for all the columns or for a run of them."""
        size = self.members.shape[1]
        if size == 1:
            return values
        shape = (values.shape[1] // size, size)
        shape, axis = (shape[::-1], 1) if self.interleaved else (shape, 2)
        return ops.reduce_min(ops.reshape(values, shape=shape), axis=axis).named("block_minima")

    def class_minima(self, values: Node) -> Node:
        """One column for each class that has items."""
        minima = self.minima(values)
        _, first, counts = np.unique(self.labels, return_index=True, return_counts=True)
        if counts.max() == 1:
            return minima
        blocks = first + np.minimum(np.arange(counts.max())[:, None], counts - 1)
        if blocks.size > FEW_BLOCKS:
            return ops.reduce_min(ops.gather(minima, constant(blocks, np.int32), axis=1), axis=1)
        chosen = ops.matmul(minima, np.eye(len(self.labels))[:, blocks.ravel()])
        return ops.reduce_min(ops.reshape(chosen, shape=blocks.shape), axis=1)

    def position(self, values: Node) -> Node:
        """[N, 1]: the column of each row's least value."""
        direct, staged = _searches(*self.members.shape)
        if direct <= staged:
            return ops.argmin(values, axis=1, keep=True)
        block = ops.argmin(self.minima(values), axis=1)
        within = ops.gather(constant(self.columns, np.int32, "columns"), block)
        best = ops.argmin(ops.pick(values, within, axis=1), axis=1, keep=True)
        return ops.pick(within, best, axis=1)


def _searches(blocks: int, size: int) -> tuple[float, float]:
    """The cost of finding the least column: in one step, and by way of its block."""
    staged = 5 * NODE_COST + 20 + ARGMIN_COST * (blocks + size) + PICK_COST * size
    return ARGMIN_COST * blocks * size, staged
