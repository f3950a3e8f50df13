"""A model on disk: the ONNX file and the definition beside it, read and written as one."""

import io
import itertools
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from smnn_compile.errors import DamagedError, InputError
from smnn_compile.storage import files, seal


def definition_path(model: Path) -> Path:
    stem = model.stem if model.suffix.lower() == ".onnx" else model.name
    return model.parent / f"{stem}.smnn.npz"


def read(path: Path) -> tuple[bytes, bytes | OSError, int]:
    """The model, if it is intact; its definition, or why not; the permissions that both give."""
    content, mode, beside = path.read_bytes(), path.stat().st_mode, definition_path(path)
    sealed = seal.check(content)
    try:
        definition = beside.read_bytes()
        mode &= beside.stat().st_mode
    except OSError as error:
        return content, error, mode
    # Format 1 has no seal, so its definition vouches for it.
    if not sealed and _recorded_digest(definition) not in (None, files.digest(content)):
        raise DamagedError(
            f"it has been altered or damaged, or {beside.name} is another model's definition. "
            "Use the originals, or build the two again"
        )
    return content, definition, mode


def check_target(path: Path, inputs: Iterable[str | Path] = ()) -> None:
    """Refuse a name that cannot be written, or that would part a model from its definition."""
    beside = definition_path(path)
    files.check_outputs([path, beside], inputs)
    if path.is_symlink():
        theirs = definition_path(path.resolve())
        if theirs.exists() and theirs.resolve() != beside.resolve():
            raise InputError(
                f"{path} is a link, and writing it would leave {theirs} out of date. "
                f"Write {path.resolve()}, or choose another name."
            )
    if not beside.exists():
        return
    for other in _namesakes(path):
        if files.file_digest(other) == _recorded_digest(beside.read_bytes()):
            raise InputError(
                f"Writing {path} would replace {beside}, the definition of {other}. "
                "Choose another name."
            )


def write(path: Path, content: bytes, definition: bytes, mode: int) -> None:
    with files.locked(path.parent):
        check_target(path)
        files.write_together({path: content, definition_path(path): definition}, mode)


def _namesakes(path: Path) -> list[Path]:
    """Other files whose definition has the same name: `q`, `q.onnx` and `q.ONNX` share one."""
    beside = definition_path(path)
    stem = beside.name.removesuffix(".smnn.npz")
    suffixes = ["", *map("".join, itertools.product(".", "oO", "nN", "nN", "xX"))]
    return [
        other
        for other in (path.parent / f"{stem}{suffix}" for suffix in suffixes)
        if os.path.isfile(other)
        and definition_path(other) == beside
        and not (path.exists() and path.samefile(other))
    ]


def _recorded_digest(definition: bytes) -> str | None:
    """Of the ONNX file that the definition belongs to."""
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(definition), allow_pickle=False) as file:
            return str(file["onnx_digest"])
    except Exception:  # a damaged definition says nothing about the ONNX file
        return None
