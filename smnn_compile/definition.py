"""`MODEL.smnn.npz`: a net's definition as plain arrays, one for each field of its dataclasses."""

import dataclasses
import hashlib
import io
import typing
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from smnn_compile.errors import InputError
from smnn_compile.lines.net import LineNet
from smnn_compile.robust.net import Net
from smnn_compile.simplicial.net import SimplicialNet

FORMAT = 1
KINDS: dict[str, type] = {"simplicial": SimplicialNet, "lines": LineNet}


class Definition(NamedTuple):
    net: Net
    onnx_digest: str  # of the file that was built from it


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def net_digest(net: Net) -> str:
    """The ONNX file records this, so each of the two files vouches for the other."""
    state = hashlib.sha256()
    for name, array in sorted(_flatten(net, "net")):
        state.update(f"{name} {array.dtype.str} {array.shape}".encode())
        state.update(array.tobytes())
    return state.hexdigest()


def encode(definition: Definition) -> bytes:
    kind = next(name for name, cls in KINDS.items() if isinstance(definition.net, cls))
    arrays: dict[str, Any] = dict(_flatten(definition.net, "net"))
    content = io.BytesIO()
    np.savez(content, format=FORMAT, kind=kind, onnx_digest=definition.onnx_digest, **arrays)
    return content.getvalue()


def read(path: Path) -> Definition:
    if not path.is_file():
        raise InputError(f"The definition {path} is missing. `build` writes it beside the model.")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            if (version := int(arrays["format"])) <= FORMAT:
                net = _rebuild(KINDS[str(arrays["kind"])], arrays, "net")
                return Definition(net, str(arrays["onnx_digest"]))
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or is not a definition. Build it again.") from error
    raise InputError(f"{path} has format {version}, from a newer smnn-compile. Upgrade to read it.")


def _flatten(value: Any, name: str) -> Iterator[tuple[str, np.ndarray]]:
    if dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from _flatten(getattr(value, field.name), f"{name}.{field.name}")
    elif value is not None:
        yield name, np.asarray(value)


def _rebuild(cls: Any, arrays: Mapping[str, np.ndarray], name: str) -> Any:
    if optional := typing.get_args(cls):
        present = any(key == name or key.startswith(f"{name}.") for key in arrays)
        return _rebuild(optional[0], arrays, name) if present else None
    if not dataclasses.is_dataclass(cls):
        return arrays[name] if cls is np.ndarray else cls(arrays[name].item())
    fields = typing.get_type_hints(cls).items()
    return typing.cast(Any, cls)(**{f: _rebuild(t, arrays, f"{name}.{f}") for f, t in fields})
