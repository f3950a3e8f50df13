"""Opening a path as a table, and saying plainly why one cannot be read."""

import gzip
import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from smnn_compile.data.columns.selection import Selection
from smnn_compile.data.readers.arff import arff_table
from smnn_compile.data.readers.binary import npz_table, parquet_table
from smnn_compile.data.readers.delimited import delimited_table
from smnn_compile.data.readers.libsvm import libsvm_table
from smnn_compile.data.readers.workbook import workbook_table
from smnn_compile.data.table import Table
from smnn_compile.display import printable, quoted
from smnn_compile.errors import InputError

_WORKBOOK = (".xlsx", ".xlsm")
_PARQUET = (".parquet", ".pq")
_LIBSVM = (".libsvm", ".svm", ".svmlight")
_BINARY = (*_WORKBOOK, *_PARQUET, ".npz")
_FOREIGN = (".xls", ".ods", ".numbers", ".json", ".jsonl", ".npy", ".onnx", ".zip", ".bz2", ".xz")


def open_table(
    path: Path,
    selection: Selection,
    expected: Sequence[str],
    features: Sequence[str],
    stack: ExitStack,
) -> Table:
    """The file stays open until `stack` closes. The path `-` is standard input.

    `expected` are names that help to recognise the header. `features` are those of the model that
    the rows are for, which a sparse file may leave out.
    """
    form = _form(path)
    if form in _FOREIGN:
        raise InputError(f"{form} files are not read as data. Save the table as CSV or .xlsx.")
    if selection.sheet is not None and form not in _WORKBOOK:
        raise InputError("--sheet is for .xlsx workbooks. Leave it out.")
    if selection.lines and form in (*_PARQUET, *_LIBSVM, ".npz", ".arff"):
        raise InputError(f"--header has no use in a {form} file. Leave it out.")
    file = sys.stdin.buffer if str(path) == "-" else stack.enter_context(_open(path))
    if form == ".npz":
        return npz_table(file)
    if form in _PARQUET:
        return parquet_table(file)
    if form in _LIBSVM:
        return libsvm_table(file, features)
    if form in _WORKBOOK:
        return workbook_table(file, expected, selection.lines, selection.sheet)
    try:
        stream = io.TextIOWrapper(file, selection.encoding or "utf-8-sig")
    except LookupError:
        name = quoted(str(selection.encoding))
        raise InputError(f"--encoding: {name} is unknown. Try utf-8, cp1252 or utf-16.") from None
    stack.callback(stream.detach)  # or it would close standard input
    if form == ".arff":
        return arff_table(stream.read())
    return delimited_table(stream, expected, selection.lines, partial(_count_lines, path))


def _form(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _open(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _count_lines(path: Path, most: int) -> int:
    """Counting is far quicker than reading, so a file that is too long is refused early."""
    count = 0
    if str(path) != "-" and path.is_file():  # a pipe can be read only once
        with _open(path) as file:
            while count <= most and (chunk := file.read(1 << 20)):
                count += chunk.count(b"\n")
    return count


@contextmanager
def explained(path: Path, encoding: str | None) -> Iterator[None]:
    """Turn whatever goes wrong in reading the file into an `InputError`."""
    name = "standard input" if str(path) == "-" else printable(str(path))
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from None
        if isinstance(error, UnicodeError) and _form(path) not in _BINARY:
            raise InputError(
                f"Cannot read {name} as {encoding or 'UTF-8'} text. Give its encoding, such as "
                "--encoding cp1252 or --encoding utf-16. If it is no text, save it as CSV, "
                ".xlsx, Parquet or .npz."
            ) from None
        if _form(path) in _BINARY or path.suffix.lower() == ".gz":
            raise InputError(
                f"Cannot read {name}: it is damaged, or is no {path.suffix} file. Save it again."
            ) from error
        raise
