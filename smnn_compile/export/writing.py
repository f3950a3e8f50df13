"""Write an export's folder, replacing only what its kind of export wrote and nobody changed."""

import json
from collections.abc import Mapping
from pathlib import Path

from smnn_compile.errors import InputError
from smnn_compile.storage import files

MANIFEST = ".smnn-export.json"  # each file's SHA-256, as it was written
VECTOR_FILES = "test_data_set_*/*put_[0-2].pb"


def write(
    folder: Path, named: Mapping[str, bytes], inputs: list[Path], *, mode: int, force: bool
) -> list[Path]:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"Cannot export to {folder}: it is not a folder. Choose another name.")
    paths = {folder / name: content for name, content in named.items()}
    folder.mkdir(parents=True, exist_ok=True)
    with files.locked(folder):
        # An earlier export's vectors would fail on this model.
        stale = sorted(set(folder.glob(VECTOR_FILES)) - set(paths)) if "model.onnx" in named else []
        files.check_outputs([path for path in [*paths, *stale] if path.parent.is_dir()], inputs)
        if not force:
            _refuse_to_lose(folder, paths | dict.fromkeys(stale))
        # Several models' C may share a folder, so the others' entries stay.
        written = _read_manifest(folder / MANIFEST)
        digests = {name: written[name] for name in written if _partner(name) not in named}
        digests |= {name: files.digest(content) for name, content in named.items()}
        manifest = json.dumps(digests, indent=2).encode()
        for parent in {path.parent for path in paths}:
            parent.mkdir(exist_ok=True)
        files.write_together(paths | {folder / MANIFEST: manifest}, mode)
        for path in stale:
            path.unlink()
            if not any(path.parent.iterdir()):
                path.parent.rmdir()
    return list(paths)


def _refuse_to_lose(folder: Path, planned: Mapping[Path, bytes | None]) -> None:
    """`planned` has each path's new content, or None where it is to be deleted."""
    written = _read_manifest(folder / MANIFEST)
    names = {path.relative_to(folder).as_posix(): path for path in planned}
    lost = []
    for name, path in names.items():
        if not path.exists() or (present := path.read_bytes()) == planned[path]:
            continue
        if files.digest(present) != written.get(name):
            lost.append(path)
        elif (_partner(name) in written) != (_partner(name) in names):
            raise InputError(
                f"{path} is from another kind of export, and would be lost. "
                "Use a new folder, another name for --c, or --force."
            )
    if lost:
        more = f" (and {len(lost) - 1:,} more)" if len(lost) > 1 else ""
        raise InputError(
            f"{lost[0]}{more} was changed or is not from an export, and would be lost. "
            "Use a new folder, or --force."
        )


def _partner(name: str) -> str | None:
    """A source's header, or a header's source. Only an export of C code writes both."""
    stem, _, suffix = name.rpartition(".")
    return {"c": f"{stem}.h", "h": f"{stem}.c"}.get(suffix)


def _read_manifest(path: Path) -> dict[str, str]:
    try:
        return {**json.loads(path.read_bytes())}
    except (FileNotFoundError, ValueError, TypeError):
        return {}
