"""Choosing the label column, where the choice is plain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smnn_compile.data.cells import LABEL_NAME, all_whole, numbers
from smnn_compile.data.columns.selection import as_argument
from smnn_compile.data.table import Column
from smnn_compile.display import listing
from smnn_compile.errors import InputError

FEW_CLASSES = 20
MANY_CLASSES = 100  # a last column with more different numbers is no rival to a column of words


@dataclass(frozen=True)
class Label:
    column: Column
    reason: str = ""  # why it was chosen, unless the user chose it
    by_look: bool = False  # then only all the rows can confirm it


def guess_label(columns: Sequence[Column]) -> Label:
    if named := [column for column in columns if LABEL_NAME.fullmatch(column.heading)]:
        return Label(_only(named), "by its name")
    texts = [column for column in columns if column.kind == "text"]
    if repeating := [column for column in texts if _repeats(column.sample)]:
        what = "the only text column" + (" whose values repeat" if len(texts) > 1 else "")
        return Label(_only(repeating), f"as {what}", by_look=True)
    if flags := [column for column in columns if column.kind == "flags"]:
        return Label(_only(flags), "as the only column of true and false", by_look=True)
    if columns and columns[-1].kind == "numbers" and all_whole(columns[-1].values):
        return Label(columns[-1], "as the last column, which looks like classes", by_look=True)
    raise _undecided([column for column in columns if _class_count(column.values)] + texts)


def confirm_label(
    label: Label, classes: Sequence[str], features: Sequence[Column], X: np.ndarray
) -> None:
    """Refuse a label that was chosen by its look if a feature is as likely to be the label."""
    column = label.column
    if not label.by_look:
        return
    if column.kind == "numbers":
        count = _class_count(numbers(classes, column.comma)[0], len(X))
        counts = zip(features, map(_class_count, X.T), strict=True)
        rivals = [feature for feature, n in counts if n and (not count or n <= 2 * count)]
        if rivals or not count:
            raise _undecided([column, *rivals] if count else rivals)
    elif len(classes) == 1 or column.position < features[-1].position:
        # Words may be a category such as a region, and the outcome a flag or the last column.
        sizes = [*map(_class_count, X.T[:-1]), _class_count(X[:, -1], most=MANY_CLASSES)]
        rivals = [c for c, n in zip(features, sizes, strict=True) if 0 < 2 * n <= len(X)]
        flags = [feature for feature in features[:-1] if feature.kind == "flags"]
        if flags or features[-1] in rivals or (rivals and len(classes) == 1):
            raise _undecided(list(dict.fromkeys([column, *flags, *rivals])))


def _repeats(sample: Sequence[str]) -> bool:
    """Names and remarks differ from row to row; a short sample cannot show that."""
    return len(sample) < FEW_CLASSES or len(set(sample)) <= 0.9 * len(sample)


def _class_count(values: np.ndarray, rows: int | None = None, most: int = FEW_CLASSES) -> int:
    """The number of distinct values if they could be the numbers of classes, else 0."""
    if not all_whole(np.nan_to_num(values[:1000])):  # the first rows rule out most columns cheaply
        return 0
    distinct = np.unique(values[~np.isnan(values)])
    count = len(distinct)
    if count < 2 or count >= max(rows or len(values), 3) or not all_whole(distinct):
        return 0
    if distinct[0] >= 1900 and distinct[-1] <= 2100:  # years
        return 0
    numbered = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == count - 1
    return count if count <= most or numbered else 0


def _only(candidates: Sequence[Column]) -> Column:
    if len(candidates) > 1:
        raise _undecided(candidates)
    return candidates[0]


def _undecided(candidates: Sequence[Column]) -> InputError:
    if not candidates:
        return InputError(
            "No column looks like classes. Name the label column with --label, "
            "or give --label-by if files or folders name the classes."
        )
    if len(candidates) > 8:  # the list is cut short, and the label is often last
        candidates = [candidates[-1], *candidates[:-1]]
    options = listing(f"--label {as_argument([column])}" for column in candidates)
    return InputError(f"It is not plain which column is the label. Choose one: {options}.")
