"""Weka's ARFF files as tables. SciPy's reader misreads their quotes, escapes and spaces."""

import re

import numpy as np

from smnn_compile.data import limits
from smnn_compile.data.readers import arrays
from smnn_compile.data.table import Table
from smnn_compile.display import counted, printable, quoted
from smnn_compile.errors import InputError

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.I)
_CELL = re.compile(rf"{_QUOTED}|[^,\s](?:[^,\t]*[^,\s])?")  # between commas or tabs


def arff_table(text: str) -> Table:
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    attributes = []
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if found := _ATTRIBUTE.match(line):
            attributes.append((_word(found[1]), found[2]))
    else:
        raise InputError("The ARFF file has no @data line. If it is CSV, name it .csv.")
    if not (width := len(attributes)):
        raise InputError("Cannot read the ARFF file: it has no @attribute line. Add them.")
    limits.check_size(text.count("\n") - width, width - 1)
    rows = {i: _cells(line, i, width) for i, line in lines if line and not line.startswith("%")}
    columns = zip(attributes, list(zip(*rows.values(), strict=True)) or [()] * width, strict=True)
    vectors = [_vector(kind, cells, list(rows)) for (_, kind), cells in columns]
    nominal = [i for i, (_, kind) in enumerate(attributes) if kind.startswith("{")]
    return arrays.vector_table([name for name, _ in attributes], vectors, nominal)


def _cells(line: str, place: int, width: int) -> list[str]:
    if line.startswith("{"):
        raise InputError("Sparse ARFF is not read. Save it as plain ARFF or as LIBSVM.")
    if len(cells := _CELL.findall(line)) != width:
        raise InputError(
            f"Line {place} has {counted(len(cells), 'cell')} where the ARFF file has "
            f"{counted(width, 'attribute')}. Correct or delete it."
        )
    return cells


def _vector(kind: str, cells: tuple[str, ...], places: list[int]) -> np.ndarray:
    if not kind.lower().startswith(("{", "numeric", "real", "int", "date")):
        raise InputError(f"Cannot read ARFF attributes of the type {printable(kind)}. Save as CSV.")
    words = {cell: _word(cell) for cell in dict.fromkeys(cells)}
    if kind.startswith("{"):
        listed = {"", *map(_word, _CELL.findall(kind[1:].rpartition("}")[0]))}
        if strays := [cell for cell, word in words.items() if word not in listed]:
            raise InputError(
                f"Cannot read the ARFF file at line {places[cells.index(strays[0])]}: its "
                f"attribute does not list {quoted(words[strays[0]])}. Correct it."
            )
    return np.array([words[cell] for cell in cells], object)


def _word(cell: str) -> str:
    if re.fullmatch(_QUOTED, cell):
        cell = re.sub(r"\\([\\'\"%])", r"\1", cell[1:-1])
    return "" if cell == "?" else cell
