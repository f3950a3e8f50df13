"""Put a source file together from templates, and from the constants that they mention."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from smnn_compile.targets.c import text

# For saved registers, return addresses and scalars, along the deepest chain of calls.
FRAME_BYTES = 320


class _Constant(NamedTuple):
    symbol: str
    definition: str
    nbytes: int


class Source:
    def __init__(self) -> None:
        self.stack_bytes = FRAME_BYTES
        self._code: list[str] = []
        self._groups: dict[str, list[_Constant]] = {}  # by the comment above them

    def include(self, file: str, **conditions: object) -> None:
        """Add a template. Each `#if condition` is settled here, so the reader never sees it."""
        kept: list[bool | None] = []  # None marks an #if that is the compiler's
        for line in text.template(__package__, file).splitlines(keepends=True):
            if line.startswith("#if"):
                word = line.split()[1]
                kept.append(
                    bool(conditions[word]) if word.isidentifier() and word.islower() else None
                )
            ours = line.startswith(("#if", "#else", "#endif")) and kept[-1] is not None
            if not ours and False not in kept:
                self._code.append(line)
            if line.startswith("#else") and ours:
                kept[-1] = not kept[-1]
            if line.startswith("#endif"):
                kept.pop()
        self._code.append("\n")

    def define(self, note: str, **values: float) -> None:
        for key, value in values.items():
            written = text.literal(value) if isinstance(value, float) else f"{value:d}"
            self._add(note, f"MODEL_{key}", f"#define MODEL_{key} {written}\n")

    def table(self, note: str, key: str, values: ArrayLike) -> None:
        """Floats, or whole numbers in the narrowest unsigned type."""
        array = np.asarray(values)
        dtype = np.dtype("float32") if array.dtype.kind == "f" else np.min_scalar_type(array.max())
        kind = "float" if dtype.kind == "f" else f"{dtype}_t"
        definition = text.table(kind, f"model_{key}", array)
        self._add(note, f"model_{key}", definition, array.size * dtype.itemsize)

    def by_feature(self, note: str, **columns: np.ndarray) -> None:
        """MODEL_KEY(j), which takes no table where all features have the same value."""
        for key, values in columns.items():
            macro, symbol = f"MODEL_{key}", f"model_{key.lower()}_table"
            if len(literals := set(map(text.literal, values))) == 1:
                self._add(note, macro, f"#define {macro}(j) ({literals.pop()})\n")
            else:
                table = text.table("float", symbol, values)
                self._add(note, macro, f"#define {macro}(j) {symbol}[j]\n{table}", 4 * len(values))

    def render(self, name: str) -> tuple[str, int]:
        """The code, and the bytes of its constants."""
        code = "".join(self._code)
        mentioned, parts, nbytes = set(re.findall(r"\w+", code)), [], 0
        for note, group in self._groups.items():
            if used := [constant for constant in group if constant.symbol in mentioned]:
                parts.append(f"/* {note} */\n" + "".join(constant.definition for constant in used))
                nbytes += sum(constant.nbytes for constant in used)
        preamble = text.template(__package__, "preamble.c")
        return text.named("\n".join([preamble, *parts, code]), name), nbytes

    def _add(self, note: str, symbol: str, definition: str, nbytes: int = 0) -> None:
        self._groups.setdefault(note, []).append(_Constant(symbol, definition, nbytes))
