"""A whole table, read and checked, to build a model from."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from smnn_compile.data import limits
from smnn_compile.data.columns.classes import (
    TOTAL,
    check_classes,
    class_kind,
    class_notes,
    encode,
    in_order,
)
from smnn_compile.data.columns.label import confirm_label
from smnn_compile.data.columns.plan import Plan, make_plan
from smnn_compile.data.columns.selection import DEFAULTS, Selection, as_argument
from smnn_compile.data.display import counted, quoted
from smnn_compile.data.readers.arrays import array_table
from smnn_compile.data.readers.files import open_table
from smnn_compile.data.table import Request, Table, unusable_cell
from smnn_compile.errors import InputError


@dataclass(frozen=True, eq=False)
class Dataset:
    X: np.ndarray  # float64 [n, d], in C order, NaN for gaps and never infinite
    y: np.ndarray  # int64 [n], indices into `classes`
    classes: tuple[str, ...]
    features: tuple[str, ...]
    label: str = "y"
    notes: tuple[str, ...] = ()  # sentences for the report
    layout: dict[str, Any] = field(default_factory=dict)  # plain JSON, for `read_rows`
    places: np.ndarray | None = None  # where each row stood in the source
    unit: str = "row"
    weights: np.ndarray | None = None  # [n] positive: how much each row counts in the fit
    # The sorted words of each categorical feature, by its name. X holds indices into them.
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def take(self, rows: np.ndarray) -> "Dataset":
        places = rows + 1 if self.places is None else self.places[rows]
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, X=self.X[rows], y=self.y[rows], places=places, weights=weights)

    def place(self, i: int) -> str:
        """Row `i` as the user would count it, such as "line 17"."""
        return f"{self.unit} {i + 1 if self.places is None else self.places[i]}"


def read_dataset(path: str | Path, selection: Selection = DEFAULTS) -> Dataset:
    """Read a table, a workbook, a Parquet or `.npz` file, or `-` for standard input."""
    with open_table(path, selection.encoding, selection.names) as table:
        return _dataset(table, selection)


def as_dataset(X: Any, y: Any = None, selection: Selection = DEFAULTS) -> Dataset:
    """Take arrays, lists or a data frame. `y` is the labels, or the name of their column."""
    if isinstance(y, str):
        y, selection = None, replace(selection, label=y)
    return _dataset(array_table(X, y), selection)


@np.errstate(all="ignore")  # whatever overflows is found later, as an infinity
def _dataset(table: Table, selection: Selection) -> Dataset:
    if not any(column.sample for column in table.columns):
        raise InputError("The table has no rows of data. It needs a row for each example.")
    plan = make_plan(table, selection)
    label = plan.label.column
    X, y, places, seen, spellings, dropped = _read(table, plan, selection.drop_missing)
    if len(y) > 2 and TOTAL.fullmatch(seen[y[-1]]) and np.count_nonzero(y == y[-1]) == 1:
        raise InputError(
            f"{table.unit.capitalize()} {places[-1]}, {quoted(seen[y[-1]])}, looks like a summary "
            "of the rows above it. Delete it."
        )
    confirm_label(plan.label, seen, plan.features, X)
    check_classes(seen, len(y), label)

    classes = in_order(seen)
    rank = {name: i for i, name in enumerate(classes)}
    y = np.array([rank[name] for name in seen], np.int64)[y]
    notes = [*table.notes, *plan.notes]
    if dropped:
        notes.append(f"Skipped {counted(dropped, 'row')} with missing values.")
    notes += class_notes(classes, spellings)
    layout = plan.layout | {"label_kind": class_kind(classes, label.comma)}
    return Dataset(
        X, y, tuple(classes), plan.names, label.name, tuple(notes), layout, places, table.unit
    )


def _read(
    table: Table, plan: Plan, drop_missing: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str], set[str], int]:
    """The complete rows' features, codes and places; the classes by code, and as they were
    written; and the number of rows skipped."""
    d, label = len(plan.features), plan.label.column
    limits.check_size(table.count_rows(limits.most_rows(d)), d)
    X, codes, places = np.empty((0, d)), [], []
    seen: dict[str, int] = {}
    spellings: set[str] = set()
    columns = [*plan.features, label]
    gaps = np.zeros(len(columns), np.int64)
    rows = 0
    for block in table.blocks(Request(plan.features, label, lenient=drop_missing)):
        rows += len(block.X)
        limits.check_size(rows, d)
        labelled = encode(block.labels, {}) >= 0
        missing = np.column_stack([~np.isfinite(block.X), ~labelled])
        keep = np.flatnonzero(~missing.any(axis=1))
        labels = block.labels
        if len(keep) < len(block.X):
            if not drop_missing:
                i, j = np.argwhere(missing)[0]
                what = " is infinite" if j < d and np.isinf(block.X[i, j]) else " has no value"
                raise unusable_cell(table.unit, block.places[i], columns[j], what)
            gaps[:d] += missing[labelled, :d].sum(axis=0)
            gaps[d] += np.count_nonzero(~labelled)
            labels = [labels[i] for i in keep.tolist()]
        codes.append(encode(labels, seen))
        spellings.update(labels)
        places.append(block.places[keep])
        # Growing in place spares the second copy that joining the blocks would need.
        X.resize((len(X) + len(keep), d), refcheck=False)
        X[len(X) - len(keep) :] = block.X[keep]
        if len(seen) > limits.MAX_CLASSES:
            check_classes(list(seen), len(X), label)
    _refuse_few_rows(plan, len(X), rows - int(gaps[d]), gaps[:d])
    return X, np.concatenate(codes), np.concatenate(places), list(seen), spellings, rows - len(X)


def _refuse_few_rows(plan: Plan, kept: int, labelled: int, gaps: np.ndarray) -> None:
    """What is left after skipping most of the rows is no fair sample of them."""
    if not labelled:
        raise InputError(f"The label, {plan.label.column}, is empty. Choose another with --label.")
    if not kept or (4 * kept < labelled and len(gaps) > 1):
        worst = plan.features[int(gaps.argmax())]
        raise InputError(
            f"Only {kept:,} of {counted(labelled, 'row')} would be left, as {worst} has no value "
            f"in {gaps.max():,}. Fill it in, or use --drop {as_argument([*plan.dropped, worst])}."
        )
