"""Numbers, tables and users' text, written as C that also compiles as C++."""

import math
import re
import textwrap
from importlib import resources

import numpy as np
from numpy.typing import ArrayLike

from smnn_compile.errors import InputError
from smnn_compile.rounding.floats import to_grid

WIDTH = 100
# A header of one of these names would hide the C library's.
_LIBRARY_HEADERS = (
    "assert|complex|ctype|errno|features|fenv|float|inttypes|limits|locale|math|setjmp|signal"
    "|std(arg|bool|def|int|io|lib)|strings?|time|wchar"
)


def check_name(name: object) -> str:
    if not (isinstance(name, str) and re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,47}", name)):
        raise InputError(
            "--c needs a C identifier: a letter from A to Z, then up to 47 letters, digits or "
            f"underscores; not {name!r}."
        )
    if re.fullmatch(_LIBRARY_HEADERS, name.lower()):
        raise InputError(f"{name}.h would hide a header of the C library. Give --c another name.")
    return name


def named(code: str, name: str) -> str:
    """Move every model_symbol and MODEL_MACRO under this name. The code holds no users' text."""
    return re.sub(
        r"\b(model|MODEL)_", lambda m: f"{name if m[1] == 'model' else name.upper()}_", code
    )


def template(package: str, file: str) -> str:
    return (resources.files(package) / file).read_text(encoding="utf-8")


def literal(value: float) -> str:
    """The nearest float, in the fewest digits that give it. NaN and infinity need <math.h>."""
    if math.isnan(value := float(to_grid(np.array(value), "float32"))):
        return "NAN"
    if math.isinf(value):
        return "INFINITY" if value > 0 else "-INFINITY"
    return f"{np.float32(value)!s}f"


def initializer(values: ArrayLike, indent: str = "") -> str:
    """Nested braces. Floats become float literals, and anything else whole numbers."""
    array, inner = np.asarray(values), indent + "    "
    if array.ndim > 1:
        rows = "".join(f"{inner}{initializer(row, inner)},\n" for row in array)
        return f"{{\n{rows}{indent}}}"
    cells = ", ".join(map(literal if array.dtype.kind == "f" else "{:d}".format, array.tolist()))
    if len(cells) + len(inner) <= WIDTH and (indent or len(cells) <= WIDTH // 2):
        return f"{{{cells}}}"
    lines = textwrap.fill(cells, WIDTH, initial_indent=inner, subsequent_indent=inner)
    return f"{{\n{lines}\n{indent}}}"


def table(kind: str, symbol: str, values: ArrayLike) -> str:
    array = np.asarray(values, float if kind == "float" else None)
    shape = "".join(f"[{length}]" for length in array.shape)
    return f"static const {kind} {symbol}{shape} = {initializer(array)};\n"


def string(text: str) -> str:
    """A literal of the text's UTF-8 bytes, whatever character set the compiler reads."""
    plain = set(range(32, 127)) - set(b'"\\?')
    cells = text.encode(errors="replace")
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in cells) + '"'


def inert(text: str) -> str:
    """Text for one line of a comment. It cannot end the comment, the line, or form a trigraph."""
    text = "".join(c if c.isprintable() and c != "\\" else f"<U+{ord(c):04X}>" for c in text)
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", text)


def comment(*paragraphs: str | list[str]) -> str:
    """A block comment. A string is wrapped, and a list keeps its lines."""
    lines: list[str] = []
    for part in paragraphs:
        wrapped = textwrap.wrap(inert(part), WIDTH - 3) if isinstance(part, str) else part
        lines += [*map(inert, wrapped), ""]
    return "/*\n" + "".join(f" * {line}".rstrip() + "\n" for line in lines[:-1]) + " */\n"
