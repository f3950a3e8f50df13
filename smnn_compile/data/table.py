"""The one shape that every source is brought to: described columns, then blocks of rows."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from smnn_compile.data import cells
from smnn_compile.display import quoted
from smnn_compile.errors import InputError

BLOCK_CELLS = 500_000

_DATE = re.compile(
    r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}|\d{1,2}:\d\d|\d{1,2}[- ][^\W\d]{3,9}\.?[- ]\d{2,4}"
)


def sample_size(width: int) -> int:
    """How many of the first rows are looked at to tell what the columns hold."""
    return max(50, min(1000, 50_000 // max(width, 1)))


@dataclass(frozen=True, eq=False)
class Column:
    position: int
    heading: str  # empty if it has none
    sample: Sequence[str]
    comma: bool = False  # whether its numbers have decimal commas
    declared: Literal["numbers", "categories", None] = None  # where the source has types

    @property
    def name(self) -> str:
        return self.heading or f"column {self.position + 1}"

    def __str__(self) -> str:
        return f"column {quoted(self.heading)}" if self.heading else self.name

    @property
    def blank(self) -> bool:
        return not self.heading and not any(self.sample)

    @property
    def undecided(self) -> bool:
        """Whether only later rows can show what the column holds."""
        return not self.declared and all(map(cells.is_gap, self.sample))

    @cached_property
    def kind(self) -> Literal["numbers", "flags", "dates", "text"]:
        if self.declared == "categories":
            return "text"
        filled = [cell for cell in self.sample if not cells.is_gap(cell)]
        if filled and all(cell.lower() in cells.FLAGS for cell in filled):
            return "flags"
        if not filled or cells.mostly_numerals(filled):
            return "numbers"
        return "dates" if all(map(_DATE.match, filled)) else "text"

    @cached_property
    def values(self) -> np.ndarray:
        """The numbers in the sample."""
        values, _ = cells.numbers(self.sample, self.comma)
        return values[np.isfinite(values)]


Coder = Callable[[Sequence[str], np.ndarray], np.ndarray]  # cells and their places, to floats


@dataclass(frozen=True)
class Request:
    """Which columns to read, and how."""

    features: Sequence[Column]
    label: Column | None = None
    lenient: bool = False  # stray words and ragged rows become gaps, not errors
    keep_empty: bool = False  # a row of empty cells between other rows is a row of gaps
    coders: Mapping[Column, Coder] = field(default_factory=dict)  # for the features with words
    unused: Collection[Column] = ()  # in these features a stray word is always a gap

    def read(
        self, column: Column, texts: Sequence[str], places: np.ndarray, unit: str
    ) -> np.ndarray:
        if column in self.coders:
            return self.coders[column](texts, places)
        return read_numbers(texts, column, places, unit, self.lenient or column in self.unused)


@dataclass(frozen=True)
class Block:
    X: np.ndarray  # float64 [m, d], NaN for gaps
    labels: Sequence[str]  # as written; none unless they were requested
    places: np.ndarray  # int64 [m], the line or row numbers
    file: str = ""  # its name, if there are several


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    blocks: Callable[[Request], Iterator[Block]]  # to be called once
    unit: str  # what `places` count: "line" or "row"
    # The number of rows, where it is cheap to find, else 0. Counting may stop past the argument.
    count_rows: Callable[[int], int] = lambda most: 0
    label: Column | None = None  # labels given apart from the columns, as `y` is from `X`
    notes: tuple[str, ...] = ()
    bare: bool = False  # an X without names, which is all features
    index: Sequence[str] = ()  # the headings of the columns that hold a pandas index

    @property
    def named(self) -> bool:
        return any(column.heading for column in self.columns)

    @property
    def width(self) -> int:
        """The number of columns, less the blank ones at the end."""
        return max((column.position + 1 for column in self.columns if not column.blank), default=0)


def in_file(file: str, error: InputError) -> InputError:
    """The error, with the name of the file, if there are several."""
    return type(error)(f"{file}: {error}") if file else error


def unusable_cell(unit: str, place: int, column: Column, problem: str) -> InputError:
    return InputError(
        f"{unit.capitalize()} {place}, {column}{problem}. "
        "Correct it, or go past such rows with --drop-missing."
    )


def read_numbers(
    texts: Sequence[str], column: Column, places: np.ndarray, unit: str, lenient: bool
) -> np.ndarray:
    """One column of a block as numbers, or an error that points at the cell which is none."""
    values, strays = cells.numbers(texts, column.comma)
    for i in strays:
        text = texts[i].strip()
        if cells.is_numeral(text):  # skipping would lose just the large or negative values
            raise InputError(
                f"{unit.capitalize()} {places[i]}, {column}: {quoted(text)} is not a plain number. "
                "Write all numbers with the same decimal mark, any minus in front, and no "
                "thousands separator."
            )
        if not lenient:
            raise unusable_cell(unit, places[i], column, f": {quoted(text)} is not a number")
    return values
