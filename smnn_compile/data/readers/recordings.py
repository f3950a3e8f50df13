"""Several files, or a folder of them, as one table."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from smnn_compile.data.cells import fold
from smnn_compile.data.columns.selection import Selection
from smnn_compile.data.readers.arrays import array_table
from smnn_compile.data.readers.files import explained, open_table
from smnn_compile.data.table import Block, Column, Request, Table, in_file
from smnn_compile.display import counted, printable, quoted
from smnn_compile.errors import InputError

Paths = str | Path | Sequence[str | Path]

_OUR_OUTPUTS = (".onnx", ".smnn.npz", ".png", ".svg", ".pdf", ".c", ".h")
_EXPORT_MARK = "vectors.h"  # an exported folder has tables of its own


def are_paths(X: Any) -> bool:
    items = X if isinstance(X, list | tuple) and X else [X]
    return all(isinstance(item, str | Path) for item in items)


def data_files(paths: Paths) -> list[Path]:
    """The files that the paths stand for. Those in a folder, at any depth, go by name."""
    files: dict[str, Path] = {}
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        found = sorted(_files_in(path)) if os.path.isdir(path) and str(path) != "-" else [path]
        if not found:
            raise InputError(f"The folder {printable(str(path))} holds no data. Check the path.")
        for file in found:
            if files.setdefault(os.path.realpath(file), file) is not file:
                raise InputError(f"{printable(str(file))} is given twice. Give each file once.")
    return list(files.values())


def _files_in(folder: Path) -> Iterator[Path]:
    try:
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "~$"))]
    except OSError as error:
        raise InputError(f"Cannot read {printable(str(folder))}: {error.strerror}.") from None
    for entry in entries:
        if not entry.is_dir():
            if not entry.name.lower().endswith(_OUR_OUTPUTS):
                yield entry
        elif not (entry / _EXPORT_MARK).exists():
            yield from _files_in(entry)


def open_data(
    X: Any, y: Any, selection: Selection, expected: Sequence[str], features: Sequence[str] = ()
) -> AbstractContextManager[Table]:
    """X is paths, or rows in memory. The last two arguments are those of `open_table`."""
    if y is None and are_paths(X):
        return _joined(data_files(X), selection, expected, features)
    if selection.lines or selection.sheet is not None or selection.label_by:
        raise InputError(
            "header, sheet and label_by are for a file. Give its path as X, or leave them out."
        )
    return nullcontext(array_table(X, y))


@contextmanager
def _joined(
    files: list[Path], selection: Selection, expected: Sequence[str], features: Sequence[str]
) -> Iterator[Table]:
    """The first file describes the columns. The others are opened in turn, as they are read."""
    names = [printable(str(file)) for file in files] if len(files) > 1 else [""]
    classes = [_class_of(file, selection.label_by) for file in files if selection.label_by]

    @contextmanager
    def reading(i: int) -> Iterator[None]:
        try:
            with explained(files[i], selection.encoding):
                yield
        except InputError as error:
            raise in_file(names[i], error) from error.__cause__

    def blocks(request: Request) -> Iterator[Block]:
        if classes:
            request = replace(request, label=None)
        for i, file in enumerate(files):
            with reading(i), ExitStack() as stack:
                table = open_table(file, selection, expected, features, stack) if i else first
                _require_same_columns(table, first, names[0])
                for block in table.blocks(_for_table(request, first, table)):
                    if len(block.X):
                        labels = [classes[i]] * len(block.X) if classes else block.labels
                        yield replace(block, labels=labels, file=names[i])

    with ExitStack() as stack:
        with reading(0):
            first = open_table(files[0], selection, expected, features, stack)
        label = first.label
        if classes:
            label = Column(len(first.columns), f"{selection.label_by} name", classes[:1])
        yield replace(first, blocks=blocks, count_rows=reading(0)(first.count_rows), label=label)


def _class_of(file: Path, label_by: str) -> str:
    folder = Path(os.path.abspath(file)).parent
    name = file.name.partition(".")[0] if label_by == "file" else folder.name
    if str(file) == "-" or not name.strip():
        raise InputError(f"--label-by: {quoted(str(file))} gives no name for a class.")
    return name


def _require_same_columns(table: Table, first: Table, first_name: str) -> None:
    own, wanted = (t.columns if t.bare else t.columns[: t.width] for t in (table, first))
    if bool(table.label) != bool(first.label):
        difference = f"It has {'a' if table.label else 'no'} y, unlike {first_name}"
    elif [fold(c.heading) for c in own] == [fold(c.heading) for c in wanted]:
        return
    elif pairs := [
        (a, b) for a, b in zip(own, wanted, strict=False) if fold(a.name) != fold(b.name)
    ]:
        difference = f"It has {pairs[0][0]} where {first_name} has {pairs[0][1]}"
    else:
        difference = f"It has {counted(len(own), 'column')} where {first_name} has {len(wanted)}"
    raise InputError(f"{difference}. All the files need the same columns, in the same order.")


def _for_table(request: Request, first: Table, table: Table) -> Request:
    """The request in a file's own columns, which know its decimal mark."""
    own = dict(zip(first.columns, table.columns, strict=False))
    return replace(
        request,
        features=[own.get(column, column) for column in request.features],
        label=request.label and own.get(request.label, table.label or request.label),
        coders={own.get(column, column): coder for column, coder in request.coders.items()},
        unused={own.get(column, column) for column in request.unused},
    )
