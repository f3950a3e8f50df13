"""Delimited text as a table: NumPy reads each block of lines, and `csv` any that it refuses."""

import io
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TextIO

import numpy as np

from smnn_compile.data.cells import SWAP_MARKS, numbers, text_of
from smnn_compile.data.limits import MAX_LINE_LENGTH
from smnn_compile.data.readers.dialect import Dialect, find_dialect
from smnn_compile.data.readers.grid import Grid, Lines, first_records, survey
from smnn_compile.data.readers.libsvm import looks_like_libsvm
from smnn_compile.data.table import Block, Column, Request, Table
from smnn_compile.errors import InputError, TooLargeError

BLOCK_CHARACTERS = 1 << 20


def delimited_table(
    stream: TextIO, expected: Sequence[str], given: Lines, count_lines: Callable[[int], int]
) -> Table:
    reader = _LineReader(stream)
    head = reader.take(2 * BLOCK_CHARACTERS) or [""]
    head[0] = head[0].removeprefix("\ufeff")
    if "\0" in head[0]:
        raise InputError(
            "The file is not a table of text. If it is UTF-16, give --encoding utf-16-le; "
            "otherwise save it as CSV."
        )
    if given:  # what stands above the table has no say in its dialect
        above = len(head[: (given[0] or given[1]) - 1])
        head[:above] = ["\n"] * above
    if looks_like_libsvm(head):
        raise InputError(
            "The lines hold index:value pairs, as in the LIBSVM format. "
            "To read them as that, give a file whose name ends in .libsvm."
        )
    dialect = find_dialect(head)
    sample = first_records(dialect.records(head, 1, reader.run_on(head)), given)
    grid = survey(sample, "line", expected, given, semicolons=dialect.separator == ";")
    # A heading may hold a line break, so ask where the record after the header starts.
    records = dialect.records(head, 1)
    start = next((place for place, _ in records if place >= grid.start), len(head) + 1)
    top = [line for line in head[: start - 1] if line.strip()][-2:]  # the header, and any units

    def blocks(request: Request) -> Iterator[Block]:
        first, lines = start, head[start - 1 :] or reader.take(BLOCK_CHARACTERS)
        while lines:
            plain = not grid.held and not any(line in lines for line in top)
            block = _read_at_once(lines, first, dialect, grid, request) if plain else None
            if block is None:
                block = grid.block(dialect.records(lines, first, reader.run_on(lines)), request)
                _refuse_swallowed_rows(block, dialect)
            yield block
            first += len(lines)
            lines = reader.take(BLOCK_CHARACTERS)

    def count_rows(most: int) -> int:
        return max(count_lines(most + start) - (start - 1), 0)

    return Table(grid.columns, blocks, "line", count_rows, notes=grid.notes)


class _LineReader:
    """Reads whole lines, but never holds more than the longest that is allowed."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def take(self, characters: int) -> list[str]:
        return io.StringIO(self._stream.read(characters) + self._line()).readlines()

    def run_on(self, lines: list[str]) -> Iterator[str]:
        """Further lines, each added to `lines` as it is used."""
        while line := self._line():
            lines.append(line)
            yield line

    def _line(self) -> str:
        line = self._stream.readline(MAX_LINE_LENGTH + 1)
        if len(line) > MAX_LINE_LENGTH:
            raise TooLargeError(
                f"A line is past the limit of {MAX_LINE_LENGTH:,} characters. "
                "Put each row on a line of its own."
            )
        return line


def _read_at_once(
    lines: list[str], first: int, dialect: Dialect, grid: Grid, request: Request
) -> Block | None:
    """The block, if each line is one full row of plain numbers, gaps and words; else None."""
    if lines[-1].count(dialect.quote) % 2 or not lines[0].strip():
        return None
    # NumPy is quickest on numbers, but takes no gap among them.
    for as_text in (request.coders.keys(), set(request.features)):
        if (rows := _load(lines, dialect, grid, request, as_text)) is not None:
            break
    else:
        return None
    wanted = filter(None, [*as_text, request.label])
    texts = {column: rows[str(column.position)].tolist() for column in wanted}
    X = np.full((len(rows), len(request.features)), np.nan)
    for j, column in enumerate(request.features):
        if column not in as_text:
            X[:, j] = rows[str(column.position)]
        elif column not in request.coders:
            X[:, j], strays = numbers(texts[column])
            if strays:
                return None
    words = {c: cells for c, cells in texts.items() if c in request.coders or c is request.label}
    if grid.columns[0].comma:
        words = {c: [cell.translate(SWAP_MARKS) for cell in cells] for c, cells in words.items()}
    spelled = "".join(cell for cells in words.values() for cell in set(cells))
    if dialect.quote in spelled or "\ufeff" in spelled:  # NumPy sees no quote after a space
        return None
    if len(as_text) == len(request.features) and _may_skip_a_row(X, words):
        return None
    places = np.arange(first, first + len(rows))
    for j, column in enumerate(request.features):
        if column in request.coders:
            X[:, j] = request.read(column, words[column], places, "line")
    return Block(X, words[request.label] if request.label else [], places)


def _load(
    lines: list[str], dialect: Dialect, grid: Grid, request: Request, as_text: Collection[Column]
) -> np.ndarray | None:
    """A record for each line, with a field for each cell, or None if NumPy refuses any."""
    span, separator = grid.span(request), dialect.separator
    length = span if separator == " " else span + _spare_cells(lines[0], separator, span)
    if grid.columns[0].comma:
        lines = [line.translate(SWAP_MARKS) for line in lines]
        separator = separator.translate(SWAP_MARKS)
    try:
        rows = np.loadtxt(
            lines,
            _row_type(length, request, as_text),
            comments=None,
            delimiter=None if separator == " " else separator,
            quotechar=dialect.quote,
            ndmin=1,
        )
    except ValueError:
        return None
    if len(rows) != len(lines) or any(np.any(rows[str(i)] != "") for i in range(span, length)):
        return None
    return rows


def _may_skip_a_row(X: np.ndarray, words: dict[Column, list[str]]) -> bool:
    """Whether a row without numbers may be an empty one, or the header again."""
    suspect = np.isnan(X).all(axis=1)
    for column, cells in words.items():
        idle = {cell for cell in set(cells) if text_of(cell) in ("", column.heading)}
        suspect &= np.fromiter(map(idle.__contains__, cells), bool, len(cells))
    return bool(suspect.any())


def _spare_cells(line: str, separator: str, span: int) -> int:
    """How many empty cells the line ends in, past the table's own."""
    line = line.rstrip("\n")
    trailing = len(line) - len(line.rstrip(separator))
    return max(0, min(trailing, line.count(separator) + 1 - span))


def _row_type(length: int, request: Request, as_text: Collection[Column]) -> np.dtype:
    """A field for every cell, so that NumPy counts them; one character of those not wanted."""
    formats = ["U1"] * length
    for column in request.features:
        formats[column.position] = "O" if column in as_text else "f8"
    if request.label:
        formats[request.label.position] = "O"
    return np.dtype([(str(i), kind) for i, kind in enumerate(formats)])


def _refuse_swallowed_rows(block: Block, dialect: Dialect) -> None:
    """Two stray quotes make one label of all the rows between them."""
    for label in dict.fromkeys(block.labels):
        if dialect.separator in label.partition("\n")[2]:
            raise dialect.unclosed_quote(block.places[block.labels.index(label)])
