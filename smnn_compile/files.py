"""Write files so that a failure, or an interruption, leaves the earlier ones as they were."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from smnn_compile.errors import InputError


def definition_path(model: Path) -> Path:
    stem = model.stem if model.suffix.lower() == ".onnx" else model.name
    return model.parent / f"{stem}.smnn.npz"


def check_outputs(outputs: Iterable[Path], inputs: Iterable[str | Path] = ()) -> None:
    """Refuse, before the work, what could not be written or must not be."""
    sources = [source for source in inputs if os.path.exists(source)]
    for path in outputs:
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Create it.")
        if path.exists() and not path.is_file():
            raise InputError(f"Cannot write {path}: it is not a plain file. Choose another name.")
        if path.exists() and any(path.samefile(source) for source in sources):
            raise InputError(f"Writing {path} would overwrite an input. Choose another name.")


def write_together(contents: Mapping[Path, bytes]) -> None:
    """All of the files or none. They are written in one folder nearby, then moved into place."""
    check_outputs(contents)
    # Resolved, so that a link is written through and not replaced.
    paths = [path.resolve() for path in contents]
    with tempfile.TemporaryDirectory(prefix=".smnn-", dir=paths[0].parent) as folder:
        moves = [
            (Path(folder, f"{i}.new"), path, Path(folder, f"{i}.old"))
            for i, path in enumerate(paths)
        ]
        for (new, path, old), content in zip(moves, contents.values(), strict=True):
            new.write_bytes(content)
            if path.exists():
                # A model holds its rows, so a private file stays private.
                shutil.copymode(path, new)
                shutil.copy2(path, old)
        try:
            for new, path, _ in moves:
                os.replace(new, path)
        except BaseException:
            for new, path, old in moves:
                if old.exists():
                    os.replace(old, path)
                elif not new.exists():
                    path.unlink()
            raise
