"""`MODEL.smnn.npz`: a net's definition as plain arrays, one for each field of its dataclasses."""

import dataclasses
import hashlib
import io
import typing
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from smnn_compile.errors import InputError
from smnn_compile.geometry.space import Space
from smnn_compile.storage.files import digest
from smnn_compile.storage.metadata import FORMAT
from smnn_compile.storage.migrations import migrated

# The nets wait until they are needed, so that `stored_space` imports neither SciPy nor onnx.
if TYPE_CHECKING:
    from smnn_compile.nets.net import Net

Arrays = Mapping[str, np.ndarray]


class Definition(NamedTuple):
    net: "Net"
    onnx_digest: str  # of the file that was built from it
    net_digest: str  # of the net's arrays as they were stored, which the ONNX file records

    @classmethod
    def of(cls, net: "Net", onnx_content: bytes) -> "Definition":
        return cls(net, digest(onnx_content), net_digest(net))


def net_digest(net: "Net") -> str:
    return _arrays_digest(dict(_flatten(net, "net")))


def encode(definition: Definition) -> bytes:
    """For a net that was just built. One that was read keeps its bytes, as its digest needs."""
    from smnn_compile.kinds import kind_of

    kind = kind_of(definition.net).name
    arrays: dict[str, Any] = dict(_flatten(definition.net, "net"))
    content = io.BytesIO()
    np.savez(content, format=FORMAT, kind=kind, onnx_digest=definition.onnx_digest, **arrays)
    return content.getvalue()


def decode(content: bytes, name: str) -> Definition:
    from smnn_compile.kinds import KINDS

    try:
        with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as file:
            if (version := int(file["format"])) <= FORMAT:
                arrays = {key: file[key] for key in file if key.startswith("net.")}
                net = _rebuild(
                    KINDS[str(file["kind"])].definition, migrated(arrays, version), "net"
                )
                return Definition(net, str(file["onnx_digest"]), _arrays_digest(arrays))
    except MemoryError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy each have types of their own
        raise InputError(f"{name} is damaged, or is not a definition. Build it again.") from error
    raise InputError(f"{name} has format {version}, from a newer smnn-compile. Upgrade to read it.")


def stored_space(content: bytes, expected: str | None) -> Space | None:
    """The space alone, if the net's arrays are whole and have the expected digest."""
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as file:
            arrays = {key: file[key] for key in file if key.startswith("net.")}
            space: Space = _rebuild(Space, migrated(arrays, int(file["format"])), "net.space")
    except Exception:  # as in `decode`
        return None
    return space if _arrays_digest(arrays) == expected else None


def _arrays_digest(arrays: Arrays) -> str:
    state = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        state.update(f"{name} {array.dtype.str} {array.shape}".encode())
        state.update(array.tobytes())
    return state.hexdigest()


def _flatten(value: Any, name: str) -> Iterator[tuple[str, np.ndarray]]:
    if dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from _flatten(getattr(value, field.name), f"{name}.{field.name}")
    elif value is not None:
        yield name, np.asarray(value)


def _rebuild(cls: Any, arrays: Arrays, name: str) -> Any:
    """A field that the file lacks takes its default, so a net can gain fields."""
    if optional := typing.get_args(cls):
        return _rebuild(optional[0], arrays, name) if _holds(arrays, name) else None
    if not dataclasses.is_dataclass(cls):
        return arrays[name] if cls is np.ndarray else cls(arrays[name].item())
    fields = {
        field: _rebuild(hint, arrays, f"{name}.{field}")
        for field, hint in typing.get_type_hints(cls).items()
        if _holds(arrays, f"{name}.{field}") or typing.get_args(hint)
    }
    return typing.cast(Any, cls)(**fields)


def _holds(arrays: Arrays, name: str) -> bool:
    return any(key == name or key.startswith(f"{name}.") for key in arrays)
