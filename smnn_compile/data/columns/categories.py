"""Columns of words, and the categories that they make."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from smnn_compile.data import limits
from smnn_compile.data.cells import is_gap, text_of
from smnn_compile.data.columns.classes import class_name, in_order
from smnn_compile.data.table import Column, read_numbers
from smnn_compile.display import listing, quoted
from smnn_compile.errors import InputError, TooLargeError

UNSEEN = -1
_QUANTITY = re.compile(r"\W{0,2}\d")  # such as 12 kg, $5 or <0.1


def are_categories(words: Collection[str], cells: int, cells_per_word: int = 5) -> bool:
    """Whether these words, which fill so many cells, are a few that repeat, unlike names."""
    few = len(words) <= max(cells / cells_per_word, min(cells - 1, 5), 1)
    return few and sum(bool(_QUANTITY.match(word)) for word in words) <= 10


def looks_categorical(column: Column) -> bool:
    filled = [cell.casefold() for cell in column.sample if not is_gap(cell)]
    return are_categories(set(filled), len(filled), cells_per_word=2)  # later rows may add more


class Vocabulary:
    """Turns a column's words into indices, whatever their letter case."""

    def __init__(self, column: Column, unit: str, words: Sequence[str] = ()) -> None:
        self.column, self._unit = column, unit
        self._indices = {_tidy(word).casefold(): i for i, word in enumerate(words)}

    def __call__(self, texts: Sequence[str], places: np.ndarray) -> np.ndarray:
        as_written = {}
        for text in dict.fromkeys(texts):
            word = _tidy(text)
            if "\n" in word:  # two stray quotes make one cell of all the rows between them
                raise InputError(
                    f"{self._unit.capitalize()} {places[texts.index(text)]}, {self.column} holds a "
                    "line break. Remove it, or close the quote before it."
                )
            as_written[text] = self._index(word)
        return np.fromiter(map(as_written.__getitem__, texts), np.float64, len(texts))

    def _index(self, word: str) -> float:
        return self._indices.get(word.casefold(), math.nan if is_gap(word) else UNSEEN)


class GrowingVocabulary(Vocabulary):
    """Gives each new word the next index. A column that starts empty may yet hold numbers."""

    def __init__(self, column: Column, unit: str, lenient: bool) -> None:
        super().__init__(column, unit)
        self._lenient = lenient
        self._spellings: list[set[str]] = []
        # Beside other words, "none" is an answer. Before any, it may be a missing number.
        self._none_is_word = not column.undecided

    def __len__(self) -> int:
        return len(self._spellings)

    def __call__(self, texts: Sequence[str], places: np.ndarray) -> np.ndarray:
        if self.column.undecided:
            filled = {text for text in set(texts) if not is_gap(text_of(text))}
            self.column = replace(self.column, sample=[text_of(t) for t in texts if t in filled])
        if self.column.kind in ("numbers", "flags"):
            return read_numbers(texts, self.column, places, self._unit, self._lenient)
        return super().__call__(texts, places)

    def sort(self, indices: np.ndarray) -> tuple[str, ...]:
        """The categories that occur, in order. `indices` is renumbered in place to match."""
        filled = ~np.isnan(indices)
        old = indices[filled].astype(np.int64)
        used = {min(self._spellings[i]): i for i in np.flatnonzero(np.bincount(old))}
        words = in_order(list(used))
        rank = np.zeros(len(self))
        rank[[used[word] for word in words]] = np.arange(len(words))
        indices[filled] = rank[old]
        return tuple(words)

    def notes(self) -> Iterator[str]:
        if groups := ["/".join(map(quoted, sorted(s))) for s in self._spellings if len(s) > 1]:
            yield f"In {self.column}, letter case is ignored: {listing(groups, 3)}."

    def _index(self, word: str) -> float:
        key = word.casefold()
        if is_gap(word) and not (key == "none" and self._none_is_word):
            return math.nan
        if key not in self._indices:
            self._check_room(word)
            self._indices[key] = len(self)
            self._spellings.append(set())
        self._spellings[self._indices[key]].add(word)
        return self._indices[key]

    def _check_room(self, word: str) -> None:
        if len(self) == limits.MAX_CATEGORIES:
            raise TooLargeError(
                f"The values in {self.column} are past the limit of {limits.MAX_CATEGORIES:,} "
                "categories. Merge the rare ones, or leave the column out with --drop."
            )
        if len(word) > limits.MAX_LABEL_LENGTH:
            raise TooLargeError(
                f"{quoted(word)} in {self.column} is past the limit of {limits.MAX_LABEL_LENGTH} "
                "characters. Shorten it, or leave the column out with --drop."
            )


def check_total(vocabularies: Collection[GrowingVocabulary]) -> None:
    if sum(map(len, vocabularies)) > limits.MAX_ALL_CATEGORIES:
        largest = max(vocabularies, key=len)
        raise TooLargeError(
            f"The columns together are past the limit of {limits.MAX_ALL_CATEGORIES:,} categories. "
            f"Leave some out with --drop: {largest.column} has the most, {len(largest):,}."
        )


def _tidy(text: str) -> str:
    """As for classes, 1.0 is 1: a column of codes turns to floats when it gains a gap."""
    return class_name(text) if len(text) <= limits.MAX_LABEL_LENGTH else text_of(text)
