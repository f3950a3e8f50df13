"""Each column's tolerance and range, and the space that they give."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from smnn_compile import data
from smnn_compile.contract.options import Options
from smnn_compile.contract.promise import Range, range_text
from smnn_compile.data.columns.stated import OPEN, ranges, tolerances
from smnn_compile.data.display import quoted
from smnn_compile.errors import InputError
from smnn_compile.geometry.columns import GAP, Columns
from smnn_compile.geometry.moves import Moves
from smnn_compile.geometry.neighbours import row_blocks
from smnn_compile.geometry.space import Box, Space, radius_units
from smnn_compile.rounding.floats import to_grid


@dataclass(frozen=True)
class Datasheet:
    """Both are by feature name, and None where the user gave none."""

    tolerance: dict[str, float] | None  # every numeric column
    range: dict[str, Range] | None  # the features that have an end

    @classmethod
    def of(
        cls, features: Sequence[str], options: Options, categorical: Collection[str] = ()
    ) -> "Datasheet":
        columns = features, categorical
        return cls(
            None if options.tolerance is None else tolerances(options.tolerance, *columns),
            None if options.range is None else ranges(options.range, *columns) or None,
        )

    def space(self, dataset: data.Dataset, options: Options) -> Space:
        X, dtype = dataset.X, options.dtype
        box = self.box(dataset, dtype)
        sizes = [len(dataset.categories.get(name, ())) for name in dataset.features]
        columns = Columns.of(X, sizes, dtype)
        if columns is None:
            return Space.of(X, self._moves(dataset, options, None), dtype, box)
        if box is not None:
            # A column of nothing but gaps has no median, and 0 may be outside its range.
            columns = replace(columns, fill=np.clip(columns.fill, box.low, box.high))
            low, high = box.low[columns.source], box.high[columns.source]
            low[columns.codes == GAP], high[columns.codes == GAP] = -np.inf, np.inf
            box = Box(low, high)
        moves = self._moves(dataset, options, columns)
        moves = replace(moves, units=moves.units[columns.source] * ~columns.indicators)
        return Space.of(columns.encode(X), moves, dtype, box, columns)

    def _moves(self, dataset: data.Dataset, options: Options, columns: Columns | None) -> Moves:
        """With a unit for each of the user's columns."""
        if self.tolerance is not None or (columns and columns.sizes.all()):
            given = self.tolerance or {}
            return Moves.within(np.array([given.get(name, 0.0) for name in dataset.features]))
        if options.radius is None:
            raise InputError("Give --tolerance or --radius, to say what the promise covers.")
        parts = [dataset.X] if columns is None else map(_present, dataset.X.T)
        units = np.concatenate([radius_units(X, options.scale, options.dtype) for X in parts])
        return Moves(float(options.norm), float(options.radius), units)

    def box(self, dataset: data.Dataset, dtype: str) -> Box | None:
        """The ranges in the file's type. They must hold every row."""
        if self.range is None:
            return None
        ends = np.array([self.range.get(name, OPEN) for name in dataset.features], float)
        low, high = to_grid(np.where(np.isnan(ends), [-np.inf, np.inf], ends), dtype).T.copy()
        for block in row_blocks(*dataset.X.shape):
            # Rounding keeps order, so a row in its range is in the box as the file sees it.
            X = to_grid(dataset.X[block], dtype)
            if (outside := (low > X) | (high < X)).any():
                i, j = np.argwhere(outside)[0]
                i, name = np.arange(len(dataset.X))[block][i], dataset.features[j]
                raise InputError(
                    f"{dataset.place(i).capitalize()}: {quoted(name)} is {dataset.X[i, j]:.15g}, "
                    f"outside its --range {range_text(self.range[name])}. Correct the row, or "
                    "widen the range."
                )
        return Box(low, high)


def _present(column: np.ndarray) -> np.ndarray:
    """[m, 1]: a column without its gaps, or a constant if it has nothing else."""
    values = column[~np.isnan(column), None]
    return values if len(values) else np.zeros((1, 1))
