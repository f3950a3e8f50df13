"""Cells whose lists of simplices cover them.

The invariant: every point of a closed cell, even one that only rounding put there, lies in a
listed simplex or within rounding of one.
"""

import math
from typing import NamedTuple

import numpy as np

from smnn_compile.geometry.index.cells import MIXED, Cells, Split, Tree, grow
from smnn_compile.geometry.meshes.boxes import may_meet, may_reach
from smnn_compile.geometry.meshes.mesh import Charts, Mesh
from smnn_compile.geometry.space import Space
from smnn_compile.rounding.floats import to_grid

# A cut along an axis has stalled if its halves' squared lengths pass this share of the whole's.
STALLED, STUCK = 1.35, 1.6
OBLIQUE_TRIES = 12
# From four dimensions up, many simplices miss a box though no one facet parts them from it.
# Finding them is slow, so only lists of up to this many widths are sifted.
SIFTED_DIMENSIONS, NEARLY_SHORT = 4, 1.8


def width_for(d: int, simplices: float = math.inf) -> int:
    """The list length that balances time against file size. A small file can afford to grow."""
    return {1: 4, 2: 12, 3: 20 if simplices < 100_000 else 32, 4: 96}.get(d, 128)


def simplex_tree(space: Space, mesh: Mesh, charts: Charts, colours: np.ndarray) -> Tree:
    """Item S, one past the last simplex, stands for a cell that meets none."""
    count = len(mesh.simplices)
    width = width_for(space.d, count)
    splitter = _Splitter(space, mesh, charts, width)
    # Beyond four dimensions short lists are out of reach, and not worth the space to try for.
    budget = (2 * width if space.d <= 4 else 8) * count + 20_000
    return grow(space, splitter, np.append(colours, MIXED), count, width, budget)


_Plane = tuple[np.ndarray, np.ndarray]  # a normal and an anchor, [d, B] each


class _Cut(NamedTuple):
    normal: np.ndarray  # [d, B]
    anchor: np.ndarray  # [d, B]
    below: np.ndarray  # for each listed simplex, whether it reaches that side
    above: np.ndarray
    touching: np.ndarray  # whether it may have a corner on the plane

    def cost(self, cells: Cells) -> np.ndarray:
        """The halves' squared lengths. A half that keeps everything counts as two."""
        below, above = cells.fold(np.add, self.below), cells.fold(np.add, self.above)
        idle = np.maximum(below, above) == cells.counts
        return np.where(idle, 2 * cells.counts**2, below**2 + above**2)


class _Splitter:
    def __init__(self, space: Space, mesh: Mesh, charts: Charts, width: int) -> None:
        self.space, self.mesh, self.count, self.width = space, mesh, len(mesh.simplices), width
        corners = [mesh.points[corner] for corner in mesh.simplices.T]
        self.boxes = np.hstack([np.minimum.reduce(corners), np.maximum.reduce(corners)])
        slopes = (charts.gradients * space.weights).reshape(self.count, -1)
        self.charts = np.hstack([corners[0], slopes])
        self.degrees = np.bincount(mesh.simplices.ravel())
        self.error = space.errors.height
        # The sum of its corners' tags names a face.
        self.tags = np.random.default_rng(0).integers(1, 2**63, len(mesh.points), np.uint64)

    def __call__(self, cells: Cells) -> Split:
        d = self.space.d
        boxes = self.boxes.take(cells.items, axis=0).T
        low = np.maximum(cells.spread(cells.low), boxes[:d], order="C")
        high = np.minimum(cells.spread(cells.high), boxes[d:], order="C")
        cells = cells._replace(low=cells.fold(np.minimum, low), high=cells.fold(np.maximum, high))
        cut = self._upright_cut(cells, boxes, low, high)
        lower, upper = cells.halves(cut.normal.argmax(axis=0), cut.anchor.sum(axis=0))
        slanted = self._slant_where_stalled(cells, cut, low, high)
        lower.high[:, slanted] = cells.high[:, slanted]
        upper.low[:, slanted] = cells.low[:, slanted]
        self._cover_the_plane(cells, cut)
        below, above = lower.keeping(cut.below, self.count), upper.keeping(cut.above, self.count)
        return Split(cut.normal, cut.anchor, self._sifted(below), self._sifted(above))

    def _upright_cut(
        self, cells: Cells, boxes: np.ndarray, low: np.ndarray, high: np.ndarray
    ) -> _Cut:
        """`low` and `high` bound the part of each simplex that is in its cell."""
        d, extent = self.space.d, cells.high - cells.low
        # The axis on which the simplices take the least share of the cell crosses the fewest.
        axis = (extent / np.maximum(cells.fold(np.add, high - low), 1e-300)).argmax(axis=0)
        each, axes, listed = np.arange(len(axis)), cells.spread(axis), np.arange(len(cells.items))
        middle = cells.fold(np.add, (low + high)[axes, listed]) / (2 * cells.counts)
        starts, ends = boxes[axes, listed], boxes[axes + d, listed]

        # Move the cut to a corner nearby, so that more simplices fall on one side.
        away = np.abs(starts - cells.spread(middle))
        nearest = cells.fold(np.minimum, away)
        corner = cells.fold(np.maximum, np.where(away == cells.spread(nearest), starts, -np.inf))
        near = (cells.low[axis, each] < corner) & (corner < cells.high[axis, each])
        near &= nearest < extent[axis, each] / 4
        threshold = to_grid(np.where(near, corner, middle), self.space.dtype)
        at = cells.spread(threshold)
        below, above, touching = starts < at, ends > at, (starts == at) | (ends == at)

        crossing = np.flatnonzero(below & above)
        charts = self.charts.take(cells.items[crossing], axis=0).T.copy()
        low, high, at = low.take(crossing, axis=1), high.take(crossing, axis=1), at[crossing]
        on_axis = np.arange(d)[:, None] == axes[crossing]
        below[crossing] = may_reach(self._on_boxes(charts, low, np.where(on_axis, at, high)))
        above[crossing] = may_reach(self._on_boxes(charts, np.where(on_axis, at, low), high))
        normal = (np.arange(d)[:, None] == axis).astype(float)
        return _Cut(normal, normal * threshold, below, above, touching)

    def _on_boxes(self, charts: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """[d+1, d+1, P]: each chart, as a map of its box scaled to [−1, 1]ᵈ."""
        d, half = self.space.d, (high - low) / 2
        anchor, slopes = charts[:d], charts[d:].reshape(d + 1, d, -1)
        maps = np.empty((d + 1, d + 1, half.shape[1]))
        np.multiply(slopes, half, out=maps[:, :d])
        np.einsum("ijp,jp->ip", slopes, low - anchor + half, out=maps[:, d])
        maps[0, d] += 1
        return maps

    def _sifted(self, cells: Cells) -> Cells:
        """Drop the simplices that miss their box, where that may save the cell another split."""
        nearly = (self.width < cells.counts) & (cells.counts <= NEARLY_SHORT * self.width)
        if self.space.d < SIFTED_DIMENSIONS or not nearly.any():
            return cells
        some, kept = cells.select(nearly), np.ones(len(cells.items), bool)
        charts = self.charts.take(some.items, axis=0).T.copy()
        maps = self._on_boxes(charts, some.spread(some.low), some.spread(some.high))
        kept[cells.spread(nearly)] = may_meet(maps)
        return cells.keeping(kept, self.count)

    def _slant_where_stalled(
        self, cells: Cells, cut: _Cut, low: np.ndarray, high: np.ndarray
    ) -> np.ndarray:
        """Where many simplices share a corner, boxes cannot part them. Their own facets can."""
        cost, slanted = cut.cost(cells), np.zeros(len(cells.counts), bool)
        ids, among = np.arange(len(cost)), np.arange(len(cells.items))
        # Batches run in any order, so each draws from a generator of its own.
        corners, rng = None, np.random.default_rng(len(cells.items))
        for attempt in range(OBLIQUE_TRIES):
            # Every stalled cell gets a few tries, and the worst get them all.
            stalled = cost[ids] > (STALLED if attempt < 3 else STUCK) * cells.counts**2
            if not stalled.any():
                break
            kept = np.flatnonzero(cells.spread(stalled))
            cells, ids, among = cells.select(stalled), ids[stalled], among[kept]
            low, high = low.take(kept, axis=1), high.take(kept, axis=1)
            corners = self._corners(cells.items) if corners is None else corners.take(kept, axis=2)
            simplex = cells.items[cells.starts + rng.integers(cells.counts)]
            plane = self._facet(cells, simplex, by_degree=attempt % 3 != 1)
            trial = self._oblique_cut(cells, corners, low, high, plane)
            better = trial.cost(cells) < cost[ids]
            won, moved = ids[better], cells.spread(better)
            cost[won], slanted[won] = trial.cost(cells)[better], True
            for old, new in zip(cut[:2], trial[:2], strict=True):
                old[:, won] = new[:, better]
            for old, new in zip(cut[2:], trial[2:], strict=True):
                old[among[moved]] = new[moved]
        return slanted

    def _oblique_cut(
        self, cells: Cells, corners: np.ndarray, low: np.ndarray, high: np.ndarray, plane: _Plane
    ) -> _Cut:
        normal, anchor = plane
        slant, through = cells.spread(normal), cells.spread(anchor)
        heights, noise = self._heights(corners, slant, through)
        half = (high - low) / 2
        middle, blur = self._heights((low + half)[None], slant, through)
        reach = np.einsum("jp,jp->p", half, np.abs(slant)) * (1 + self.error) + blur[0]
        under = (heights < -noise).any(axis=0) & (middle[0] <= reach)
        over = (heights > noise).any(axis=0) & (middle[0] >= -reach)
        return _Cut(normal, anchor, under, over, (np.abs(heights) <= noise).any(axis=0))

    def _facet(self, cells: Cells, simplex: np.ndarray, by_degree: bool) -> _Plane:
        """Of each cell's simplex, the facet with the busiest corners, or the most central one."""
        d, weights, each = self.space.d, self.space.weights, np.arange(len(cells.counts))
        slopes = self.charts[simplex, d:].reshape(-1, d + 1, d)
        slopes /= np.linalg.norm(slopes / weights, axis=2, keepdims=True)
        corners = self.mesh.points[self.mesh.simplices[simplex]]
        offsets = corners - (cells.low + cells.high).T[:, None] / 2
        # Facet i holds every corner but i.
        distances = np.abs(np.einsum("bij,bij->bi", slopes, np.roll(offsets, 1, axis=1)))
        costs = self.degrees[self.mesh.simplices[simplex]] if by_degree else distances
        facet = costs.argmin(axis=1)
        away = np.linalg.norm(offsets * weights, axis=2)
        away[each, facet] = np.inf
        return slopes[each, facet].T, corners[each, away.argmin(axis=1)].T

    def _cover_the_plane(self, cells: Cells, cut: _Cut) -> None:
        """A point on the plane may go either way, so each side needs a simplex of each face there.

        Mostly each has one already. It need not, if earlier cuts left no room on that side.
        """
        among = np.flatnonzero(cut.touching & ~(cut.below & cut.above))
        cell, items = cells.spread(np.arange(len(cells.counts)))[among], cells.items[among]
        corners = self._corners(items)
        heights, noise = self._heights(corners, cut.normal[:, cell], cut.anchor[:, cell])
        on = np.abs(heights) <= noise
        meets = ((corners <= cells.high[:, cell]) & on[:, None]).any(axis=0)
        meets &= ((corners >= cells.low[:, cell]) & on[:, None]).any(axis=0)
        faces = (self.tags[self.mesh.simplices[items].T] * on).sum(axis=0) + cell.astype(np.uint64)
        among, faces = among[meets.all(axis=0)], faces[meets.all(axis=0)]
        _, first, face = np.unique(faces, return_index=True, return_inverse=True)
        for side in (cut.below, cut.above):
            side[among[first[np.bincount(face, side[among]) == 0]]] = True

    def _corners(self, simplices: np.ndarray) -> np.ndarray:
        """[d+1, d, P]"""
        numbers = self.mesh.simplices.take(simplices, axis=0).T
        return self.mesh.points.take(numbers, axis=0).transpose(0, 2, 1).copy()

    def _heights(
        self, points: np.ndarray, normal: np.ndarray, anchor: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Heights above a plane, and how far the file's own may be from them."""
        offsets, weights = points - anchor, self.space.weights[:, None]
        heights = np.einsum("ijp,jp->ip", offsets, normal)
        # Computing a normal also leaves traces on axes that the plane is parallel to.
        slopes = self.error * np.abs(normal) + 1e-13 * weights * ((normal != 0).sum(axis=0) > 1)
        return heights, np.einsum("ijp,jp->ip", np.abs(offsets, out=offsets), slopes)
