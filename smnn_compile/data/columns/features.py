"""Choosing the feature columns, and keeping row names, ids and clocks out of them."""

import re
from collections.abc import Sequence

import numpy as np

from smnn_compile.data.cells import LABEL_NAME, all_whole
from smnn_compile.data.columns.categories import looks_categorical
from smnn_compile.data.columns.selection import as_argument
from smnn_compile.data.table import Column, Table
from smnn_compile.display import listing, quoted
from smnn_compile.errors import InputError

_ROW_NAMES = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|\.\.\.1|rownames|row\.names")
_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid)|id[ _.-].*|index|idx|row[ _.]?(no|number)|#)"
    r"|.*[a-z]I[dD]"
)
_ENOUGH_ROWS = 20  # to tell an id from a measurement by its values alone


def identifiers(table: Table, columns: Sequence[Column]) -> dict[Column, str]:
    """The columns that plainly tell rows apart rather than describe them, and what each holds."""
    first = next((column for column in table.columns if not column.blank), None)
    found = {}
    for column in columns:
        if LABEL_NAME.fullmatch(column.heading):
            continue
        if column.heading in table.index:
            found[column] = "the pandas index"
            continue
        if not all_whole(column.values):
            continue
        unheaded = table.named and column is first and not column.heading
        if _ROW_NAMES.fullmatch(column.heading) or (unheaded and _distinct(column)):
            found[column] = "row names"
        elif _ID_NAME.fullmatch(column.heading) and (_distinct(column) or _counts_up(column)):
            found[column] = "ids"
    return found


def refuse_free_text(features: Sequence[Column], dropped: Sequence[Column], listed: bool) -> None:
    """Ask about dates, and about text that is not plainly categories unless the user listed it."""
    text = [c for c in features if c.kind == "text" and not (listed or c.declared)]
    dates = [column for column in features if column.kind == "dates"]
    if others := [column for column in text if not looks_categorical(column)] + dates:
        raise not_categories(others, dropped)


def not_categories(columns: Sequence[Column], dropped: Sequence[Column]) -> InputError:
    what = listing(
        f"{column} holds {column.kind} ({quoted(max(column.sample[:20], key=len))})"
        for column in columns
    )
    text = any(column.kind == "text" for column in columns)
    return InputError(
        f"Features must be numbers or a few words that each fill many rows, but {what}. "
        f"Use --drop {as_argument([*dropped, *columns])} to go on without"
        + (", or list the text in --features to take it as categories." if text else ".")
    )


def refuse_likely_ids(
    table: Table,
    features: Sequence[Column],
    X: np.ndarray,
    files: np.ndarray,
    dropped: Sequence[Column],
) -> None:
    """Ask about columns that may be ids or clocks, or may be measurements."""
    if len(features) < 2 or table.bare:
        return
    starts = np.flatnonzero(np.diff(files)) + 1
    doubtful = [
        column
        for column, values in zip(features, X.T, strict=True)
        if _may_be_id(table, column) or _may_be_clock(column, np.split(values, starts))
    ]
    if doubtful:
        raise InputError(
            f"The values in {listing(map(str, doubtful))} look like ids or times, not "
            f"measurements. Use --drop {as_argument([*dropped, *doubtful])}, or list the features "
            "with --features."
        )


def _may_be_id(table: Table, column: Column) -> bool:
    values = column.values
    if column.kind == "text":
        return not column.declared and bool(_ID_NAME.fullmatch(column.heading))
    if not len(values) or not all_whole(values):
        return False
    if _ID_NAME.fullmatch(column.heading) or (table.named and column.name == "column 1"):
        return True
    first = column.position == 0
    if first and len(values) >= 5 and values[0] == 1 and _counts_up(column) and _distinct(column):
        return True
    serial = len(values) >= _ENOUGH_ROWS and _distinct(column) and np.mean(values >= 1e4) > 0.5
    return bool(first and not table.named and serial)


def _may_be_clock(column: Column, by_file: list[np.ndarray]) -> bool:
    """Nearly every tick of a clock is later than all before it in its file."""
    if column.kind != "numbers" or len(column.values) < _ENOUGH_ROWS:
        return False
    latest = [np.maximum.accumulate(values[np.isfinite(values)]) for values in by_file]
    return bool(sum(np.sum(np.diff(t) > 0) for t in latest) >= 0.9 * sum(map(len, latest)))


def _distinct(column: Column) -> bool:
    return len(set(column.sample)) >= 0.9 * len(column.sample)


def _counts_up(column: Column) -> bool:
    values = column.values
    return len(values) > 1 and bool(np.mean(values[1:] == values[:-1] + 1) >= 0.8)
