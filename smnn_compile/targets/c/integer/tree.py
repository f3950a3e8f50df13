"""A balanced k-d tree with no pointers: node i has the children 2i and 2i + 1."""

import math
from typing import NamedTuple

import numpy as np

LEAF_VERTICES = 10


class KdTree(NamedTuple):
    depth: int
    order: np.ndarray  # [n] leaf i holds order[i·n >> depth : (i + 1)·n >> depth]
    # [2^depth − 1, 3] from node 1: an axis, its left child's greatest value, its right's least
    splits: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray) -> "KdTree":
        n = len(points)
        # The code finds where a leaf starts in 32 bits.
        depth = min(max(math.ceil(math.log2(n / LEAF_VERTICES)), 1), 32 - n.bit_length())
        order, splits = np.arange(n), []
        for level in range(depth):
            for i in range(2**level):
                start, middle, end = ((2 * i + half) * n >> (level + 1) for half in range(3))
                part = order[start:end]
                axis = int(points[part].var(axis=0).argmax())
                order[start:end] = part[np.argsort(points[part, axis], kind="stable")]
                splits.append([axis, *points[order[middle - 1 : middle + 1], axis]])
        return cls(depth, order, np.array(splits, np.int64))
