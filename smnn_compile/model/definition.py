"""`MODEL.smnn.npz`: a net's definition as plain arrays, one for each field of its dataclasses."""

import dataclasses
import hashlib
import io
import typing
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from smnn_compile.errors import InputError
from smnn_compile.rounding.errstate import default_errstate
from smnn_compile.storage.files import digest
from smnn_compile.storage.metadata import FORMAT
from smnn_compile.storage.migrations import migrated

# These wait until they are needed, so that `load` and `predict` import neither SciPy nor onnx.
if TYPE_CHECKING:
    from smnn_compile.geometry.space import Space
    from smnn_compile.nets.net import Net

Arrays = Mapping[str, np.ndarray]


class Definition:
    """The file's bytes, or why they could not be read. Many calls do without a definition, so it
    is decoded, and any error is raised, on first use."""

    def __init__(self, stored: bytes | OSError, name: str = "The definition") -> None:
        self._stored, self._name = stored, name
        self.is_missing = isinstance(stored, FileNotFoundError)

    @classmethod
    def of(cls, net: "Net", onnx_content: bytes) -> "Definition":
        from smnn_compile.kinds import kind_of

        arrays: dict[str, Any] = dict(_flatten(net, "net"))
        content, kind = io.BytesIO(), kind_of(net).name
        np.savez(content, format=FORMAT, kind=kind, onnx_digest=digest(onnx_content), **arrays)
        return cls(content.getvalue())

    @property
    def content(self) -> bytes:
        if isinstance(self._stored, bytes):
            return self._stored
        state = "missing" if self.is_missing else f"unreadable ({self._stored.strerror})"
        raise InputError(
            f"The definition {self._name} is {state}. `build` writes it beside the model."
        )

    @property
    def onnx_digest(self) -> str:
        """Of the file that was built from it."""
        return str(self._arrays.get("onnx_digest"))

    @cached_property
    def net_digest(self) -> str:
        """Of the net's arrays as they were stored, which the ONNX file records."""
        return _arrays_digest({k: v for k, v in self._arrays.items() if k.startswith("net.")})

    @cached_property
    @default_errstate
    def net(self) -> "Net":
        from smnn_compile.kinds import KINDS

        arrays = self._arrays
        with self._decoding():
            cls = KINDS[str(arrays["kind"])].definition
            return typing.cast("Net", _rebuild(cls, migrated(arrays), "net"))

    @cached_property
    def space(self) -> "Space":
        """The net's space, which is much quicker to open than the net."""
        from smnn_compile.geometry.space import Space

        with self._decoding():
            return typing.cast(Space, _rebuild(Space, migrated(self._arrays), "net.space"))

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        content = io.BytesIO(self.content)
        with self._decoding(), np.lib.npyio.NpzFile(content, allow_pickle=False) as file:
            if (version := int(file["format"])) <= FORMAT:
                return dict(file)
        raise InputError(
            f"{self._name} has format {version}, from a newer smnn-compile. Upgrade to read it."
        )

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:  # zipfile, zlib and NumPy each have types of their own
            raise InputError(
                f"{self._name} is damaged, or is not a definition. Build it again."
            ) from error

    def __reduce__(self) -> tuple[Any, ...]:
        return Definition, (self._stored, self._name)


def net_digest(net: "Net") -> str:
    return _arrays_digest(dict(_flatten(net, "net")))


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
