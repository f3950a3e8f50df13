"""Each column's tolerance and range: as a user states them, and as the space that they give."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from smnn_compile import data
from smnn_compile.contract.options import Options
from smnn_compile.contract.promise import Range, range_text
from smnn_compile.data.display import listing, quoted
from smnn_compile.errors import InputError
from smnn_compile.geometry.columns import GAP, Columns
from smnn_compile.geometry.moves import Moves
from smnn_compile.geometry.neighbours import row_blocks
from smnn_compile.geometry.space import Box, Space, radius_units
from smnn_compile.rounding.floats import to_grid

OPEN: Range = (None, None)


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


def tolerances(
    given: Any, features: Sequence[str], categorical: Collection[str] = ()
) -> dict[str, float]:
    """From one number, a dictionary by column, or text such as "0.1,temp=0.5"."""
    found = _by_column(given, features, categorical, "--tolerance", _tolerance)
    if missing := [name for name in features if name not in found and name not in categorical]:
        raise InputError(
            f"--tolerance leaves out {listing(map(quoted, missing))}. Name every column, or start "
            "with a bare number for the rest. 0 means exact."
        )
    return found


def ranges(
    given: Any, features: Sequence[str], categorical: Collection[str] = ()
) -> dict[str, Range]:
    """From one pair, a dictionary by column, or text such as "0:,temp=-40:125"."""
    found = _by_column(given, features, categorical, "--range", _range)
    return {name: ends for name, ends in found.items() if ends != OPEN}


def _by_column(
    given: Any,
    features: Sequence[str],
    categorical: Collection[str],
    option: str,
    read: Callable[[Any, str], Any],
) -> dict[str, Any]:
    if len(set(features)) < len(features):
        twice = next(name for name in features if features.count(name) > 1)
        raise InputError(f"{option}: two columns are called {quoted(twice)}. Rename one.")
    if isinstance(given, str):
        bare, named = _split(given, option)
    else:
        bare, named = (None, list(given.items())) if hasattr(given, "items") else (given, [])
    rest, found = None if bare is None else read(bare, option), {}
    for key, value in named:
        name = features[data.feature_number(features, str(key).strip(), option)]
        if name in categorical:
            raise InputError(
                f"{option} names {quoted(name)}, which holds categories, not numbers. Leave it "
                "out: the promise is between rows with the same categories."
            )
        if name in found:
            raise InputError(f"{option} names {quoted(name)} twice. Give it once.")
        found[name] = read(value, f"{option} for {quoted(name)}")
    numeric = (name for name in features if name not in categorical)
    return {name: found.get(name, rest) for name in numeric if name in found or rest is not None}


def _split(text: str, option: str) -> tuple[str | None, list[tuple[str, str]]]:
    """The bare value and the named ones. It must come first, or temp=0,5 would read as two."""
    items = text.split(",")
    bare = None if "=" in items[0] else items.pop(0)
    for item in items:
        if "=" not in item:
            raise InputError(
                f"{option}: {quoted(item)} names no column. Only the first value may go without "
                "NAME=, and decimals take a point."
            )
    return bare, [(name, value) for name, _, value in (item.rpartition("=") for item in items)]


def _tolerance(value: Any, what: str) -> float:
    if not 0 <= (number := _number(value)) < math.inf:
        raise InputError(f"{what} must be a finite number, 0 or more, not {quoted(str(value))}.")
    return number


def _range(value: Any, what: str) -> Range:
    ends: list[Any] = []
    if isinstance(value, str):
        ends = [end.strip() or None for end in value.split(":")]
    elif isinstance(value, tuple | list) or np.ndim(value) == 1:
        ends = list(value)
    ends = [None if end is None else _number(end) for end in ends]
    if len(ends) != 2 or not all(end is None or math.isfinite(end) for end in ends):
        raise InputError(
            f"{what} must be two finite numbers, as in -40:125, not {quoted(str(value))}. "
            "Leave out an end that is open."
        )
    low, high = ends
    if low is not None and high is not None and low > high:
        raise InputError(f"{what} is reversed: {range_text((low, high))}. Put the low end first.")
    return low, high


def _number(value: Any) -> float:
    """NaN for whatever is not a number."""
    if isinstance(value, bool) or not isinstance(value, str | Real):
        return math.nan
    try:
        return float(value) + 0.0
    except (ValueError, OverflowError):
        return math.nan
