"""The user's choice of columns, and finding a column by its name, its number or a pattern."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from smnn_compile.data.cells import fold, text_of
from smnn_compile.data.table import Column
from smnn_compile.display import listing, quoted
from smnn_compile.errors import InputError


@dataclass(frozen=True)
class Selection:
    """Columns are given by name, in any letter case, or by 1-based number.

    In a list, a * stands for any text, unless a column has that very name.
    """

    label: str | None = None
    label_by: str | None = None  # "file" or "folder", whose name is then the class
    group: str | None = None
    features: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    drop_missing: bool = False
    encoding: str | None = None
    sheet: str | None = None
    header: int | str | Sequence[int] | None = None  # LINE, or LINE and FIRST

    def __post_init__(self) -> None:
        if self.label_by not in (None, "file", "folder"):
            raise InputError(f"--label-by must be file or folder, not {self.label_by!r}.")
        if self.label_by and self.label is not None:
            raise InputError("--label-by excludes --label. Leave out one of the two.")

    @property
    def lines(self) -> tuple[int, int] | None:
        """The header's line, or 0, and the first line of the rows, if the user gave them."""
        if self.header is None:
            return None
        text = str(self.header).strip("()[] ")
        if found := re.fullmatch(r"(\d{1,9})(?:, *(\d{1,9}))?", text):
            line = int(found[1])
            if (first := int(found[2] or line + 1)) > line:
                return line, first
        raise InputError(f"--header takes a line and perhaps a later one, not {quoted(text)}.")

    @property
    def names(self) -> list[str]:
        """The words by which a header could be recognised."""
        given = map(text_of, (self.label, self.group, *self.features, *self.drop))
        return [name for name in given if name and not name.isdecimal() and "*" not in name]


DEFAULTS = Selection()


def split_selection(options: Mapping[str, Any]) -> tuple[Selection, dict[str, Any]]:
    """The options that choose columns, and the rest."""
    rest = dict(options)
    chosen = {f.name: rest.pop(f.name) for f in fields(Selection) if f.name in rest}
    for name in ("features", "drop"):
        chosen[name] = column_keys(chosen.get(name))
    for name in ("label", "group"):
        if chosen.get(name) is not None:
            chosen[name] = str(chosen[name])
    return Selection(**chosen), rest


def column_keys(given: Any) -> tuple[str, ...]:
    """From a list of columns, from "A,B", or from one column's number."""
    if given is None:
        return ()
    keys = given if np.iterable(given) and not isinstance(given, str) else str(given).split(",")
    return tuple(filter(None, (str(key).strip() for key in keys)))


class Finder:
    """Looks columns up by name: as written if there is such a one, else loosely."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._by_name: dict[str, list[Column]] = {}
        for column in columns:
            self._by_name.setdefault(fold(column.name), []).append(column)

    def named(self, name: str) -> Column | None:
        alike = self._by_name.get(fold(name), [])
        found = [column for column in alike if column.name == text_of(name)] or alike
        if len(found) > 1:
            numbers = listing(str(column.position + 1) for column in found)
            raise InputError(f"Columns {numbers} are all called {quoted(name)}. Rename them.")
        return found[0] if found else None

    def chosen(self, key: str, option: str) -> Column:
        """The column that the user gave to an option."""
        key = text_of(key)
        if column := self._meant(key):
            return column
        names = listing((quoted(c.heading) for c in self._columns if c.heading), 20)
        raise InputError(
            f"{option}: there is no column {quoted(key)}. Give a number from 1 to "
            f"{len(self._columns)}" + (f", or one of {names}." if names else ".")
        )

    def listed(self, selection: Selection) -> list[Column]:
        others = selection.label, selection.group, *selection.drop
        return self._all_chosen(selection.features, "--features", *others)

    def group(self, selection: Selection) -> Column | None:
        return None if selection.group is None else self.chosen(selection.group, "--group")

    def dropped(self, selection: Selection) -> list[Column]:
        return self._all_chosen(selection.drop, "--drop", selection.label, *selection.features)

    def _meant(self, key: str) -> Column | None:
        is_place = key.isdecimal() and 1 <= int(key) <= len(self._columns)
        return self.named(key) or (self._columns[int(key) - 1] if is_place else None)

    def _all_chosen(self, keys: Sequence[str], option: str, *others: str | None) -> list[Column]:
        """A pattern passes over the columns that the other options name."""
        if list(keys) == [str(column.position + 1) for column in self._columns]:
            return list(self._columns)  # every column, even if they are named 0, 1, 2
        names, found = [column.name for column in self._columns], []
        for key in keys:
            if not is_pattern(key, names):
                found.append(self.chosen(key, option))
                continue
            taken = {self._meant(other) for other in others if other}
            alike = [self._columns[j] for j in _matching(names, key, option)]
            if taken.issuperset(alike):
                raise InputError(f"{option}: {quoted(key)} matches only what other options name.")
            found += [column for column in alike if column not in taken]
        return list(dict.fromkeys(found))


def is_pattern(key: str, names: Sequence[str]) -> bool:
    return "*" in key and fold(key) not in map(fold, names)


def _matching(names: Sequence[str], pattern: str, option: str) -> list[int]:
    # Headings often hold brackets and question marks, so only the * is special.
    escaped = re.sub(r"[\[?]", r"[\g<0>]", fold(pattern))
    if found := [j for j, name in enumerate(names) if fnmatchcase(fold(name), escaped)]:
        return found
    raise InputError(
        f"{option}: {quoted(pattern)} matches none of {listing(map(quoted, names), 20)}."
    )


def feature_numbers(features: Sequence[str], key: str, option: str) -> list[int]:
    """Which of a model's features the user means, by name, by number from 1, or by a pattern."""
    if is_pattern(key, features):
        return _matching(features, key, option)
    if column := Finder([Column(j, name, ()) for j, name in enumerate(features)]).named(key):
        return [column.position]
    # Where the names are numbers, another number is more likely a dropped column than a place.
    places = 0 if all(map(str.isdecimal, features)) else len(features)
    if key.isdecimal() and 1 <= int(key) <= places:
        return [int(key) - 1]
    numbers = f"a number from 1 to {places}, or " if places else ""
    raise InputError(
        f"{option}: the model has no feature {quoted(key)}. Give {numbers}one of "
        f"{listing(map(quoted, features), 20)}."
    )


def as_argument(columns: Iterable[Column]) -> str:
    """The columns as they would be typed after an option."""
    return shlex.quote(",".join(map(_key, columns)))


def _key(column: Column) -> str:
    typable = column.heading and column.heading.isprintable() and "," not in column.heading
    return column.heading if typable else str(column.position + 1)
