"""Rows of text cells, from a text file or a worksheet, as columns and blocks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from smnn_compile.data import cells, limits
from smnn_compile.data.readers.header import Top, find_top
from smnn_compile.data.table import Block, Column, Request, sample_size
from smnn_compile.display import counted
from smnn_compile.errors import InputError

Record = tuple[int, list[str]]  # a line or row number, and the cells there
Lines = tuple[int, int] | None  # the header's line or 0, and the first row's, if the user gave them


def is_empty(row: Sequence[str]) -> bool:
    return not any(map(str.strip, row))


def first_records(records: Iterable[Record], given: Lines) -> list[Record]:
    """The sample: the first records that are not empty, with tidy cells."""
    sample: list[Record] = []
    for place, row in records:
        limits.check_width(len(row))
        if not is_empty(row) and (not given or place == given[0] or place >= given[1]):
            sample.append((place, [cells.text_of(cell) for cell in row]))
            if len(sample) >= sample_size(len(row)):
                break
    return sample


@dataclass
class Grid:
    columns: list[Column]
    width: int  # cells past this many must be empty
    start: int  # the first line or row below the header
    unit: str
    notes: tuple[str, ...]
    top: list[list[str]]  # the header and its units, which come again in files that were joined
    titled: bool  # whether anything stands above the header
    held: list[int] = field(default_factory=list)  # empty rows, until a later row shows they count

    def block(self, records: Iterable[Record], request: Request) -> Block:
        """Read records cell by cell."""
        kept = list(self._fitted(records, request))
        places = np.array([place for place, _ in kept], np.int64)
        X = np.empty((len(kept), len(request.features)))
        if not kept:
            return Block(X, [], places)
        texts = list(zip(*(row for _, row in kept), strict=True))
        for j, column in enumerate(request.features):
            X[:, j] = request.read(column, texts[column.position], places, self.unit)
        return Block(X, texts[request.label.position] if request.label else [], places)

    def blocks(self, records: Iterator[Record], request: Request) -> Iterator[Block]:
        while batch := list(islice(records, 10 * sample_size(self.width))):
            yield self.block(batch, request)

    def span(self, request: Request) -> int:
        """How many cells a row must have."""
        wanted = filter(None, [*request.features, request.label])
        return max(self.width, *(column.position + 1 for column in wanted))

    def _fitted(self, records: Iterable[Record], request: Request) -> Iterator[Record]:
        width = self.span(request)
        gaps = [""] * width
        below = (record for record in records if record[0] >= self.start)
        for place, row in _without_repeats(below, self.top, self.titled):
            if is_empty(row):
                if request.keep_empty and (len(row) > 1 or row == [""]):
                    self.held.append(place)
                continue
            yield from ((empty, gaps) for empty in self.held)
            self.held.clear()
            if len(row) >= width and is_empty(row[width:]):
                yield place, row[:width]
            elif request.lenient and len(row) < width:
                yield place, gaps
            else:
                raise InputError(
                    f"{self.unit.capitalize()} {place} has {counted(len(row), 'cell')} where the "
                    f"table has {width}. Correct or delete it."
                )


def survey(
    sample: Sequence[Record],
    unit: str,
    expected: Sequence[str],
    given: Lines,
    semicolons: bool = False,
) -> Grid:
    """Find the header and describe the columns, from the first records."""
    if not sample:
        raise InputError("The table is empty. It needs a row for each example.")
    places, rows = zip(*sample, strict=True)
    if not given:
        top = find_top(rows, places, expected)
    elif given[0] in (0, places[0]):
        top = Top(header=0, data=1) if given[0] else Top(header=None, data=0)
    else:
        raise InputError(f"--header: {unit} {given[0]} holds no headings. Count {unit}s from 1.")
    # A header of numbers alone cannot be told from a row with those values.
    above = [rows[i] for i in (top.header, top.units) if i is not None]
    above = [row for row in above if any(map(cells.is_word, row))]
    titled = top.header is not None and places[top.header] > 1
    body = [row for _, row in _without_repeats(sample[top.data :], above, titled)]
    length = Counter(map(len, body or rows)).most_common(1)[0][0]
    headings = [] if top.header is None else _headings(rows[top.header], body, length)
    # A longer row is ragged, and is reported when it is read.
    regular = [row for row in body if len(row) <= length] if not headings else []
    width = max(map(_filled_length, [headings, *regular]))
    filled = max((_filled_length(row) for row in body if len(row) == length), default=0)
    if top.header is not None and filled > width:  # the last columns have values but no heading
        if len(headings) < length and not given:
            raise InputError(
                f"{unit.capitalize()} {places[top.data]} has {length} cells, but the header has "
                f"{len(headings)}. Correct that, or give --header {places[top.header]} if the "
                "last columns have no headings."
            )
        width = filled
    comma = cells.has_decimal_commas([cell for row in body for cell in row], semicolons)
    columns = [
        Column(i, _cell(headings, i), [_cell(row, i) for row in body], comma)
        for i in range(width if headings else length)
    ]
    notes = []
    if first := top.data if top.header is None else top.header:
        notes.append(f"Skipped the text above {unit} {places[first]}, where the table starts.")
    if top.header is not None and rows[top.header][0].startswith("#") and headings[0] != "#":
        notes.append(f"Took the columns' names from the comment on {unit} {places[top.header]}.")
    if top.units is not None:
        notes.append(f"Skipped {unit} {places[top.units]}, which holds units.")
    start = places[top.data - 1] + 1 if top.data else 1
    return Grid(columns, width, given[1] if given else start, unit, tuple(notes), above, titled)


def _headings(header: list[str], body: Sequence[list[str]], length: int) -> list[str]:
    headings = list(header)
    if headings[0] == "#" and len(headings) == length + 1:
        del headings[0]
    headings[0] = headings[0].removeprefix("# ")  # as numpy.savetxt writes it
    one_short = any(_filled_length(row) == _filled_length(headings) + 1 for row in body)
    if not (one_short and 1 < len(headings) == length - 1):
        return headings
    # R writes no heading at all for its row names, and some people none for their labels.
    names = {row[0] for row in body if row[0].isdecimal() or cells.is_word(row[0])}
    worded = [i for i in range(length) if not cells.mostly_numerals(_cell(r, i) for r in body)]
    if len(names) == len(body) or worded == [0]:
        return ["", *headings]
    return [*headings, ""] if worded == [length - 1] else headings


def _without_repeats(records: Iterable[Record], top: list[list[str]], titled: bool) -> list[Record]:
    """The records less each repeat of the header, and its title if the first one had a title."""
    kept: list[Record] = []
    for place, row in records:
        if not any(_is_same(row, other) for other in top):
            kept.append((place, row))
            continue
        while titled and len(row) > 1 and kept and _is_title(kept[-1][1]):
            kept.pop()
    return kept


def _is_same(row: Sequence[str], tidy: Sequence[str]) -> bool:
    return len(row) == len(tidy) and all(map(str.__eq__, map(cells.text_of, row), tidy))


def _is_title(row: Sequence[str]) -> bool:
    return is_empty(row[1:]) and not any(map(cells.is_numeral, row))


def _filled_length(row: Sequence[str]) -> int:
    return next((i for i in range(len(row), 0, -1) if row[i - 1]), 0)


def _cell(row: Sequence[str], position: int) -> str:
    return row[position] if position < len(row) else ""
