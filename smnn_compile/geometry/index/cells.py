"""A tree of nested cells, each leaf with a short list that is complete by construction.

The tree knows nothing of what it lists. A `Splitter` cuts cells in two and says which items
still matter in each half. The graph then descends a fixed number of steps, with no control flow.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from smnn_compile.cores import allowed_cores
from smnn_compile.geometry.space import Space

MAX_DEPTH = 72
BATCH_ITEMS = 1 << 16  # cells are split in batches of about this many listed items
MOST_THREADS = 4
MIXED = -1


class Cells(NamedTuple):
    """Boxes in raw coordinates, and their lists of items end to end. No list is empty."""

    low: np.ndarray  # [d, B]
    high: np.ndarray  # [d, B]
    counts: np.ndarray  # [B]
    items: np.ndarray  # [Σ counts]

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    def spread(self, values: np.ndarray) -> np.ndarray:
        """A value for each cell → a value for each listed item."""
        return np.repeat(values, self.counts, axis=-1)

    def fold(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        """A value for each listed item → a value for each cell."""
        dtype = np.int64 if values.dtype == bool and operation is np.add else None
        return operation.reduceat(values, self.starts, axis=-1, dtype=dtype)

    def select(self, chosen: np.ndarray) -> "Cells":
        items = self.items[self.spread(chosen)]
        return Cells(self.low[:, chosen], self.high[:, chosen], self.counts[chosen], items)

    def keeping(self, kept: np.ndarray, filler: int) -> "Cells":
        """The same cells with only these items. A list left empty holds the filler."""
        counts = self.fold(np.add, kept)
        empty = self.starts[counts == 0]
        items, kept = self.items.copy(), kept.copy()
        items[empty], kept[empty] = filler, True
        return Cells(self.low, self.high, np.maximum(counts, 1), items[kept])

    def meet_enclosure(self, space: Space) -> np.ndarray:
        nearest = np.clip(space.centre, self.low.T, self.high.T)
        return np.asarray(np.linalg.norm(space.place(nearest), axis=1) <= 1.001 * space.outer_reach)

    def halves(self, axis: np.ndarray, threshold: np.ndarray) -> tuple["Cells", "Cells"]:
        on_axis = np.arange(len(self.low))[:, None] == axis
        below = self._replace(high=np.where(on_axis, threshold, self.high))
        return below, self._replace(low=np.where(on_axis, threshold, self.low))


class Split(NamedTuple):
    """A point x goes above if normal·(x − anchor) > 0."""

    normal: np.ndarray  # [d, B]
    anchor: np.ndarray  # [d, B]
    below: Cells
    above: Cells


Splitter = Callable[[Cells], Split]


class Tree(NamedTuple):
    """Node i's children are child[i] and child[i] + 1. A leaf is its own child."""

    normal: np.ndarray  # [nodes, d], zero at a leaf
    anchor: np.ndarray  # [nodes, d]
    child: np.ndarray  # [nodes]
    row: np.ndarray  # [nodes] a leaf's row of `lists`
    lists: np.ndarray  # [rows, width] items, padded with repeats
    upright_levels: int  # the first levels, where every cut is along an axis
    depth: int


def grow(
    space: Space, split: Splitter, colours: np.ndarray, items: int, width: int, budget: int
) -> Tree:
    """Split the enclosure's box until each list of the first `items` items fits in `width`.

    Items of one colour give one answer, so a cell that lists a single colour needs just one item.
    Where lists that short would pass `budget` entries in all, the width grows instead.
    """
    half = (space.outer_reach / space.weights)[:, None] * 1.01
    centre = space.centre[:, None]
    low, high = np.nextafter(centre - half, -np.inf), np.nextafter(centre + half, np.inf)
    root = Cells(low, high, np.array([items]), np.arange(items, dtype=np.int32))
    growth = _Growth(root, split, colours, width, budget)
    if growth.width > width:
        # Cells that were split for the narrower width need not have been.
        growth = _Growth(root, split, colours, growth.width, 2 * budget)
    return growth.tree()


class _Growth:
    def __init__(
        self, root: Cells, split: Splitter, colours: np.ndarray, width: int, budget: int
    ) -> None:
        self.split, self.colours, self.width, self.d = split, colours, width, len(root.low)
        self.nodes, self.depth, self.upright_levels, self.mixed_leaves = 1, 0, 0, 0
        self.cuts: list[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]] = []
        self.leaves: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        level = self._unfinished([(np.array([0]), root)])
        while level:
            counts = np.concatenate([cells.counts for _, cells in level])
            if self.depth == MAX_DEPTH:
                self.width = int(counts.max())
            elif self.mixed_leaves * self.width + counts.sum() > budget:
                # Give up on the cells with the shorter half of the lists.
                self.width = max(self.width + 1, int(np.median(counts)))
            level = self._unfinished(level)
            if level:
                level = self._unfinished(self._deepen(level))

    def _unfinished(self, level: list[tuple[np.ndarray, Cells]]) -> list[tuple[np.ndarray, Cells]]:
        """Turn the cells that are done into leaves, and return the rest."""
        rest = []
        for ids, cells in level:
            colours = self.colours[cells.items]
            least = cells.fold(np.minimum, colours)
            plain = (least != MIXED) & (least == cells.fold(np.maximum, colours))
            short = (cells.counts <= self.width) & ~plain
            first = cells.items[cells.starts[plain]]
            self.leaves.append((ids[plain], np.ones_like(first), first))
            self.leaves.append((ids[short], cells.counts[short], cells.items[cells.spread(short)]))
            self.mixed_leaves += int(short.sum())
            if (left := ~(plain | short)).any():
                rest.append((ids[left], cells.select(left)))
        return rest

    def _deepen(self, level: list[tuple[np.ndarray, Cells]]) -> list[tuple[np.ndarray, Cells]]:
        children, upright = [], self.upright_levels == self.depth
        numbers, batches = zip(*_batches(level), strict=True)
        # NumPy does the work, and lets other threads run meanwhile.
        with ThreadPoolExecutor(min(allowed_cores(), MOST_THREADS)) as pool:
            splits = list(pool.map(self.split, batches))
        for ids, split in zip(numbers, splits, strict=True):
            child = self.nodes + 2 * np.arange(len(ids))
            self.nodes += 2 * len(ids)
            self.cuts.append((ids, child, split.normal.T, split.anchor.T))
            children += [(child, split.below), (child + 1, split.above)]
            upright &= bool(((split.normal == 0) | (split.normal == 1)).all())
            upright &= bool((split.normal.sum(axis=0) == 1).all())
        self.depth += 1
        self.upright_levels += upright
        return children

    def tree(self) -> Tree:
        normal, anchor = np.zeros((2, self.nodes, self.d))
        child, row = np.arange(self.nodes), np.zeros(self.nodes, np.int64)
        # Each node's interval of [0, 1]. Rows are in that order, so neighbours' lists adjoin.
        start, length = np.zeros(self.nodes), np.ones(self.nodes)
        for ids, below, *plane in self.cuts:
            child[ids], (normal[ids], anchor[ids]) = below, plane
            length[below] = length[below + 1] = length[ids] / 2
            start[below], start[below + 1] = start[ids], start[ids] + length[below]
        ids, counts, items = (np.concatenate(part) for part in zip(*self.leaves, strict=True))
        starts = np.cumsum(counts) - counts
        # Plain leaves of one colour share a row.
        colour = self.colours[items[starts]]
        rank = start[ids].argsort(kind="stable").argsort()
        key = np.where((counts == 1) & (colour != MIXED), -1 - colour, rank)
        _, kept, row[ids] = np.unique(key, return_index=True, return_inverse=True)
        places = np.minimum(np.arange(counts.max()), counts[kept, None] - 1) + starts[kept, None]
        return Tree(normal, anchor, child, row, items[places], self.upright_levels, self.depth)


def _batches(level: list[tuple[np.ndarray, Cells]]) -> Iterator[tuple[np.ndarray, Cells]]:
    ids = np.concatenate([ids for ids, _ in level])
    parts = zip(*(cells for _, cells in level), strict=True)
    low, high, counts, items = (np.concatenate(part, axis=-1) for part in parts)
    ends = np.append(0, np.cumsum(counts))
    firsts = np.unique(ends[:-1] // BATCH_ITEMS, return_index=True)[1]
    for a, b in zip(firsts, [*firsts[1:], len(ids)], strict=True):
        yield ids[a:b], Cells(low[:, a:b], high[:, a:b], counts[a:b], items[ends[a] : ends[b]])
