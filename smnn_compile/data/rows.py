"""Rows for a model to answer: streamed from a file, or taken from memory."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from smnn_compile.data.cells import fold
from smnn_compile.data.columns.categories import Vocabulary
from smnn_compile.data.columns.classes import label_texts
from smnn_compile.data.columns.matching import match_features, match_label
from smnn_compile.data.columns.selection import DEFAULTS, Finder, Selection
from smnn_compile.data.readers import arrays
from smnn_compile.data.readers.recordings import are_paths, open_data
from smnn_compile.data.table import Coder, Column, Request, Table, in_file, unusable_cell
from smnn_compile.display import counted, quoted
from smnn_compile.errors import InputError

_CODE = re.compile(r"[-+]?\d[\d.]*(e[-+]?\d+)?$", re.I)  # a category that is a number


@dataclass(frozen=True, eq=False)
class Rows:
    X: np.ndarray  # float64 [m, d], in the model's order, NaN for gaps, -1 for unseen words
    labels: np.ndarray | None  # str [m]


def read_rows(
    source: Any,
    features: Sequence[str],
    layout: Mapping[str, Any],
    selection: Selection = DEFAULTS,
    *,
    labelled: bool = False,
    categories: Mapping[str, Sequence[str]] | None = None,
    unused: Collection[str] = (),
) -> Iterator[Rows]:
    """Stream paths, a frame or a pair (X, y) in blocks. `features`, `layout`, `categories` and
    `unused` are the model's.

    Without labels, every row comes out. With them, `drop_missing` skips the incomplete ones.
    """
    # Names such as pandas' 0, 1, 2 would make a header of a row of small numbers.
    names = [name for name in features if not (name.isdecimal() and len(name) < 3)]
    expected = [*names, *selection.names, *filter(None, [layout.get("label")])]
    is_pair = isinstance(source, tuple) and len(source) == 2 and not are_paths(source)
    X, y = source if is_pair else (source, None)
    if isinstance(y, str):
        y, selection = None, replace(selection, label=y)
    with open_data(X, y, selection, expected, features) as table:
        columns = match_features(table, features, layout, selection)
        label = match_label(table, columns, layout, selection) if labelled else None
        request = _request(table, columns, features, categories, unused)
        request = replace(
            request, label=label, lenient=selection.drop_missing, keep_empty=not labelled
        )
        for block in table.blocks(request):
            if label is None:
                yield Rows(block.X, None)
                continue
            labels = label_texts(block.labels)
            if selection.drop_missing:
                keep = np.isfinite(block.X).all(axis=1) & (labels != "")
                if keep.any():
                    yield Rows(block.X[keep], labels[keep])
            elif len(empty := block.places[labels == ""]):
                error = unusable_cell(table.unit, empty[0], label, " has no value")
                raise in_file(block.file, error)
            else:
                yield Rows(block.X, labels)


@np.errstate(all="ignore")
def as_rows(
    X: Any,
    features: Sequence[str],
    categories: Mapping[str, Sequence[str]] | None = None,
    unused: Collection[str] = (),
) -> np.ndarray:
    """Floats of shape [m, d]. A frame's columns are matched by name; a flat list is one row.

    Words become indices into `categories`. An array of numbers alone holds the indices already,
    unless some of the column's categories are numbers themselves.
    """
    d, X = len(features), arrays.named_rows(X, features)
    if not arrays.is_frame(X):
        X = arrays.as_array(X, "X")
        if X.ndim == 1 and (d == 1 or len(X) in (0, d)):
            X = X.reshape(-1, d)
        if X.ndim != 2 or X.shape[1] != d:
            raise InputError(
                f"The model takes {counted(d, 'feature')}, but X has the shape {X.shape}. "
                f"Give an array of shape [rows, {d}]."
            )
        if X.dtype.kind in arrays.NUMERIC:
            categories = {k: v for k, v in (categories or {}).items() if any(map(_CODE.match, v))}
        if X.dtype.kind in arrays.NUMERIC and not categories:
            return X if X.dtype in (np.float32, np.float64) else X.astype(np.float64)
    table = arrays.array_table(X)
    columns = match_features(table, features, {}, DEFAULTS)
    request = _request(table, columns, features, categories, unused)
    return np.concatenate([np.empty((0, d)), *(block.X for block in table.blocks(request))])


@np.errstate(all="ignore")
def as_labels(y: Any, X: Any = None) -> np.ndarray:
    """Labels as the text that classes are named by. A missing one is empty.

    `y` may be the name of a column of X.
    """
    if isinstance(y, str):
        table = arrays.array_table(arrays.named_rows(X, [y]))
        request = Request([], Finder(table.columns).chosen(y, "y"))
        return label_texts([label for block in table.blocks(request) for label in block.labels])
    return label_texts(arrays.texts(arrays.as_vector(y)))


def _request(
    table: Table,
    columns: Sequence[Column],
    features: Sequence[str],
    categories: Mapping[str, Sequence[str]] | None,
    unused: Collection[str],
) -> Request:
    """For the columns that hold these features of a model."""
    coders: dict[Column, Coder] = {}
    for column, name in zip(columns, features, strict=True):
        if words := (categories or {}).get(name):
            # A few rows of words alone are too few to tell a header by.
            if not table.bare and column.heading in words and fold(column.heading) != fold(name):
                raise InputError(
                    f"The first row, with {quoted(column.heading)}, could be a header or data. "
                    "Give --header with its line, or --header 0 if it is data."
                )
            coders[column] = Vocabulary(column, table.unit, words)
    idle = {column for column, name in zip(columns, features, strict=True) if name in unused}
    return Request(columns, coders=coders, unused=idle)
