"""A whole table, read and checked, to build a model from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from smnn_compile.data import limits
from smnn_compile.data.columns.categories import GrowingVocabulary, are_categories, check_total
from smnn_compile.data.columns.classes import (
    TOTAL,
    check_classes,
    class_kind,
    class_name,
    class_notes,
    encode,
    in_order,
)
from smnn_compile.data.columns.features import not_categories, refuse_likely_ids
from smnn_compile.data.columns.label import confirm_label
from smnn_compile.data.columns.plan import Plan, make_plan
from smnn_compile.data.columns.selection import DEFAULTS, Selection, as_argument
from smnn_compile.data.groups import Groups
from smnn_compile.data.readers.recordings import Paths, open_data
from smnn_compile.data.table import Coder, Column, Request, Table, in_file, unusable_cell
from smnn_compile.display import counted, listing, quoted
from smnn_compile.errors import InputError

ENOUGH_FILES = 3  # for each class, so that one can be held out and two are left to learn from

Vocabularies = dict[Column, GrowingVocabulary]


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
    files: Groups | None = None  # if there are several
    groups: Groups | None = None  # each is held out whole

    def take(self, rows: np.ndarray) -> "Dataset":
        places = rows + 1 if self.places is None else self.places[rows]
        weights = None if self.weights is None else self.weights[rows]
        files, groups = (part and part.take(rows) for part in (self.files, self.groups))
        taken = replace(self, X=self.X[rows], y=self.y[rows], places=places, weights=weights)
        return replace(taken, files=files, groups=groups)

    def place(self, i: int) -> str:
        """Row `i` as the user would count it, such as "line 17" or "line 17 of walk.csv"."""
        place = f"{self.unit} {i + 1 if self.places is None else self.places[i]}"
        return f"{place} of {self.files.names[self.files.of_row[i]]}" if self.files else place


class _Labelled(NamedTuple):
    """The rows that have a label, as they were read."""

    X: np.ndarray
    y: np.ndarray  # indices into `classes`
    classes: list[str]  # in the order in which they came
    spellings: set[str]  # the labels as they were written
    places: np.ndarray
    files: Groups
    groups: Groups | None
    all_rows: int  # with those that have no label


def read_dataset(paths: Paths, selection: Selection = DEFAULTS) -> Dataset:
    """Read files in any of the known forms, folders of them, or `-` for standard input."""
    return as_dataset(paths, None, selection)


def as_dataset(X: Any, y: Any = None, selection: Selection = DEFAULTS) -> Dataset:
    """Take arrays, lists, a frame or paths. `y` is the labels, or the name of their column."""
    if isinstance(y, str):
        y, selection = None, replace(selection, label=y)
    with open_data(X, y, selection, selection.names) as table:
        return _dataset(table, selection)


@np.errstate(all="ignore")  # whatever overflows is found later, as an infinity
def _dataset(table: Table, selection: Selection) -> Dataset:
    if not any(column.sample for column in table.columns):
        raise InputError("The table has no rows of data. It needs a row for each example.")
    plan = make_plan(table, selection)
    label = plan.label.column
    vocabularies = {
        column: GrowingVocabulary(column, table.unit, selection.drop_missing)
        for column in plan.features
        if column.kind == "text" or column.undecided
    }
    X, y, seen, spellings, places, files, groups, rows = _read(plan, vocabularies, selection)
    if np.isnan(X).all():
        raise InputError("No feature has a value in any row. Fill them in, or choose others.")
    # Listed columns, and those of a bare X, keep their places, by which later rows are matched.
    if not (selection.features or table.bare) and (empty := np.isnan(X).all(axis=0)).any():
        plan = plan.without([plan.features[j] for j in np.flatnonzero(empty)])
        X = X.compress(~empty, axis=1)
    if selection.drop_missing:
        keep = _complete_rows(plan, X)
        used, y = np.unique(y[keep], return_inverse=True)
        X, places, seen = X if keep.all() else X[keep], places[keep], [seen[i] for i in used]
        files, groups = files.take(keep), groups and groups.take(keep)
        spellings = {spelling for spelling in spellings if class_name(spelling) in seen}
    categories = _sort_categories(plan, X, vocabularies, bool(selection.features))
    _refuse_summaries(seen, y, files, places, table.unit)
    if groups:
        _refuse_summaries(groups.names, groups.of_row, files, places, table.unit)
    if not selection.features:
        refuse_likely_ids(table, plan.features, X, files.of_row, plan.dropped)
    confirm_label(plan.label, seen, plan.features, X)
    check_classes(seen, len(y), label)

    classes = in_order(seen)
    rank = {name: i for i, name in enumerate(classes)}
    y = np.array([rank[name] for name in seen], np.int64)[y]
    notes = [*table.notes, *plan.notes]
    if len(y) < rows:
        notes.append(f"Skipped {counted(rows - len(y), 'row')} with missing values.")
    notes += _feature_notes(plan.names, X, categories)
    notes += [note for vocabulary in vocabularies.values() for note in vocabulary.notes()]
    notes += class_notes(classes, spellings)
    several = files if any(files.names) else None
    if several and not groups:
        if several.fewest_in_a_class(y) >= ENOUGH_FILES:
            groups = several
        else:
            notes.append(f"No file was held out whole: a class is in under {ENOUGH_FILES} files.")
    layout = {
        "named": table.named,
        "width": table.width,
        "features": [column.position for column in plan.features],
        "label": "" if selection.label_by else label.heading,
        "label_position": None if table.label else label.position,
        "label_kind": class_kind(classes, label.comma),
    }
    dataset = Dataset(X, y, tuple(classes), plan.names, label.name, tuple(notes), layout)
    return replace(
        dataset, places=places, unit=table.unit, categories=categories, files=several, groups=groups
    )


def _read(plan: Plan, vocabularies: Vocabularies, selection: Selection) -> _Labelled:
    table, drop_missing = plan.table, selection.drop_missing
    d, label = len(plan.features), plan.label.column
    limits.check_size(table.count_rows(limits.most_rows(d)), d)
    X, kept = np.empty((0, d)), []
    seen: dict[str, int] = {}
    file_numbers: dict[str, int] = {}
    group_numbers: dict[str, int] = {}
    columns = list(plan.features)
    coders: dict[Column, Coder] = dict(vocabularies.items())
    if plan.group:  # read as one more feature
        columns.append(plan.group)
        coders[plan.group] = lambda texts, _: encode(texts, group_numbers)
    spellings: set[str] = set()
    rows = 0
    for block in table.blocks(Request(columns, label, drop_missing, coders=coders)):
        rows += len(block.X)
        limits.check_size(rows, d)
        check_total(vocabularies.values())
        y = encode(block.labels, seen)
        values = block.X[:, :d]
        group = block.X[:, d] if plan.group else np.zeros(len(y))
        bad = np.column_stack([np.isinf(values), y < 0, group < 0])
        if bad.any() and not drop_missing:
            i, j = np.argwhere(bad)[0]
            what = " is infinite" if j < d else " has no value"
            column = [*plan.features, label, *columns[d:]][j]
            raise in_file(block.file, unusable_cell(table.unit, block.places[i], column, what))
        keep = np.flatnonzero((y >= 0) & (group >= 0))
        file = np.full(len(y), file_numbers.setdefault(block.file, len(file_numbers)))
        kept.append(np.array([y, block.places, file, group], np.int64)[:, keep])
        spellings.update(block.labels)
        # Growing in place spares the second copy that joining the blocks would need.
        X.resize((len(X) + len(keep), d), refcheck=False)
        X[len(X) - len(keep) :] = values[keep]
        if len(seen) > limits.MAX_CLASSES:
            check_classes(list(seen), len(X), label)
    if not len(X):
        raise InputError(f"The label, {label}, is empty. Choose another with --label.")
    spellings = set(filter(class_name, spellings))
    y, places, file, group = np.concatenate(kept, axis=1)
    files = Groups("file", tuple(file_numbers), file)
    groups = Groups(plan.group.name, tuple(group_numbers), group) if plan.group else None
    return _Labelled(X, y, list(seen), spellings, places, files, groups, rows)


def _refuse_summaries(
    names: Sequence[str], of_row: np.ndarray, files: Groups, places: np.ndarray, unit: str
) -> None:
    """Refuse a class or a group named like Total, if it only ever ends a file."""
    ends = np.diff(files.of_row, append=-1) != 0
    ends &= np.bincount(files.of_row)[files.of_row] > 2
    for i in np.flatnonzero(ends):
        if TOTAL.fullmatch(name := names[of_row[i]]) and ends[of_row == of_row[i]].all():
            error = InputError(
                f"{unit.capitalize()} {places[i]}, {quoted(name)}, looks like a summary of the "
                "rows above it. Delete it."
            )
            raise in_file(files.names[files.of_row[i]], error)


def _complete_rows(plan: Plan, X: np.ndarray) -> np.ndarray:
    """Which rows have no gap. What is left after skipping most is no fair sample of them."""
    missing = ~np.isfinite(X)
    keep, gaps = ~missing.any(axis=1), missing.sum(axis=0)
    kept = np.count_nonzero(keep)
    if not kept or (4 * kept < len(X) and len(gaps) > 1):
        worst = plan.features[int(gaps.argmax())]
        raise InputError(
            f"Only {kept:,} of {counted(len(X), 'row')} would be left, as {worst} has no value "
            f"in {gaps.max():,}. Use --drop {as_argument([*plan.dropped, worst])}, or keep the "
            "gaps by leaving out --drop-missing."
        )
    return keep


def _sort_categories(
    plan: Plan, X: np.ndarray, vocabularies: Vocabularies, listed: bool
) -> dict[str, tuple[str, ...]]:
    """Each categorical feature's words, with X renumbered to match. All the rows may show that
    a column is not what its first ones suggested."""
    categories = {}
    for name, column, indices in zip(plan.names, plan.features, X.T, strict=True):
        if vocabulary := vocabularies.get(column):
            words = categories[name] = vocabulary.sort(indices)
            plain = listed or column.declared or are_categories(words, np.sum(indices >= 0))
            if not plain or vocabulary.column.kind == "dates":
                raise not_categories([vocabulary.column], plan.dropped)
    return categories


def _feature_notes(
    names: Sequence[str], X: np.ndarray, categories: dict[str, tuple[str, ...]]
) -> Iterator[str]:
    if categories:
        sizes = (f"{quoted(name)} ({len(words)})" for name, words in categories.items())
        yield f"Columns of categories, and how many: {listing(sizes, 6)}."
    gaps = dict(zip(names, np.isnan(X).sum(axis=0), strict=True))
    if worst := sorted(filter(gaps.get, names), key=gaps.__getitem__, reverse=True):
        counts = (f"{quoted(name)} ({gaps[name]:,})" for name in worst)
        yield f"Columns with missing values, and how many: {listing(counts, 6)}."
