"""The definition of a line net."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smnn_compile.errors import InputError
from smnn_compile.geometry.space import Space
from smnn_compile.nets.lines import plane
from smnn_compile.nets.lines.stack import Stack


@dataclass(frozen=True, eq=False)
class LineNet:
    """All weights act on working coordinates, and are exact in the file's type."""

    space: Space
    placement: np.ndarray  # [P²] the feature at each point
    lines: Stack  # P inputs → width values
    points: Stack | None  # (P+1)·width values → k·pieces outputs
    families: Stack | None  # P·width values → k·pieces outputs
    offset: np.ndarray  # [k·pieces] the sum of the outputs' biases
    # The most values in one partial sum of the outputs. The slack depends on it, so it is stored.
    tile: int = 2048
    explains: bool = False  # the file gives `guess` and `margin`
    # The summed outputs are scores, this many for each class in turn. Its evidence is the greatest.
    pieces: int = 1

    @property
    def k(self) -> int:
        return len(self.offset) // self.pieces

    @property
    def classes(self) -> np.ndarray:
        """[k·pieces]: the class of each piece."""
        return np.arange(self.k).repeat(self.pieces)

    @property
    def order(self) -> int:
        return math.isqrt(len(self.placement))

    @property
    def width(self) -> int:
        return int(self.lines.outer.shape[1])

    @property
    def has_band(self) -> bool:
        return self.space.radius > 0 and self.k > 1

    @cached_property
    def features_on_lines(self) -> np.ndarray:
        return plane.features_on_lines(self.placement)

    @property
    def stacks(self) -> dict[str, Stack]:
        """The output nets of each head that it has."""
        both = {plane.POINTS: self.points, plane.FAMILIES: self.families}
        return {head: stack for head, stack in both.items() if stack is not None}

    @cached_property
    def heads(self) -> list[tuple[Stack, np.ndarray]]:
        """Those stacks, each with the lines that its nets read."""
        return [(s, plane.lines_read_by(head, self.order)) for head, s in self.stacks.items()]


def beyond(dtype: str) -> InputError:
    way_out = "Use --dtype float64, or remove" if dtype == "float32" else "Remove"
    return InputError(f"The line net's values could overflow {dtype}. {way_out} outliers.")
