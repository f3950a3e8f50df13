"""An Excel workbook's sheet of numbers as a table."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, BinaryIO

from smnn_compile.data.cells import is_numeral, text_of
from smnn_compile.data.display import listing, quoted
from smnn_compile.data.grid import Record, first_records, survey
from smnn_compile.data.table import Block, Request, Table
from smnn_compile.errors import InputError


def workbook_table(file: BinaryIO, expected: Sequence[str]) -> Table:
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which we do not read
    book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs record the wrong size
    sheet = _sheet_of_numbers(sheets)
    sample = first_records(_records(sheet))
    length = max((len(row) for _, row in sample), default=0)
    grid = survey([_padded(record, length) for record in sample], "row", expected)
    if len(sheets) > 1:
        grid = replace(grid, notes=(f"Read the sheet {quoted(sheet.title)}.", *grid.notes))

    def blocks(request: Request) -> Iterator[Block]:
        return grid.blocks((_padded(record, length) for record in _records(sheet)), request)

    return Table(grid.columns, blocks, "row", notes=grid.notes)


def _records(sheet: Any) -> Iterator[Record]:
    for place, row in enumerate(sheet.iter_rows(values_only=True), 1):
        yield place, [text_of(value) for value in row]


def _padded(record: Record, length: int) -> Record:
    place, row = record
    return place, row + [""] * (length - len(row))


def _sheet_of_numbers(sheets: Sequence[Any]) -> Any:
    tables = [
        sheet
        for sheet in sheets
        if sum(any(map(is_numeral, row)) for _, row in islice(_records(sheet), 100)) > 1
    ]
    if len(tables) > 1:
        names = listing(quoted(sheet.title) for sheet in tables)
        raise InputError(f"The sheets {names} all hold numbers. Save the one to use on its own.")
    return (tables or sheets)[0]
