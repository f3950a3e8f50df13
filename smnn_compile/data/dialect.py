"""How the lines of a text file split into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from smnn_compile.data.cells import is_numeral
from smnn_compile.data.grid import Record
from smnn_compile.errors import InputError

SEPARATORS = "\t;,| "  # the earlier wins a tie
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.I)  # Excel's hint


@dataclass(frozen=True)
class Dialect:
    separator: str  # a space stands for any run of spaces and tabs
    aligned: bool = False  # separators are repeated to line the columns up

    def records(
        self, lines: Sequence[str], first: int, more: Iterable[str] = ()
    ) -> Iterator[Record]:
        """Split the lines, numbered from `first`. A quoted cell may run on into `more`."""
        count = len(lines)
        source = chain(lines[:count], more, _open_quote())
        spaced = (line.replace("\t", " ").strip() + "\n" for line in source)
        reader = csv.reader(
            spaced if self.separator == " " else source,
            delimiter=self.separator,
            skipinitialspace=True,
        )
        while (i := reader.line_num) < count:
            try:
                row = next(reader)
            except csv.Error:
                raise unclosed_quote(first + i) from None
            if row == [""] and '"' not in lines[i]:
                row = []  # only spaces: a blank line, not an empty cell
            yield first + i, [cell for cell in row if cell] if self.aligned else row


def _open_quote() -> Iterator[str]:
    """The reader asks for a line past the last only if a quote is still open."""
    yield from ()
    raise csv.Error


def unclosed_quote(line: int) -> InputError:
    return InputError(f'Line {line} opens a quote (") that is not closed. Close or remove it.')


def find_dialect(lines: Sequence[str]) -> Dialect:
    """The dialect that finds the most numbers in the first lines."""
    if hint := SEPARATOR_LINE.fullmatch(lines[0]):
        return Dialect(hint[1] if hint[1] in SEPARATORS else ",")
    filled = [line for line in lines if line.strip()]
    separator = max(SEPARATORS, key=lambda separator: _merit(filled[:60], separator))
    if separator != "\t":
        return Dialect(separator)
    rows = [row for row in _split(filled[:1000], "\t") if any(map(is_numeral, row))]
    uneven = len(set(map(len, rows))) > 1
    return Dialect("\t", aligned=uneven and len({sum(map(bool, row)) for row in rows}) == 1)


def _split(lines: Sequence[str], separator: str) -> list[list[str]]:
    rows = []
    with suppress(InputError):  # a wrong separator can leave a quote open
        for _, row in Dialect(separator).records(lines, 1):
            rows.append([cell.strip() for cell in row])
    return rows


def _merit(lines: Sequence[str], separator: str) -> tuple[int, bool]:
    rows = _split(lines, separator)
    if not rows:
        return 0, False
    usual = Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0]
    if separator == " ":  # text has spaces too, but not the same number in every row
        rows = [row for row in rows if len(row) == usual]
    return sum(is_numeral(cell) for row in rows for cell in row[:200]), usual > 1
