"""Telling titles, the header and a row of units from the data below them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from smnn_compile.data.cells import LABEL_NAME, fold, is_numeral, is_word, mostly_numerals, number
from smnn_compile.display import quoted
from smnn_compile.errors import InputError

Row = Sequence[str]

_UNIT = re.compile(
    r"[(\[].*[)\]]|\D*[/%°^²³µμ$€£].*|-{3,}|[kmcdnhMG]?([mgslLVAWNJKCF]|Pa|Hz|mol|bar|Wh)[23]?"
    r"|(?i:ppm|ppb|deg|rad|sec|min|h|in|ft|lbs?|px|dB|rpm|mmHg|usd|eur|(count|unit|year|day)s?)"
)


@dataclass(frozen=True)
class Top:
    """What stands at the top of a table, as indices into its rows."""

    header: int | None
    data: int
    units: int | None = None


def find_top(rows: Sequence[Row], places: Sequence[int], expected: Sequence[str]) -> Top:
    """`rows` are the first rows that are not empty; `expected` are names a header may hold."""
    body = _Body(rows, expected)
    first = next((i for i, row in enumerate(rows) if body.fits(row)), len(rows))
    if first < len(rows) and body.is_header_of_numbers(rows[first], rows[first + 1 :]):
        first += 1
    candidates = [i for i in range(first) if body.is_spanned_by(rows[i])]
    header = max(candidates, key=lambda i: body.merit(rows[i]), default=None)
    if header is None and first == len(rows):
        return Top(header, data=0)
    if header is None:
        body.refuse_doubtful(rows[first], rows[first + 1 :], places[first])
        top = Top(header, data=first)
    elif header + 1 < first and body.is_units(rows[header + 1]):
        top = Top(header, units=header + 1, data=header + 2)
    else:
        top = Top(header, data=header + 1)
    body.refuse_other_headings(rows, places, top)
    return top


class _Body:
    """What the data looks like, judged by the later rows, to compare the first rows with."""

    def __init__(self, rows: Sequence[Row], expected: Sequence[str]) -> None:
        later = rows[len(rows) // 2 :][-100:]
        columns = list(zip_longest(*later, fillvalue=""))
        self.length = Counter(map(len, later)).most_common(1)[0][0]
        self.filled = sum(map(any, columns[: self.length]))
        self.numeric = {i for i, column in enumerate(columns) if mostly_numerals(column)}
        self.expected = set(map(fold, expected))
        # A header that comes again, in files that were joined, does not make its words classes.
        wordy = {tuple(row) for row in rows if any(map(is_word, self._over_numbers(row)[:1]))}
        wordy |= {tuple(rows[0])} if self._known_names(rows[0]) else set()
        once = [*wordy, *(row for row in rows if tuple(row) not in wordy)]
        self.texts = Counter(
            (i, cell) for row in once for i, cell in enumerate(row) if i not in self.numeric
        )

    def fits(self, row: Row) -> bool:
        """Whether the row could be data."""
        if not self.numeric:  # in a table of words alone, a row shares most of them with others
            shared = sum(self.texts[place] > 1 for place in enumerate(row) if place[1])
            return 2 * shared > sum(map(bool, row)) and self.is_spanned_by(row)
        over_numbers = self._over_numbers(row)
        if words := sum(map(is_word, over_numbers)):
            numerals = sum(map(is_numeral, over_numbers))
            # A heading may also be a value below it, as "survived" is.
            headings = not numerals and (words > 1 or self._known_names(row) > 0)
            stray = numerals >= words or (self._repeats_text(row) and not headings)
            return self.is_spanned_by(row) and stray
        return any(over_numbers) or self._repeats_text(row)

    def is_spanned_by(self, row: Row) -> bool:
        """Whether the row is as wide as the table, which a title is not."""
        headings = sum(map(bool, row)) + (not row[0] and bool(row[-1]))  # row names have none
        if row[0].startswith("#") and self.length not in (len(row), len(row) - (row[0] == "#")):
            return False
        return 2 * headings > self.filled

    def merit(self, row: Row) -> tuple[bool, int, bool, int]:
        heads_numbers = any(self._over_numbers(row))
        return heads_numbers, self._known_names(row), not row[0].startswith("#"), len({*row} - {""})

    def is_units(self, row: Row) -> bool:
        words = list(filter(is_word, self._over_numbers(row)))
        return 2 * sum(bool(_UNIT.fullmatch(word)) for word in words) >= max(len(words), 1)

    def is_header_of_numbers(self, row: Row, below: Sequence[Row]) -> bool:
        """Years and wavelengths are headings too, and pandas numbers its columns from 0."""
        if not below or self._repeats_text(row):
            return False
        if any(is_word(cell) and self._is_known(cell) for cell in row):
            return True
        if len(self.expected & set(map(fold, row))) >= max(2, len(self.expected) - 1):
            return True  # all that is expected, but perhaps for the label
        headings = list(row[1:] if not row[0] else row)
        if headings != [str(i) for i in range(len(headings))]:
            return False
        fractions = any("." in cell for cell in below[0])
        return len(headings) >= 5 or not row[0] or (len(headings) >= 3 and fractions)

    def refuse_doubtful(self, row: Row, below: Sequence[Row], place: int) -> None:
        """Rising numbers beside a word that no other row has could be either header or data."""
        values = [number(cell) or 0.0 for cell in self._over_numbers(row)]
        if len(below) < 20 or len(values) < 2 or any(a >= b for a, b in pairwise(values)):
            return
        for i, cell in enumerate(row):
            rare = [text for (j, text), count in self.texts.items() if j == i and count < 3]
            if rare == [cell] and is_word(cell) and self.texts[i, cell] == 1:
                raise InputError(
                    f"The first row, with {quoted(cell)}, could be a header or data. Give "
                    f"--header {place} if it is a header, or --header 0,{place} if it is data."
                )

    def refuse_other_headings(self, rows: Sequence[Row], places: Sequence[int], top: Top) -> None:
        """Words over the columns of numbers, above the first sound row, may be the headings."""
        cells = [self._over_numbers(row) for row in rows]
        counted = [any(map(is_numeral, row)) for row in cells]
        words = [sum(map(is_word, row)) for row in cells]
        sound = next((i for i in range(top.data, len(rows)) if counted[i] and not words[i]), 0)
        others = [i for i in range(top.data, sound) if not counted[i]]
        header = [] if top.header is None else [top.header]
        least = 2 if header else 1  # below a header, one word is just a stray
        if any(words[i] >= least and rows[i] not in rows[: top.data] for i in others):
            line = places[max(header + others, key=lambda i: self.merit(rows[i]))]
            first = places[others[-1] + 1]
            raise InputError(
                f"It is not plain where the table starts. If the headings are on line {line} and "
                f"the rows start on line {first}, give --header {line},{first}."
            )

    def _over_numbers(self, row: Row) -> list[str]:
        return [cell for i, cell in enumerate(row) if i in self.numeric]

    def _repeats_text(self, row: Row) -> bool:
        """Whether the row has a word that its column has elsewhere, as a class would."""
        return self._known_names(row) < 2 and any(
            is_word(cell) and self.texts[i, cell] > 1 for i, cell in enumerate(row)
        )

    def _is_known(self, cell: str) -> bool:
        return fold(cell) in self.expected or bool(LABEL_NAME.fullmatch(cell))

    def _known_names(self, row: Row) -> int:
        return sum(map(self._is_known, row))
