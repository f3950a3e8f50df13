"""Cells that list every simplex they meet."""

import numpy as np

from smnn_compile.robust.rounding import to_grid
from smnn_compile.robust.space import Space
from smnn_compile.simplicial.cells import MIXED, Cells, Split, Tree, grow
from smnn_compile.simplicial.mesh import Charts, Mesh

OBLIQUE_TRIES = 4
# A simplex that a cell only touches adds nothing to the cell's closure.
TOUCH = 1e-13


def width_for(d: int) -> int:
    """The list length that balances time against file size."""
    return {1: 4, 2: 12, 3: 36}.get(d, 128)


def simplex_tree(space: Space, mesh: Mesh, charts: Charts, colours: np.ndarray) -> Tree:
    """Item S, one past the last simplex, stands for a cell that meets none."""
    count, width = len(mesh.simplices), width_for(space.d)
    budget = width * count + 200_000
    splitter = _Splitter(space, mesh, charts)
    return grow(space, splitter, np.append(colours, MIXED), count, width, budget)


class _Splitter:
    def __init__(self, space: Space, mesh: Mesh, charts: Charts) -> None:
        self.space, self.mesh, self.count = space, mesh, len(mesh.simplices)
        corners = [mesh.points[corner] for corner in mesh.simplices.T]
        self.boxes = np.hstack([np.minimum.reduce(corners), np.maximum.reduce(corners)])
        slopes = (charts.gradients * space.weights).reshape(self.count, -1)
        self.charts = np.hstack([corners[0], slopes])
        self.rng = np.random.default_rng(0)

    def __call__(self, cells: Cells) -> Split:
        cells, low, high = self._clip(cells)
        normal, anchor, below, above, halves = self._upright_cut(cells, low, high)
        # Where many simplices share a corner, boxes cannot part them. Their own facets can.
        cost = _cost(cells, below, above)
        stalled = cost > 1.35 * cells.counts**2
        if stalled.any():
            among = np.flatnonzero(cells.spread(stalled))
            ids, some = np.flatnonzero(stalled), cells.select(stalled)
            corners = self.mesh.points[self.mesh.simplices[some.items].T].transpose(0, 2, 1).copy()
            box = low[:, among], high[:, among]
            for _ in range(OBLIQUE_TRIES):
                slant, through, under, over = self._oblique_cut(some, corners, *box)
                trial = _cost(some, under, over)
                better = trial < cost[ids]
                won, moved = ids[better], some.spread(better)
                cost[won] = trial[better]
                normal[:, won], anchor[:, won] = slant[:, better], through[:, better]
                below[among[moved]], above[among[moved]] = under[moved], over[moved]
                halves[0].high[:, won], halves[1].low[:, won] = (
                    cells.high[:, won],
                    cells.low[:, won],
                )
        return Split(
            normal,
            anchor,
            halves[0].keeping(below, self.count),
            halves[1].keeping(above, self.count),
        )

    def _clip(self, cells: Cells) -> tuple[Cells, np.ndarray, np.ndarray]:
        """Each simplex's box within its cell, and the cells shrunk to those boxes."""
        boxes = self.boxes.take(cells.items, axis=0).T
        low, high = cells.spread(cells.low), cells.spread(cells.high)
        np.maximum(low, boxes[: self.space.d], out=low)
        np.minimum(high, boxes[self.space.d :], out=high)
        shrunk = cells._replace(low=cells.fold(np.minimum, low), high=cells.fold(np.maximum, high))
        return shrunk, low, high

    def _upright_cut(
        self, cells: Cells, low: np.ndarray, high: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, tuple[Cells, Cells]]:
        middles = cells.fold(np.add, low + high) / (2 * cells.counts)
        # The axis on which the simplices take the least share of the cell crosses the fewest.
        extent = cells.high - cells.low
        axis = (extent / np.maximum(cells.fold(np.add, high - low), 1e-300)).argmax(axis=0)
        at = cells.spread(axis), np.arange(len(cells.items))
        starts, ends = low[at], high[at]
        each = axis, np.arange(len(axis))
        threshold = self._snap(cells, middles[each], extent[each], starts)
        cut = cells.spread(threshold)
        below, above = starts < cut, ends > cut

        crossing = np.flatnonzero(below & above)
        charts = self.charts.take(cells.items[crossing], axis=0).T.copy()
        low, high, cut = low.take(crossing, axis=1), high.take(crossing, axis=1), cut[crossing]
        on_axis = np.arange(self.space.d)[:, None] == at[0][crossing]
        below[crossing] = self._may_meet(charts, low, np.where(on_axis, cut, high))
        above[crossing] = self._may_meet(charts, np.where(on_axis, cut, low), high)
        normal = (np.arange(self.space.d)[:, None] == axis).astype(float)
        return normal, normal * threshold, below, above, cells.halves(axis, threshold)

    def _snap(
        self, cells: Cells, middle: np.ndarray, extent: np.ndarray, starts: np.ndarray
    ) -> np.ndarray:
        """Move a cut to a nearby corner, so that the simplices there fall on one side."""
        away = np.abs(starts - cells.spread(middle))
        nearest = cells.fold(np.minimum, away)
        corner = cells.fold(np.maximum, np.where(away == cells.spread(nearest), starts, -np.inf))
        inside = corner > cells.fold(np.minimum, starts)
        return to_grid(np.where(inside & (nearest < extent / 4), corner, middle), self.space.dtype)

    def _may_meet(self, charts: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """False where some barycentric coordinate is negative on the whole box."""
        d = self.space.d
        anchor, slopes = charts[:d], charts[d:].reshape(d + 1, d, -1)
        half = (high - low) / 2
        greatest = np.einsum("ijp,jp->ip", slopes, low - anchor + half)
        greatest += np.einsum("ijp,jp->ip", np.abs(slopes), half)
        greatest[0] += 1
        return np.asarray(greatest.min(axis=0) > TOUCH)

    def _oblique_cut(
        self, cells: Cells, corners: np.ndarray, low: np.ndarray, high: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Cut along the facet of a random listed simplex that passes nearest the cell's middle."""
        d, each = self.space.d, np.arange(len(cells.counts))
        simplex = cells.items[cells.starts + self.rng.integers(cells.counts)]
        slopes = self.charts[simplex, d:].reshape(-1, d + 1, d)
        slopes /= np.linalg.norm(slopes / self.space.weights, axis=2, keepdims=True)
        offsets = (
            self.mesh.points[self.mesh.simplices[simplex]] - (cells.low + cells.high).T[:, None] / 2
        )
        # Facet i holds every corner but i.
        facet = np.abs(np.einsum("bij,bij->bi", slopes, np.roll(offsets, 1, axis=1))).argmin(axis=1)
        away = np.linalg.norm(offsets * self.space.weights, axis=2)
        away[each, facet] = np.inf
        anchor = self.mesh.points[self.mesh.simplices[simplex, away.argmin(axis=1)]].T
        normal = slopes[each, facet].T

        slant, through = cells.spread(normal), cells.spread(anchor)
        heights = np.einsum("ijp,jp->ip", corners - through, slant)
        half = (high - low) / 2
        middle = np.einsum("jp,jp->p", low - through + half, slant)
        reach = np.einsum("jp,jp->p", half, np.abs(slant))
        least, most = heights.min(axis=0), heights.max(axis=0)
        touch = 1e-11 * (most - least)
        over = np.minimum(most, middle + reach) > touch
        return normal, anchor, (np.maximum(least, middle - reach) < -touch) | ~over, over


def _cost(cells: Cells, below: np.ndarray, above: np.ndarray) -> np.ndarray:
    return cells.fold(np.add, below) ** 2 + cells.fold(np.add, above) ** 2
