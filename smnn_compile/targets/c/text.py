"""Numbers, tables and users' text, written as C that also compiles as C++."""

import math
import re
import textwrap
from collections.abc import Callable, Iterable
from typing import Any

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


def double(value: float) -> str:
    """In the fewest digits that give it. NaN and infinity need <math.h>."""
    if math.isnan(value):
        return "NAN"
    if math.isinf(value):
        return "INFINITY" if value > 0 else "-INFINITY"
    return repr(float(value))


def literal(value: float) -> str:
    """The same for the nearest float."""
    value = float(to_grid(np.array(value), "float32"))
    return f"{np.float32(value)!s}f" if math.isfinite(value) else double(value)


def constant(declaration: str, model: str = "") -> str:
    """A model's tables stay in flash, so its code must read each cell through MODEL_READ."""
    storage = f"{model.upper()}_TABLE" if model else "static const"
    return f"{storage} {declaration}"


def table(values: ArrayLike, kind: str, symbol: str, model: str = "") -> str:
    array = np.asarray(values)
    shape = "".join(f"[{length}]" for length in array.shape)
    write: Callable[[Any], str] = _integer
    if array.dtype.kind == "f":
        write = literal if kind == "float" else double
    declaration = constant(f"{kind} {symbol}{shape}", model)
    return f"{declaration} = {_initializer(array.tolist(), write)};"


def _integer(value: int) -> str:
    """Old C++ reads the digits of the least int32_t as an unsigned number."""
    return "-2147483647 - 1" if value == -(2**31) else f"{value:d}"


def _initializer(values: list[Any], write: Callable[[Any], str], indent: str = "") -> str:
    """Nested braces, for an array's rows or a struct's fields."""
    inner = indent + "    "
    if isinstance(values[0], list | tuple):
        rows = "".join(f"{inner}{_initializer(row, write, inner)},\n" for row in values)
        return f"{{\n{rows}{indent}}}"
    cells = ", ".join(map(write, values))
    if len(cells) + len(inner) <= WIDTH and (indent or len(cells) <= WIDTH // 2):
        return f"{{{cells}}}"
    lines = textwrap.fill(cells, WIDTH, initial_indent=inner, subsequent_indent=inner)
    return f"{{\n{lines}\n{indent}}}"


def continued_numbers(values: np.ndarray) -> str:
    """An initializer that can be a macro's body."""
    return _continued(textwrap.wrap(", ".join(map(repr, values.tolist())), WIDTH - 6))


def continued_strings(words: Iterable[str]) -> str:
    literals = [string(word) for word in words]
    if len(line := ", ".join(literals)) <= WIDTH * 2 // 3:
        return f"{{{line}}}"
    return _continued(f"{word}," for word in literals)


def _continued(lines: Iterable[str]) -> str:
    return "{ \\\n" + "".join(f"    {line} \\\n" for line in lines) + "}"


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
