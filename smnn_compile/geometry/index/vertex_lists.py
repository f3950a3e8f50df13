"""Cells that list every vertex that the band can need there.

A vertex leaves a cell's list only when, for every x in the box, it cannot be selected as nearest
and its inequality holds for every vertex that can. Both facts pass down to smaller boxes.
"""

import numpy as np

from smnn_compile.geometry.index.cells import Cells, Split, Tree, grow
from smnn_compile.geometry.space import Space
from smnn_compile.rounding.floats import to_grid

WIDTHS = {1: 8, 2: 24, 3: 72, 4: 192}


def vertex_tree(space: Space, vertices: np.ndarray, labels: np.ndarray) -> Tree:
    """Item n, one past the last vertex, stands for a cell that lies wholly in the band."""
    n, width = len(vertices), WIDTHS[space.d]
    colours = np.append(labels, labels.max() + 1)
    budget = 4 * width * n + 100_000
    return grow(space, _Splitter(space, vertices, labels), colours, n, width, budget)


class _Splitter:
    def __init__(self, space: Space, vertices: np.ndarray, labels: np.ndarray) -> None:
        self.space, self.vertices, self.labels = space, vertices, labels
        self.weights = space.weights[:, None]
        # Covers the rounding of the input, the file's in selecting the nearest vertex, and our own.
        self.error = space.errors.pruning

    def __call__(self, cells: Cells) -> Split:
        q = self.vertices.take(cells.items, axis=0).T.copy()
        axis = ((cells.high - cells.low) * self.weights).argmax(axis=0)
        each = axis, np.arange(len(axis))
        low, high = cells.low[each], cells.high[each]
        along = q[cells.spread(axis), np.arange(len(cells.items))]
        along = np.clip(along, cells.spread(low), cells.spread(high))
        # Towards the vertices, but never so near a wall that the box stops shrinking.
        margin = (high - low) / 4
        middle = np.clip(cells.fold(np.add, along) / cells.counts, low + margin, high - margin)
        threshold = np.clip(to_grid(middle, self.space.dtype), low, high)
        threshold = to_grid(threshold, self.space.dtype)
        normal = (np.arange(self.space.d)[:, None] == axis).astype(float)
        below, above = (self._narrow(half, q) for half in cells.halves(axis, threshold))
        return Split(normal, normal * threshold, below, above)

    def _narrow(self, cells: Cells, q: np.ndarray) -> Cells:
        space, labels = self.space, self.labels[cells.items]
        # Squared offsets to the two walls on each axis. ‖x−q‖² − ‖x−p‖² is extreme at walls.
        walls = [((cells.spread(wall) - q) * self.weights) ** 2 for wall in (cells.low, cells.high)]
        farthest = np.maximum(*walls).sum(axis=0)
        p = _first_least(cells, farthest)
        gaps = [wall - wall.take(p, axis=1) for wall in walls]
        slack = self.error * (farthest + farthest[p]) + space.underflow
        least_gap = np.minimum(*gaps).sum(axis=0) - slack
        selectable = least_gap <= 0

        # For any selectable p′, ‖p′−q‖∗ ≤ ‖p−q‖∗ + ‖p′−p‖∗. And ‖x−q‖ > ‖x−p′‖ + width will do.
        span = self._span(q, p)
        by_spans = span + cells.spread(cells.fold(np.maximum, span * selectable))
        step = space.widest
        by_distance = step * (step + 2 * np.sqrt(farthest[p] + space.underflow))
        needed = least_gap <= np.minimum(by_spans, by_distance) * (1 + self.error)
        foreign = labels != labels[p]
        contested = cells.spread(cells.fold(np.logical_or, selectable & foreign))
        kept = selectable | (needed & (foreign | contested))

        # The box is in the band if each selectable vertex fails, everywhere, against one rival.
        rival = np.where(foreign, p, _first_least(cells, np.where(foreign, farthest, np.inf)))
        greatest_gap = np.maximum(*(wall.take(rival, axis=1) - wall for wall in walls)).sum(axis=0)
        fails = (greatest_gap <= self._span(q, rival)) & (labels != labels[rival])
        alive = cells.fold(np.logical_or, selectable & ~fails) & cells.meet_enclosure(space)
        return cells.keeping(kept & cells.spread(alive), len(self.vertices))

    def _span(self, q: np.ndarray, other: np.ndarray) -> np.ndarray:
        return self.space.spans(((q - q.take(other, axis=1)) * self.weights).T)


def _first_least(cells: Cells, values: np.ndarray) -> np.ndarray:
    """For each listed item, the position of the least value in its cell."""
    least = values == cells.spread(cells.fold(np.minimum, values))
    positions = np.where(least, np.arange(len(values)), len(values))
    return cells.spread(cells.fold(np.minimum, positions))
