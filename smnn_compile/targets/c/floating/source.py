"""Put a source file together from templates, and from the constants that they mention."""

import re

import numpy as np
from numpy.typing import ArrayLike

from smnn_compile.targets.c import text

# For saved registers, return addresses and scalars, along the deepest chain of calls.
FRAME_BYTES = 320


class Source:
    def __init__(self) -> None:
        self.stack_bytes = FRAME_BYTES
        self._code: list[str] = []
        self._constants: dict[str, tuple[str, int]] = {}  # symbol → its definition and its bytes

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

    def define(self, **values: float) -> None:
        for key, value in values.items():
            written = text.literal(value) if isinstance(value, float) else f"{value:d}"
            self._constants[f"MODEL_{key}"] = f"#define MODEL_{key} {written}\n", 0

    def table(self, key: str, values: ArrayLike) -> None:
        """Floats, or whole numbers in the narrowest unsigned type."""
        array = np.asarray(values)
        dtype = np.dtype("float32") if array.dtype.kind == "f" else np.min_scalar_type(array.max())
        kind = "float" if dtype.kind == "f" else f"{dtype}_t"
        definition = text.table(kind, f"model_{key}", array)
        self._constants[f"model_{key}"] = definition, array.size * dtype.itemsize

    def by_feature(self, **columns: np.ndarray) -> None:
        """MODEL_KEY(j), which takes no table where all features have the same value."""
        for key, values in columns.items():
            macro, symbol = f"MODEL_{key}", f"model_{key.lower()}_table"
            if len(literals := set(map(text.literal, values))) == 1:
                self._constants[macro] = f"#define {macro}(j) ({literals.pop()})\n", 0
            else:
                table = text.table("float", symbol, values)
                self._constants[macro] = f"#define {macro}(j) {symbol}[j]\n{table}", 4 * len(values)

    def render(self, name: str) -> tuple[str, int]:
        """The code, and the bytes of its constants."""
        code = "".join(self._code)
        mentioned = set(re.findall(r"\w+", code))
        used = [constant for symbol, constant in self._constants.items() if symbol in mentioned]
        macros = "".join(definition for definition, size in used if not size)
        tables = [definition for definition, size in used if size]
        parts = [text.template(__package__, "preamble.c"), macros, *tables, code]
        return text.named("\n".join(parts), name), sum(size for _, size in used)
