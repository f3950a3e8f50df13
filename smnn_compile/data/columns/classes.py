"""Labels as text, and the classes that they make."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from decimal import Decimal

import numpy as np

from smnn_compile.data.cells import all_whole, is_gap, numbers, text_of
from smnn_compile.data.limits import MAX_CLASSES, MAX_LABEL_LENGTH
from smnn_compile.data.table import Column
from smnn_compile.display import listing, quoted
from smnn_compile.errors import InputError, TooLargeError

TOTAL = re.compile(r"(grand )?totals?:?|sum|mean|average", re.I)
_DECIMAL = re.compile(r"[+-]?\d+(\.\d*)?")
# As programs print a float. Codes such as 01.0 and 2E4 are not among these.
_FLOAT = re.compile(r"-?(0|[1-9]\d*)(\.\d+|(\.\d+)?[eE][+-]\d{1,2})", re.ASCII)


def class_name(label: str) -> str:
    """The label, tidied. A whole number in floating-point notation is that whole number."""
    text = text_of(label)
    if len(text) > MAX_LABEL_LENGTH:
        raise TooLargeError(
            f"The label {quoted(text)} is past the limit of {MAX_LABEL_LENGTH} characters. "
            "Shorten it, or choose another column with --label."
        )
    if _FLOAT.fullmatch(text) and (value := Decimal(text)) == int(value):
        return str(int(value))
    return text


def encode(labels: Sequence[str], codes: dict[str, int]) -> np.ndarray:
    """The labels' numbers in `codes`, which gains the new ones. An empty label is -1."""
    as_written = {}
    for label in dict.fromkeys(labels):
        text = class_name(label)
        as_written[label] = codes.setdefault(text, len(codes)) if text else -1
    return np.fromiter(map(as_written.__getitem__, labels), np.int64, len(labels))


def label_texts(labels: Sequence[str]) -> np.ndarray:
    codes: dict[str, int] = {}
    which = encode(labels, codes)
    return np.array([*codes, ""])[which]


def in_order(classes: Sequence[str]) -> list[str]:
    values, _ = numbers(classes)
    if np.isfinite(values).all():
        return [name for _, name in sorted(zip(values, classes, strict=True))]
    return sorted(classes)


def check_classes(classes: Sequence[str], rows: int, label: Column) -> None:
    if _continuous(numbers([c for c in classes if not is_gap(c)], label.comma)[0], rows):
        raise InputError(
            f"The label, {label}, holds measurements ({len(classes):,} different numbers), not "
            "classes. Choose another column with --label, or group the values into named classes."
        )
    if len(classes) > MAX_CLASSES:
        raise TooLargeError(
            f"The label, {label}, is past the limit of {MAX_CLASSES:,} classes. "
            "Choose another column with --label, or merge classes."
        )


def class_kind(classes: Sequence[str], comma: bool) -> str:
    """What a label column with these classes holds."""
    values, _ = numbers(classes, comma)
    values = values[np.isfinite(values)]
    return "text" if not len(values) else "whole numbers" if all_whole(values) else "decimals"


def class_notes(classes: Sequence[str], spellings: Iterable[str]) -> Iterator[str]:
    """Point out classes that may have been meant as one, as two, or as none."""
    for group in _alike(sorted(set(map(text_of, spellings))), class_name):
        yield f"The labels {group} are the same whole number, and are one class."
    for group in _alike(classes, _plain):
        yield (
            f"The labels {group} differ only in letter case, letter width or a final point, "
            "and are separate classes."
        )
    for group in _alike([name for name in classes if _DECIMAL.fullmatch(name)], float):
        yield f"The labels {group} are equal as numbers, and are separate classes."
    for name in filter(is_gap, classes):
        yield f"The label {quoted(name)} is a class. Only an empty label counts as missing."


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


def _alike(classes: Sequence[str], key: Callable[[str], Hashable]) -> list[str]:
    groups: dict[Hashable, list[str]] = {}
    for name in classes:
        groups.setdefault(key(name), []).append(quoted(name))
    return [listing(group) for group in groups.values() if len(group) > 1]


def _continuous(distinct: np.ndarray, rows: int) -> bool:
    count = len(distinct)
    if count < 3 or not np.isfinite(distinct).all():
        return False
    if not all_whole(distinct):
        return count > 10 or 2 * count > rows
    scattered = distinct.max() > distinct.min() + 2 * count
    return bool(count > 20 and scattered and 5 * count > rows)
