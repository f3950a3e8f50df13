"""Each column's tolerance and range, and the space that they give."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Context

import numpy as np

from smnn_compile import data
from smnn_compile.contract.options import Options
from smnn_compile.contract.promise import Range, Tolerance, range_text, tolerance_parts
from smnn_compile.data.columns.stated import OPEN, ranges, tolerances
from smnn_compile.display import capitalized, listing, quoted
from smnn_compile.errors import InputError
from smnn_compile.geometry.columns import GAP, Columns, Limits
from smnn_compile.geometry.moves import Moves, Percent
from smnn_compile.geometry.neighbours import row_blocks
from smnn_compile.geometry.space import Box, Space, radius_units
from smnn_compile.rounding.floats import to_grid

# A range that a percent implies reaches this many times as far from 0 as the rows do.
HEADROOM = 1.25
TWO_DIGITS = Context(prec=2, rounding=ROUND_CEILING)  # so that its ends give no cell away


@dataclass(frozen=True)
class Datasheet:
    """By feature name, and None where there is none. Each is an entry of the metadata."""

    tolerance: dict[str, Tolerance] | None  # every numeric column
    range: dict[str, Range] | None  # the features that have an end
    implied_range: list[str]  # those with a percent, for which the user left an end open

    @classmethod
    def of(
        cls, dataset: data.Dataset, options: Options, unused: Collection[str] = ()
    ) -> "Datasheet":
        columns = dataset.features, dataset.categories
        tolerance = None if options.tolerance is None else tolerances(options.tolerance, *columns)
        stated = {} if options.range is None else ranges(options.range, *columns)
        # A percent has a largest value only between two ends.
        growing = {name for name, t in (tolerance or {}).items() if isinstance(t, str)}
        implied = {
            name: _closed(stated.get(name, OPEN), column)
            for name, column in zip(dataset.features, dataset.X.T, strict=True)
            if name in growing and name not in unused and None in stated.get(name, OPEN)
        }
        return cls(tolerance, stated | implied or None, list(implied))

    @property
    def notes(self) -> list[str]:
        if not self.implied_range:
            return []
        return [
            f"A percent needs a range, so one was chosen for "
            f"{listing(map(quoted, self.implied_range))}: up to about {HEADROOM} times the largest "
            "absolute value in the rows. Give --range to choose your own."
        ]

    def space(self, dataset: data.Dataset, options: Options) -> Space:
        X, dtype = dataset.X, options.dtype
        box = self.box(dataset, dtype)
        sizes = [len(dataset.categories.get(name, ())) for name in dataset.features]
        columns = Columns.of(X, sizes, dtype)
        moves = self._moves(dataset, options, columns, box)
        if columns is None:
            return Space.of(X, moves, dtype, box)
        if box is not None:
            # A column of nothing but gaps has no median, and 0 may be outside its range.
            columns = replace(columns, fill=np.clip(columns.fill, box.low, box.high))
            low, high = box.low[columns.source], box.high[columns.source]
            low[columns.codes == GAP], high[columns.codes == GAP] = -np.inf, np.inf
            box = Box(low, high)
        moves = moves.take(columns.source, ~columns.indicators)
        return Space.of(columns.encode(X), moves, dtype, box, columns)

    def limiting(self, space: Space, dataset: data.Dataset) -> Space:
        """The space, with these ranges for the columns that it does not use."""
        if space.columns is None:
            return space
        limits = Limits.of(space.used, self._ends(dataset, space.dtype), space.dtype)
        return replace(space, columns=replace(space.columns, limits=limits))

    def _ends(self, dataset: data.Dataset, dtype: str) -> np.ndarray:
        """[2, c], in the file's type. An open end is infinite."""
        ends = np.array([(self.range or {}).get(name, OPEN) for name in dataset.features], float)
        return to_grid(np.where(np.isnan(ends), [-np.inf, np.inf], ends), dtype).T.copy()

    def _moves(
        self, dataset: data.Dataset, options: Options, columns: Columns | None, box: Box | None
    ) -> Moves:
        """With a unit for each of the user's columns."""
        if self.tolerance is not None or (columns and columns.sizes.all()):
            given = self.tolerance or {}
            parts = [tolerance_parts(given.get(name, 0.0)) for name in dataset.features]
            fixed, percents = np.array(parts).T.copy()
            if box is None or not percents.any():
                return Moves.within(fixed)
            percent = Percent(fixed, percents / 100)
            largest = percent.largest(box.low, box.high, options.dtype)
            if np.isinf(largest).any():
                name = quoted(dataset.features[largest.argmax()])
                raise InputError(
                    f"The range of {name} is beyond {options.dtype}, so its percent has no largest "
                    "value. Give a narrower --range."
                )
            return Moves.within(largest, percent)
        if options.radius is None:
            raise InputError("Give --tolerance or --radius, to say what the promise covers.")
        tables = [dataset.X] if columns is None else map(_present, dataset.X.T)
        units = np.concatenate([radius_units(X, options.scale, options.dtype) for X in tables])
        return Moves(float(options.norm), float(options.radius), units)

    def box(self, dataset: data.Dataset, dtype: str) -> Box | None:
        """The ranges in the file's type. They must hold every row."""
        if self.range is None:
            return None
        low, high = self._ends(dataset, dtype)
        for block in row_blocks(*dataset.X.shape):
            # Rounding keeps order, so a row in its range is in the box as the file sees it.
            X = to_grid(dataset.X[block], dtype)
            if (outside := (low > X) | (high < X)).any():
                i, j = np.argwhere(outside)[0]
                i += block.start
                name = dataset.features[j]
                raise InputError(
                    f"{capitalized(dataset.place(i))}: {quoted(name)} is {dataset.X[i, j]:.15g}, "
                    f"outside its --range {range_text(self.range[name])}. Correct the row, or "
                    "widen the range."
                )
        return Box(low, high)


def _closed(ends: Range, column: np.ndarray) -> Range:
    """An open end goes well past the rows, and as far from 0 as the other end."""
    largest = float(np.abs(_present(column)).max())
    size = float(TWO_DIGITS.create_decimal(f"{HEADROOM * largest:.12g}"))
    size = max([size, *(abs(end) for end in ends if end is not None)]) or 1.0
    low, high = ends
    return -size if low is None else low, size if high is None else high


def _present(column: np.ndarray) -> np.ndarray:
    """[m, 1]: a column without its gaps, or a constant if it has nothing else."""
    values = column[~np.isnan(column), None]
    return values if len(values) else np.zeros((1, 1))
