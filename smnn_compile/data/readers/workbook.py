"""An Excel workbook's sheet of numbers as a table."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, BinaryIO

from smnn_compile.data.cells import is_numeral, text_of
from smnn_compile.data.readers.grid import Grid, Lines, Record, first_records, survey
from smnn_compile.data.table import Block, Request, Table
from smnn_compile.display import listing, quoted
from smnn_compile.errors import InputError


def workbook_table(
    file: BinaryIO, expected: Sequence[str], given: Lines, name: str | None
) -> Table:
    sheets = _visible_sheets(file, formulas=False)
    sheet = _chosen_sheet(sheets, name)
    sample = first_records(_records(sheet), given)
    length = max((len(row) for _, row in sample), default=0)
    grid = survey([_padded(record, length) for record in sample], "row", expected, given)
    if len(sheets) > 1:
        grid = replace(grid, notes=(f"Read the sheet {quoted(sheet.title)}.", *grid.notes))

    def blocks(request: Request) -> Iterator[Block]:
        records = _records(sheet)
        if _awaits_calculation(file):
            written = _visible_sheets(file, formulas=True)[sheets.index(sheet)]
            records = _calculated(written, records, grid, request)
        return grid.blocks((_padded(record, length) for record in records), request)

    return Table(grid.columns, blocks, "row", notes=grid.notes)


def _visible_sheets(file: BinaryIO, formulas: bool) -> list[Any]:
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which we do not read
    book = openpyxl.load_workbook(file, read_only=True, data_only=not formulas)
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs record the wrong size
    return sheets


def _awaits_calculation(file: BinaryIO) -> bool:
    """Libraries that write formulas ask for them to be calculated when the file is opened."""
    # openpyxl reports this flag as set when it is absent.
    with zipfile.ZipFile(file) as archive:
        parts = [name for name in archive.namelist() if name.endswith("workbook.xml")]
        return any(re.search(rb"fullCalcOnLoad=.(1|true)", archive.read(name)) for name in parts)


def _calculated(
    written: Any, saved: Iterator[Record], grid: Grid, request: Request
) -> Iterator[Record]:
    """The records, unless a formula that is needed has only a placeholder for its value."""
    needed = [*request.features, request.label, *(c for c in grid.columns if c.blank)]
    positions = {column.position for column in needed if column}
    for place, row in enumerate(written.iter_rows(), 1):
        formulas = [i for i, cell in enumerate(row) if cell.data_type == "f" and i in positions]
        if not formulas or place < grid.start:  # so a sheet without formulas is parsed once
            yield place, [text_of(cell.value) for cell in row]
            continue
        values = next(values for at, values in saved if at == place)
        if lacking := [row[i].coordinate for i in formulas if values[i] in ("", "0")]:
            raise InputError(
                f"The formula in cell {lacking[0]} was never calculated. Recalculate the workbook "
                "in a spreadsheet program and save it, or write values in place of formulas."
            )
        yield place, values


def _records(sheet: Any) -> Iterator[Record]:
    for place, row in enumerate(sheet.iter_rows(values_only=True), 1):
        yield place, [text_of(value) for value in row]


def _padded(record: Record, length: int) -> Record:
    place, row = record
    return place, row + [""] * (length - len(row))


def _chosen_sheet(sheets: Sequence[Any], name: str | None) -> Any:
    if name is None:
        found = [sheet for sheet in sheets if _holds_numbers(sheet)] or sheets[:1]
    else:
        found = [sheet for sheet in sheets if sheet.title.casefold() == str(name).casefold()]
    if len(found) != 1:
        names = listing(quoted(sheet.title) for sheet in found or sheets)
        problem = "all hold numbers" if found else "are the only visible ones"
        raise InputError(f"The sheets {names} {problem}. Choose one with --sheet.")
    return found[0]


def _holds_numbers(sheet: Any) -> bool:
    return sum(any(map(is_numeral, row)) for _, row in islice(_records(sheet), 100)) > 1
