"""Every constant of the integer tests, in lattice steps. docs/integers.md has the proofs."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from smnn_compile.bounds.margins import Tie
from smnn_compile.errors import InputError
from smnn_compile.geometry import norms
from smnn_compile.geometry.columns import VALUE
from smnn_compile.geometry.moves import enclosing_ball
from smnn_compile.geometry.neighbours import RivalSearch
from smnn_compile.targets.c.integer.lattice import HAIR, MIDDLE, Lattice

# Squares are below 2³⁰. With spans and slack below these, no sum in the code reaches 2³².
MOST_SPAN, MOST_SLACK = 2**30, 2**28
# The share of the space between rival vertices that the lattice may take from the answers.
MOST_COST = 0.03
WAY_OUT = (
    "Leave out --integer. Or build again: with --scale standard or --tolerance if the columns "
    "differ much in size, or without any rows that lie far from the rest."
)


class Shifts(NamedTuple):
    fraction: int  # the bits of a width after the point
    dropped: int  # the bits that a term loses before it is squared, in norm 2


@dataclass(frozen=True, eq=False)
class Bounds:
    lattice: Lattice
    vertices: np.ndarray  # [n, d] features
    labels: np.ndarray
    tie: Tie  # what rounding can do to the ONNX file's guess
    retested: int  # how many rivals may need the narrowed band
    lead: float  # what a label's lead must clear beyond its span, in working coordinates

    def fitted(self) -> "Bounds":
        """The same, on a lattice so coarse that nothing overflows."""
        bounds = self
        while bounds.shifts is None and bounds.lattice.scale > 1:
            coarser = replace(bounds.lattice, scale=bounds.lattice.scale / 2)
            bounds = replace(bounds, lattice=coarser)
        cost = bounds.cost() if bounds.shifts and bounds.lattice.limit else 1.0
        if cost > MOST_COST:
            raise InputError(
                "16 bits cannot resolve this model: their steps would withhold about "
                f"{cost:.0%} of the answers. {WAY_OUT}"
            )
        bounds.require_no_overflow()
        return bounds

    @cached_property
    def points(self) -> np.ndarray:
        return np.rint(self.lattice.place(self.vertices)).astype(np.int64)

    @cached_property
    def band(self) -> np.ndarray:
        """[d]: the band's widths. It holds the file's band, and a move with its ends' cells."""
        lattice, space = self.lattice, self.lattice.space
        # The file's band already has this part of each cell.
        covered = np.minimum(lattice.floats, space.input_error * lattice.scale)
        return enclosing_ball(
            space.widths * lattice.scale, 2 * (lattice.cell - covered), space.norm
        )

    @cached_property
    def cells(self) -> np.ndarray:
        """[d]: the same with no move."""
        cell = self.lattice.cell
        return enclosing_ball(np.zeros(len(cell)), 2 * cell, self.lattice.space.norm)

    @cached_property
    def ruler_radius(self) -> float:
        """The radius whose moves measure margins. With none promised, one that fits the band."""
        space = self.lattice.space
        axes = space.unit_moves * self.lattice.scale
        if space.radius or not axes.any():
            return space.radius
        return 2.0 ** math.floor(-math.log2((axes / self.band).max()))

    @cached_property
    def ruler(self) -> np.ndarray:
        space = self.lattice.space
        return self.ruler_radius * space.moves.units * space.weights * self.lattice.scale

    @cached_property
    def shifts(self) -> Shifts | None:
        """The most bits with which every span fits, by exact bounds on every pair of vertices."""
        if not self.band_slack < MOST_SLACK:
            return None
        norm = self.lattice.space.norm
        sizes = np.ptp(self.points, axis=0).tolist()
        widest = np.maximum.reduce([self.band, self.cells, self.ruler])
        for fraction in range(15, -1, -1):
            widths = fixed_point(widest, fraction)
            terms = [size * width for size, width in zip(sizes, widths, strict=True)]
            # Norm inf adds the terms before it shifts. Narrowing adds them in every norm.
            total = max(terms) if norm != math.inf and not self.retested else sum(terms)
            if max(widths) >= 2**16 or total >= MOST_SPAN:
                continue
            for dropped in range(fraction, 31) if norm == 2 else [0]:
                squares = sum(((term + (1 << dropped) - 1) >> dropped) ** 2 for term in terms)
                root = (math.isqrt(squares) + 1) << max(dropped - fraction, 0)
                if norm != 2 or (squares < 2**32 and root < MOST_SPAN):
                    return Shifts(fraction, dropped)
        return None

    def widths(self, axes: np.ndarray) -> np.ndarray:
        """As the code stores them."""
        assert self.shifts is not None
        return np.array(fixed_point(axes, self.shifts.fraction))

    @cached_property
    def little_room(self) -> np.ndarray:
        """[d]: an end narrows the band within this distance. It is at most half the band."""
        if not self.retested:
            return np.zeros(len(self.band), np.int64)
        little = norms.inscribed_box(self.band / 2, self.lattice.space.norm)
        return np.floor(little).astype(np.int64)

    @property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """The box, rounded outwards. An end that is cut short is still too far to narrow."""
        low, high = np.clip(self.lattice.place(np.stack(self.lattice.space.ends)), -(2**20), 2**20)
        return np.floor(low - HAIR).astype(np.int64), np.ceil(high + HAIR).astype(np.int64)

    @property
    def tie_shift(self) -> int:
        """The file's ties grow with ‖u − p‖² + ‖u‖², by no more than this many halvings of it."""
        return min(math.floor(-math.log2(max(self.tie.of_nearest, self.tie.of_size))), 31)

    @cached_property
    def slack(self) -> int:
        """What every lead must clear beyond its span: the part that is the same for all rows."""
        lattice, d = self.lattice, self.lattice.space.d
        shift = float(norms.length(lattice.cell, 2)) + math.sqrt(d) * (0.5 + HAIR)
        tie = self.tie.fixed * lattice.scale**2 + self.tie.of_move * shift**2
        # The vertices' rounding changes a span, a narrowed span, and the two squares.
        spans = max(map(self.dual, (self.band, self.cells))) + 2 * int(self.little_room.sum())
        return math.ceil((tie + spans + d / 4) * (1 + 4 * HAIR) + 4 * HAIR * MIDDLE * d**0.5) + 1

    @property
    def band_slack(self) -> int:
        return self.slack + math.ceil(self.lead * self.lattice.scale**2)

    @property
    def ruler_slack(self) -> int:
        """What the vertices' rounding can take from a span of the ruler."""
        return math.ceil(self.dual(self.ruler)) + 1

    def dual(self, vector: np.ndarray) -> float:
        return float(norms.length(vector, norms.DUAL[self.lattice.space.norm]))

    @cached_property
    def _pairs(self) -> np.ndarray:
        """From some vertices to their nearest rivals."""
        some = np.arange(len(self.labels))[:: len(self.labels) // 500 + 1]
        if not np.ptp(self.labels):
            return np.zeros((0, self.lattice.space.d))
        V = self.lattice.place(self.vertices)
        return np.asarray(V[RivalSearch(V, self.labels).of(some).which] - V[some])

    @cached_property
    def cutoff(self) -> tuple[int, int]:
        """(e, c): no rival beyond the square D + (D >> e) + c + 2·ties can fail, if p is at D."""
        assert self.shifts is not None
        space, (fraction, dropped) = self.lattice.space, self.shifts
        widest = norms.longest(self.widths(self.band) / 2**fraction, space.norm) + space.d**0.5
        # How far the code rounds a span up.
        rounded = (space.d**0.5 + 1) * 2 ** max(dropped - fraction, 0)
        # Any e is sound. This one is tightest halfway between rivals.
        typical = np.median(norms.length(self._pairs, 2)) / 2 if len(self._pairs) else 0
        e = min(round(math.log2(max(typical / widest, 1))), 15)
        beyond = (widest**2 * (1 + 2**e) + 2 * (self.band_slack + rounded)) * (1 + HAIR)
        return e, min(math.ceil(beyond) + 1, 2**30)

    def cost(self) -> float:
        """The share of the answers that the lattice takes, on the lines between rival vertices."""
        space, v = self.lattice.space, np.abs(self._pairs)
        squares, dual = np.maximum((v * v).sum(axis=1), HAIR), norms.DUAL[space.norm]
        ties = (squares / 4 + self.lattice.limit / 16) / 2**self.tie_shift
        lost = v.sum(axis=1) + self.slack + ties
        before = 1 - norms.length(v * space.widths * self.lattice.scale, dual) / squares
        after = 1 - (norms.length(v * self.band, dual) + lost) / squares
        answered = np.maximum(before, 0).sum()
        # Where the band already covers most of the way, what little is left is no measure.
        return float((answered - np.maximum(after, 0).sum()) / max(answered, len(v) / 2, HAIR))

    def require_no_overflow(self) -> None:
        """What the C relies on, in Python's exact integers."""
        squares = ((self.points - MIDDLE) ** 2).sum(axis=1)
        farthest = math.isqrt(int(squares.max())) + math.isqrt(self.lattice.limit) + 2
        sums = (
            f.base + f.gain * (max(f.most - f.least, 0) if f.category == VALUE else 1)
            for f in self.lattice.features
        )
        bases = min(f.base for f in self.lattice.features)
        if farthest >= MIDDLE or max(sums) >= 2**32 or bases < 0 or self.tie_shift < 4:
            raise InputError(f"32 bits cannot hold this model's sums. {WAY_OUT}")


def fixed_point(widths: np.ndarray, fraction: int) -> list[int]:
    """Rounded up."""
    return [math.ceil(width * 2**fraction * (1 + 2.0**-40)) for width in widths.tolist()]
