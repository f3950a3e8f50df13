"""Vertices laid out in equal blocks of one class each.

Runtimes find a minimum far faster than its position. So take each block's minimum, and look for
positions only among those, and then within one block.
"""

from typing import NamedTuple

import numpy as np

from smnn_compile.ir import Node, constant, ops


class Blocks(NamedTuple):
    members: np.ndarray  # [B, size] vertex numbers; a class's last block is padded with repeats
    labels: np.ndarray  # [B], ascending

    @classmethod
    def of(cls, labels: np.ndarray, d: int) -> "Blocks":
        classes, counts = np.unique(labels, return_counts=True)

        def cost(size: int) -> float:
            """About the nanoseconds for one row: padded columns, blocks, the search in a block."""
            blocks = int((-(-counts // size)).sum())
            return blocks * (size * (0.5 + d / 50) + 6) + size

        size = min([int(counts.max()), 8, 16, 32, 64, 128, 256], key=cost)
        groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(counts)[:-1])
        padded = [np.pad(group, (0, -len(group) % size), mode="edge") for group in groups]
        return cls(np.concatenate(padded).reshape(-1, size), np.repeat(classes, -(-counts // size)))

    @property
    def interleaved(self) -> bool:
        """Minima are fastest across a long last axis, whichever of the two that is."""
        blocks, size = self.members.shape
        return blocks >= 16 and size < 64

    @property
    def columns(self) -> np.ndarray:
        """[B, size]: where each member of each block stands in a row of values."""
        blocks, size = self.members.shape
        numbers = np.arange(blocks * size)
        return (
            numbers.reshape(size, blocks).T if self.interleaved else numbers.reshape(blocks, size)
        )

    @property
    def vertices(self) -> np.ndarray:
        """The vertex of each column."""
        return (self.members.T if self.interleaved else self.members).ravel()

    def minima(self, values: Node) -> Node:
        """[N, B·size] → [N, B]"""
        shape, axis = (self.members.T.shape, 1) if self.interleaved else (self.members.shape, 2)
        return ops.reduce_min(ops.reshape(values, shape=shape), axis=axis)

    def class_minima(self, minima: Node) -> Node:
        """[N, B] → one column for each class that has vertices."""
        _, first, counts = np.unique(self.labels, return_index=True, return_counts=True)
        if counts.max() == 1:
            return minima
        blocks = first[:, None] + np.minimum(np.arange(counts.max()), counts[:, None] - 1)
        return ops.reduce_min(ops.gather(minima, constant(blocks, np.int32), axis=1), axis=2)

    def position(self, values: Node, block: Node) -> Node:
        """[N]: the column of the least value in each row's block."""
        within = ops.gather(constant(self.columns, np.int32, "columns"), block)
        best = ops.argmin(ops.pick(values, within, axis=1), axis=1, keep=True)
        return ops.reshape(ops.pick(within, best, axis=1), shape=())
