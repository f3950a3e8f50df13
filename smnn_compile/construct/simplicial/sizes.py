"""Estimate a net's size before the work, and refuse what is past a limit."""

import bisect
from dataclasses import dataclass

import numpy as np

from smnn_compile.construct.simplicial import vertex_map
from smnn_compile.contract.options import Options
from smnn_compile.errors import TooLargeError
from smnn_compile.geometry.index import simplex_lists, vertex_lists
from smnn_compile.geometry.space import Space
from smnn_compile.targets.onnx.emit import MAX_FILE_BYTES
from smnn_compile.targets.onnx.schedule.vertices.spans import (
    most_tabled,
    stores_table,
)
from smnn_compile.targets.onnx.schedule.vertices.squares import FEW_VERTICES

AUTO_DELAUNAY_FEATURES = 4
AUTO_FILE_BYTES = 32_000_000
FEW_FITTED = 1024
MAX_SIMPLICES = 4_000_000
MAX_FITTED_VERTICES = 20_000
# `fit` chooses no more vertices than this, nor a file above this size or an eighth of the data's.
MOST_CHOSEN_VERTICES, CHOSEN_FILE_BYTES = 4_000, 900_000
MOST_CHOSEN_TABLED = 900  # in norms 1 and inf, whose table of spans grows with the square
# Delaunay simplices for each point of a Poisson process, and their growth in higher dimensions.
SIMPLICES_PER_POINT, GROWTH = {1: 1, 2: 2, 3: 6.8, 4: 32}, 6.0
# The simplices that it takes to certify the star of one vertex, measured on random points.
SPLITS_PER_VERTEX = {1: 2, 2: 20, 3: 250, 4: 16_000}


@dataclass(frozen=True)
class Sizes:
    space: Space
    k: int
    options: Options
    fitted: bool = False

    @property
    def must_triangulate(self) -> bool:
        return self.options.triangulated

    @property
    def few_fitted(self) -> bool:
        """On these the witness complex is faster, smaller and no less accurate than Delaunay's."""
        count = self.options.vertices
        return self.fitted and (isinstance(count, str) or count <= FEW_FITTED)

    @property
    def triangulates(self) -> bool:
        by_default = self.options.complex == "auto" and self.space.d <= AUTO_DELAUNAY_FEATURES
        return self.must_triangulate or (by_default and not self.few_fitted)

    @property
    def most_simplices(self) -> int:
        most = vertex_map.MAX_SIMPLICES if self.subdivides else MAX_SIMPLICES
        # With each dimension more, a simplex meets several times as many cells.
        most = max(most // 4 ** max(0, self.space.d - AUTO_DELAUNAY_FEATURES), 2000)
        return min(most, MAX_FILE_BYTES // self._simplex_bytes)

    def simplices(self, n: int) -> float:
        d = self.space.d
        if d in SIMPLICES_PER_POINT:
            per_point = SIMPLICES_PER_POINT[d]
        else:
            # In many dimensions it takes many points before most of them are inside the hull.
            per_point = 32 * GROWTH ** min(d - 4, 100) * n / (n + 2.0 ** min(d + 2, 100))
        return n * min(per_point, (d + 1) * max(1, n / (d + 1)) ** min(d / 2, 50)) + 1

    def file_bytes(self, n: int) -> float:
        """About the most that n vertices take: as if no two neighbours shared a class."""
        space, size = self.space, np.dtype(self.space.dtype).itemsize
        total = n * (1.2 * space.d + 6) * size
        if self.triangulates:
            total += self.simplices(n) * self._simplex_bytes
        if space.radius > 0 and self.triangulates and n > FEW_VERTICES:
            return total + n * vertex_lists.WIDTHS.get(space.d, 0) * 3 * (space.d + 1) * size
        if stores_table(space, n) and n <= most_tabled(space):
            total += (1.1 * n) ** 2 * size
        return total

    def most_fitted(self, rows: int) -> int:
        allowed = min(max(CHOSEN_FILE_BYTES, rows * self.space.d / 2), AUTO_FILE_BYTES)
        top = MOST_CHOSEN_VERTICES
        if self.space.norm != 2:
            top = min(MOST_CHOSEN_TABLED, most_tabled(self.space))
        if self.subdivides:
            top = min(top, self._most_subdivided)
        return bisect.bisect(range(1, top + 1), allowed, key=self.file_bytes)

    def excess_simplices(self, n: int) -> str | None:
        if self.simplices(n) <= self.most_simplices:
            return None
        return (
            f"{n:,} vertices in {self.space.d} dimensions give about {self.simplices(n):.2g} "
            f"simplices, past the limit of {self.most_simplices:,}"
        )

    def require_room(self, n: int) -> None:
        if self.must_triangulate and (excess := self.excess_simplices(n)):
            most = bisect.bisect(range(1, n), float(self.most_simplices), key=self.simplices)
            most = min(most, MAX_FITTED_VERTICES)
            fewer = f"--vertices {most} or fewer, " if most >= self.k else ""
            raise TooLargeError(f"{excess}. Use {fewer}fewer features, or --complex witness.")
        if self.subdivides and n > (most := self._most_subdivided):
            fewer = f"--vertices {most} or fewer, " if most >= self.k else ""
            raise TooLargeError(
                f"Subdividing around {n:,} vertices in {self.space.d} dimensions is past the limit "
                f"of {self.most_simplices:,} simplices or {vertex_map.MAX_VERTICES:,} vertices. "
                f"Use {fewer}fewer features, or --complex auto, whose band keeps the same promise."
            )
        too_large = n * self.space.d * np.dtype(self.space.dtype).itemsize > MAX_FILE_BYTES / 2
        if too_large or (self.fitted and n > MAX_FITTED_VERTICES):
            raise TooLargeError(
                f"{n:,} vertices are past the limit of {MAX_FITTED_VERTICES:,} fitted ones, or of "
                f"{MAX_FILE_BYTES / 1e9} GB for the file. Use --vertices fit."
            )

    @property
    def _most_subdivided(self) -> int:
        if self.options.subdivisions is not None or self.k == 1:
            return vertex_map.MAX_VERTICES
        each = SPLITS_PER_VERTEX.get(self.space.d, self.most_simplices + 1)
        return min(vertex_map.MAX_VERTICES, self.most_simplices // each)

    @property
    def subdivides(self) -> bool:
        return self.options.complex == "subdivided" and self.space.radius > 0

    @property
    def _simplex_bytes(self) -> int:
        corners, size = self.space.d + 1, np.dtype(self.space.dtype).itemsize
        if self.options.form == "dense":
            return corners * (corners + self.k + 1) * size
        return corners * (corners + 2) * size + 3 * simplex_lists.width_for(self.space.d)
