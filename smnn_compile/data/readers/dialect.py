"""How the lines of a text file split into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, takewhile

from smnn_compile.data.cells import is_numeral
from smnn_compile.data.limits import MAX_LINE_LENGTH
from smnn_compile.data.readers.grid import Record
from smnn_compile.errors import InputError

SEPARATORS = "\t;,| "  # the earlier wins a tie
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.I)  # Excel's hint
_SETTING = re.compile(r"# [\w ]+[=:]\s")
# A cell that opens with an apostrophe; the group is the rest of it, if it closes with one too.
_APOSTROPHE = r"(?:^|{0}) *'((?:[^'\n]|'')*' *(?={0}|$))?"


@dataclass(frozen=True)
class Dialect:
    separator: str  # a space stands for any run of spaces and tabs
    aligned: bool = False  # separators are repeated to line the columns up
    quote: str = '"'

    def records(
        self, lines: Sequence[str], first: int, more: Iterable[str] = ()
    ) -> Iterator[Record]:
        """Split the lines, numbered from `first`. A quoted cell may run on into `more`."""
        count = len(lines)
        # Each of several files that were joined may start with a byte-order mark.
        source = (line.lstrip("\ufeff") for line in chain(lines[:count], more, _open_quote()))
        spaced = (line.replace("\t", " ").strip() + "\n" for line in source)
        reader = csv.reader(
            spaced if self.separator == " " else source,
            delimiter=self.separator,
            quotechar=self.quote,
            skipinitialspace=True,
        )
        while (i := reader.line_num) < count:
            limit = csv.field_size_limit(MAX_LINE_LENGTH)  # one setting for the whole process
            try:
                row = next(reader)
            except csv.Error:
                raise self.unclosed_quote(first + i) from None
            finally:
                csv.field_size_limit(limit)
            if row == [""] and self.quote not in lines[i]:
                row = []  # only spaces: a blank line, not an empty cell
            yield first + i, [cell for cell in row if cell] if self.aligned else row

    def unclosed_quote(self, line: int) -> InputError:
        return InputError(
            f"Line {line} opens a quote ({self.quote}) that is not closed. Close or remove it."
        )


def _open_quote() -> Iterator[str]:
    """The reader asks for a line past the last only if a quote is still open."""
    yield from ()
    raise csv.Error


def find_dialect(lines: list[str]) -> Dialect:
    """The dialect of the first lines. Those at the top that are no part of the table go blank."""
    if hint := _SEPARATOR_LINE.fullmatch(lines[0]):
        lines[0] = "\n"
    top = len(list(takewhile(lambda line: line.startswith("#") or not line.strip(), lines)))
    below = [line for line in lines[top:] if line.strip()]
    filled = below or [line for line in lines if line.strip()]
    dialect = Dialect(hint[1] if hint[1] in SEPARATORS else ",") if hint else _separated(filled)
    text = "".join(filled)
    if "'" in text and '"' not in text:
        closed = re.findall(_APOSTROPHE.format(re.escape(dialect.separator)), text, re.M)
        dialect = replace(dialect, quote="'") if closed and all(closed) else dialect
    if below and top:
        # A line with as many cells as the rows may be their header, or a row labelled like #1.
        lengths = set(map(len, _split(below[:60], dialect)))
        for i, line in enumerate(lines[:top]):
            rows = _split([line], dialect) + _split([line[1:]], dialect)
            if _SETTING.match(line) or (lengths and lengths.isdisjoint(map(len, rows))):
                lines[i] = "\n"
    return dialect


def _separated(filled: Sequence[str]) -> Dialect:
    """The separator that finds the most numbers."""
    separator = max(SEPARATORS, key=lambda separator: _merit(filled[:300], separator))
    if separator != "\t":
        return Dialect(separator)
    rows = [row for row in _split(filled[:1000], Dialect("\t")) if any(map(is_numeral, row))]
    uneven = len(set(map(len, rows))) > 1
    return Dialect("\t", aligned=uneven and len({sum(map(bool, row)) for row in rows}) == 1)


def _split(lines: Sequence[str], dialect: Dialect) -> list[list[str]]:
    rows = []
    with suppress(InputError):  # a wrong separator can leave a quote open
        for _, row in dialect.records(lines, 1):
            rows.append([cell.strip() for cell in row])
    return rows


def _merit(lines: Sequence[str], separator: str) -> tuple[int, bool]:
    rows = _split(lines, Dialect(separator))[-60:]  # the furthest from any titles
    if not rows:
        return 0, False
    usual = Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0]
    if separator == " ":  # text has spaces too, but not the same number in every row
        rows = [row for row in rows if len(row) == usual]
    return sum(is_numeral(cell) for row in rows for cell in row[:200]), usual > 1
