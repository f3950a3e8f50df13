"""Choose the files of an export, and write them."""

from pathlib import Path

from smnn_compile.export import folder as layout
from smnn_compile.export.pinning import pinned
from smnn_compile.export.vectors import choose_vectors
from smnn_compile.export.writing import write
from smnn_compile.model.file import ModelFile


def export(
    file: ModelFile, folder: Path, *, batch: int | None, c: str | None, integer: bool, force: bool
) -> list[Path]:
    layout.check_options(batch, c, integer)
    file.own_net()
    if c is not None:
        named = file.firmware(c, integer=integer).checked_files()
    else:
        vectors = choose_vectors(file.oracle, file.runner())
        content = file.content
        if batch is not None:
            content = pinned(file.graph, file.properties, vectors, batch)
        named = layout.contents(content, file.metadata, vectors, batch)
    inputs = [file.path] if file.path else []
    return write(folder, named, inputs, mode=file.mode, force=force)
