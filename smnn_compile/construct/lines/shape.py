"""A line net's heads, widths and pieces, from the size of its table."""

from typing import NamedTuple

import numpy as np

from smnn_compile.contract.options import Options
from smnn_compile.errors import TooLargeError
from smnn_compile.nets.lines import plane

MAX_PARAMETERS = 50_000_000
WIDTH, LINE_UNITS, LEAST_UNITS, MOST_UNITS = 8, 32, 32, 128
# Unless told otherwise, the output nets' first layers hold between these numbers of weights.
FEW_WEIGHTS, MANY_WEIGHTS = 100_000, 4_000_000
ROWS_PER_PIECE, MOST_PER_CLASS, MOST_PIECES = 25, 16, 420
ROWS_PER_UNIT, MOST_FAMILY_UNITS = 32, 256


class Shape(NamedTuple):
    order: int
    k: int
    width: int
    line_units: int
    head_units: int
    heads: tuple[str, ...]
    pieces: int = 1

    @property
    def stacks(self) -> list[tuple[int, int, int, int]]:
        """(nets, inputs, hidden units, outputs) of the lines, and of each head."""
        P, w = self.order, self.width
        sizes = {plane.POINTS: (P * P, (P + 1) * w), plane.FAMILIES: (P + 1, P * w)}
        return [(P * P + P, P, self.line_units, w)] + [
            (*sizes[head], self.head_units, self.k * self.pieces) for head in self.heads
        ]

    @property
    def parameters(self) -> int:
        return sum(
            nets * units * (inputs + 1 + outputs) for nets, inputs, units, outputs in self.stacks
        )


def shape_for(n: int, d: int, k: int, options: Options, banded: bool) -> Shape:
    """Under the bound, many output nets fit little more than one. So a banded net gets pieces or,
    with too many features for those, a few wide output nets.
    """
    P = plane.order_for(d)
    if banded and P > WIDTH and not options.parallels:
        shape = _on_families(n, P, k, options)
    else:
        shape = _on_points(P, k, options)
        shape = _with_pieces(shape, n, d) if banded else shape
    if shape.parameters > MAX_PARAMETERS:
        raise TooLargeError(
            f"A line net of width {shape.width} on {d:,} features and {k:,} classes has "
            f"{shape.parameters:,} weights, past the limit of {MAX_PARAMETERS:,}. Use a smaller "
            "--width, fewer features, or --net simplicial."
        )
    return shape


def _on_points(P: int, k: int, options: Options) -> Shape:
    lines_read = P * P * (P + 1)
    width = int(options.width or np.clip(MANY_WEIGHTS // (lines_read * LEAST_UNITS), 1, WIDTH))
    units = np.clip(FEW_WEIGHTS // (lines_read * width + P * P * k), LEAST_UNITS, MOST_UNITS)
    heads = (plane.POINTS, plane.FAMILIES) if options.parallels else (plane.POINTS,)
    return Shape(P, k, width, _line_units(width), int(units) // 2 * 2, heads)


def _on_families(n: int, P: int, k: int, options: Options) -> Shape:
    width = int(options.width or WIDTH)
    affordable = MANY_WEIGHTS // ((P + 1) * (P * width + k))
    units = np.clip(min(n // ROWS_PER_UNIT, affordable), LEAST_UNITS, MOST_FAMILY_UNITS)
    return Shape(P, k, width, _line_units(width), int(units) // 2 * 2, (plane.FAMILIES,))


def _line_units(width: int) -> int:
    return max(LINE_UNITS, width + width % 2)


def _with_pieces(shape: Shape, n: int, d: int) -> Shape:
    """Several pieces a class, given rows for them, and lines that can pass on every feature."""
    pieces = min(n // max(ROWS_PER_PIECE, 2 * d), MOST_PIECES) // shape.k
    if pieces < 2 or shape.width < shape.order or shape.order > WIDTH:
        return shape
    return shape._replace(pieces=min(pieces, MOST_PER_CLASS), head_units=LEAST_UNITS)
