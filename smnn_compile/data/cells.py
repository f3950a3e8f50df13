"""What one cell means: a number, a gap, a name, or other text."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

GAPS = frozenset(
    {"", "?", ".", "-", "--", "–", "—"}
    | {"na", "n/a", "nan", "nat", "<na>", "null", "none", "missing", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
)
_USUAL_GAPS = {form: "nan" for gap in GAPS for form in (gap, gap.upper(), gap.title())}
LABEL_NAME = re.compile(r"(class|label|target)(e?s)?([ _.-]?(class|label|name|id))?", re.I)
FLAGS = {"false": 0.0, "true": 1.0}
# Swapping, not replacing, so that the point in 1.234,5 makes the cell unreadable.
SWAP_MARKS = str.maketrans(",.", ".,")

_ANY_NOTATION = re.compile(
    r"[+\-−(]?(\d{1,3}([,.'\s]\d{3})+|\d*)([,.]\d+)?(?<=\d)([eE][+-]?\d+)?[-)]?"
)
_COMMA_DECIMAL = re.compile(r"[+\-−]?[\d.]*,\d+([eE][+-]?\d+)?")
_POINT_DECIMAL = re.compile(r"[+\-−]?[\d,]*\.\d+([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+\-−]?[1-9]\d{0,2},\d{3}")


def text_of(value: object) -> str:
    """Any value as a cell: trimmed, in one Unicode form, and empty if the value is missing."""
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.rstrip("\0").strip())
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(value + 0).removesuffix(".0")  # -0.0 + 0 is 0.0
    return str(value)


def fold(name: str) -> str:
    """`Sepal Length`, `sepal_length` and `Sepal.Length` are one name."""
    return re.sub(r"[\s_.]+", " ", text_of(name).casefold())


def number(cell: str, comma: bool = False) -> float | None:
    """The cell's value, NaN for a gap, or None for text. `comma` is for decimal commas.

    `float` and `numpy.loadtxt` share one conversion routine, so they give the same bits.
    """
    cell = cell.strip()
    if "_" not in cell:  # Python alone reads 1_000
        try:
            return float((cell.translate(SWAP_MARKS) if comma else cell).replace("−", "-"))
        except ValueError:
            pass
    word = cell.lower()
    return math.nan if word in GAPS else FLAGS.get(word)


def numbers(cells: Sequence[str], comma: bool = False) -> tuple[np.ndarray, list[int]]:
    """The cells' values, with NaN for gaps and text, and the positions of the text."""
    if not comma and "_" not in "".join(cells):
        with suppress(ValueError):
            plain = map(_USUAL_GAPS.get, cells, cells)
            return np.fromiter(map(float, plain), np.float64, len(cells)), []
    known = {cell: number(cell, comma) for cell in set(cells)}
    values = [known[cell] for cell in cells]
    return np.array(values, np.float64), [i for i, value in enumerate(values) if value is None]


def is_gap(cell: str) -> bool:
    return cell.lower() in GAPS


def is_numeral(cell: str) -> bool:
    """Whether the cell is a number in anyone's notation, even one that we refuse to read."""
    return bool(_ANY_NOTATION.fullmatch(cell)) or not (is_gap(cell) or number(cell) is None)


def is_word(cell: str) -> bool:
    return not (is_gap(cell) or is_numeral(cell))


def mostly_numerals(cells: Iterable[str]) -> bool:
    votes = [is_numeral(cell) for cell in cells if not is_gap(cell)]
    return any(votes) and 2 * sum(votes) >= len(votes)


def has_decimal_commas(cells: Sequence[str], expected: bool) -> bool:
    """1,234 could be thousands, so it counts only where decimal commas are `expected`."""
    commas = [cell for cell in cells if "," in cell and _COMMA_DECIMAL.fullmatch(cell)]
    if not commas or len(commas) <= sum(bool(_POINT_DECIMAL.fullmatch(cell)) for cell in cells):
        return False
    return expected or not all(map(_THOUSANDS.fullmatch, commas))


def all_whole(values: np.ndarray) -> bool:
    return bool(np.all(np.isfinite(values) & (values == np.floor(values))))
