"""The curved net in whole numbers. docs/integers.md has the proofs."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from smnn_compile.bounds.curves import centred_biases, knot_error, score_error
from smnn_compile.geometry import norms
from smnn_compile.geometry.curves import Curves
from smnn_compile.geometry.space import Space
from smnn_compile.ir import ops
from smnn_compile.targets.c.integer.inputs import steps_of
from smnn_compile.targets.c.integer.segments import Coding, Segments
from smnn_compile.targets.c.polylines import Polyline, box_ends, half_move, polylines
from smnn_compile.targets.c.steps import Steps

# A curve's value is stored with this added. It is also the enclosure's radius.
MIDDLE = 2**15
MOST_WEIGHT, MOST_SCORE = 2**15 - 1, 15 * 2**26
MOST_TERM = MOST_WEIGHT * 2**14  # a weight times a curve's value
# A table's whole part is less than this far from its line.
TABLE_ERROR = 4
SAMPLES = 1000


@dataclass(frozen=True, eq=False)
class Planes:
    op: ops.WinsBox
    whole: np.ndarray  # [c] the numeric columns that hold whole numbers
    bits: int  # of a code

    @property
    def space(self) -> Space:
        return self.op.scores.box.space

    @property
    def curves(self) -> Curves:
        return self.op.scores.box.curves

    @cached_property
    def extent(self) -> np.ndarray:
        """[2, d]: each feature's least and greatest value in the domain."""
        space = self.space
        return space.confine(space.centre + np.outer([-1, 1], space.reach / space.weights))

    @cached_property
    def steps(self) -> Steps:
        sizes = np.abs(self.extent - self.space.centre).max(axis=0)
        steps = np.where(sizes > 0, sizes, 1) / (2 ** (self.bits - 1) - 3)
        return steps_of(self.space, steps, self.whole, self.bits)

    @cached_property
    def codings(self) -> list[Coding]:
        return [Coding.of(self.space, self.steps, j) for j in range(self.space.d)]

    @cached_property
    def cells(self) -> np.ndarray:
        """[d]: how far a reading, or the file's rounding of it, is from what its code says."""
        floats = self.space.half_steps * ~self.space.indicators
        return np.asarray(floats + [coding.error for coding in self.codings])

    @cached_property
    def _terms(self) -> np.ndarray:
        """[d]: the most that each feature adds to a score, less what all have in common."""
        return np.asarray(np.ptp(self.op.scores.planes, axis=0) / 2 * (self.curves.top / 2))

    @cached_property
    def scale(self) -> float:
        """What the scores are multiplied by."""
        size = self._terms.sum() + np.ptp(centred_biases(self.op.scores)) / 2
        return float(1 / (max(size / MOST_SCORE, self._terms.max() / MOST_TERM) or 1))

    @cached_property
    def gains(self) -> np.ndarray:
        """[d]: the same for each curve. A term's bits are shared between weight and value."""
        terms = self.scale * self._terms
        # A value's error counts only as far as two planes differ, so the weight gets more bits.
        values = np.maximum(np.sqrt(terms) / 2, terms / MOST_WEIGHT)
        return np.asarray(np.maximum(values, 1) / (self.curves.top / 2))

    @cached_property
    def _unrounded(self) -> np.ndarray:
        """[n, 1 + d]: each bias and plane, less what all have in common."""
        rows = np.column_stack([centred_biases(self.op.scores), self.op.scores.planes / self.gains])
        return np.asarray(self.scale * (rows - (rows.min(axis=0) + rows.max(axis=0)) / 2))

    @cached_property
    def biases(self) -> np.ndarray:
        return np.rint(self._unrounded[:, 0]).astype(np.int64)

    @cached_property
    def weights(self) -> np.ndarray:
        return np.rint(self._unrounded[:, 1:]).astype(np.int64)

    @property
    def sizes(self) -> np.ndarray:
        """[d]: the greatest size of each curve's value."""
        return np.asarray(self.gains * self.curves.top / 2)

    @property
    def slopes(self) -> np.ndarray:
        """[d]: each curve's steepest."""
        return np.asarray(self.gains * self.curves.steepest)

    @cached_property
    def slack(self) -> int:
        """What a lead can lose to the planes' rounding, and to that of the ONNX file's guess."""
        scores = self.op.scores
        errors = np.ptp(np.rint(self._unrounded) - self._unrounded, axis=0)
        tie = self.scale * 2 * score_error(scores, scores.few).max()
        return math.ceil(errors @ np.append(1, self.sizes) + tie) + 1

    @property
    def lead(self) -> int:
        return math.ceil(self.scale * self.op.lead)

    @property
    def fits(self) -> bool:
        """Whether every lead, less the slack, fits 32 bits. Every span then does too."""
        most = np.abs(self.weights).max(axis=0) @ (self.sizes + TABLE_ERROR)
        return bool(2 * (most + np.abs(self.biases).max()) + self.slack + self.lead < 2**31)

    @cached_property
    def blur(self) -> np.ndarray:
        """[d]: the ONNX file's ramps are the exact ones at inputs up to this far from a reading."""
        return np.maximum.reduceat(knot_error(self.space, self.curves), self.curves.first)

    @cached_property
    def ends(self) -> list[Polyline]:
        """The box's lower ends, and then its upper ones. It holds the file's own values too."""
        t = half_move(self.op.scores.box)
        return box_ends(self.curves, replace(t, fixed=np.maximum(t.fixed, self.blur)))

    @cached_property
    def box(self) -> list[Segments]:
        ends, d = self.ends, self.space.d
        return self._tables(ends[:d], -1, lean=-1) + self._tables(ends[d:], 1, lean=1)

    @property
    def plain(self) -> list[Segments]:
        return self._tables(polylines(self.curves), -1, lean=0)

    @property
    def plain_errors(self) -> np.ndarray:
        errors = np.minimum(self.slopes * (self.cells + self.blur), 2 * self.sizes)
        return np.ceil(errors).astype(np.int64) + TABLE_ERROR

    def _tables(self, lines: list[Polyline], side: int, lean: int) -> list[Segments]:
        return [
            coding.table(line._replace(values=MIDDLE + gain * line.values), side, lean)
            for coding, line, gain in zip(self.codings, lines, self.gains, strict=True)
        ]

    @cached_property
    def distances(self) -> list[Segments]:
        """From the centre, along each axis. Those of bad codes are outside the enclosure."""
        space, vee = self.space, np.array([-1.0, 0, 1])
        reaches = space.reach / space.weights
        return [
            coding.table(Polyline(centre + reach * vee, MIDDLE * np.abs(vee)), 1, bad=MIDDLE)
            for coding, centre, reach in zip(self.codings, space.centre, reaches, strict=True)
        ]

    @property
    def limit(self) -> int:
        """Up to this square, a row's whole cell is in the enclosure, as the file rounds it."""
        space = self.space
        # The second cell is for float64's error in the knots of `distances`.
        cell = 2 * float(norms.length(self.cells * space.weights, 2)) / space.reach
        return math.floor((MIDDLE * max(1 - space.errors.enclosure - cell, 0)) ** 2)

    def ruler(self, length: float) -> tuple[list[Segments], float]:
        """How far a move of this length can take each value, times a factor, and that factor.

        The factor is a multiple of 1/256, and keeps every span below 2³¹.
        """
        units = self.space.moves.parts
        low, high = self.extent
        knots = np.array([low, np.clip(0, low, high), high])
        sizes = np.abs(knots) + 2 * self.cells
        rates = self.slopes * length * (units.fixed + units.share * sizes)
        most = rates.max(axis=0)
        size = max(most.max() / MIDDLE, np.ptp(self.weights, axis=0) @ most / 2**31, 2.0**-23)
        factor = math.floor(256 / size) / 256
        lines = map(Polyline, knots.T, factor * rates.T)
        return [c.table(line, 1) for c, line in zip(self.codings, lines, strict=True)], factor

    def labels_of(self, codes: np.ndarray) -> np.ndarray:
        """What the C must give, found in 64 bits and with no rival skipped."""
        codes, k = codes.astype(np.int64), self.op.scores.k
        cells = codes[:, self.space.source].T

        def look_up(tables: list[Segments]) -> np.ndarray:
            return np.column_stack([table(x) for table, x in zip(tables, cells, strict=True)])

        inside = ((look_up(self.distances) + 1) ** 2).sum(axis=1) <= self.limit
        inside &= self.steps.within_limits(codes)
        low, high = look_up(self.box[: len(cells)]), look_up(self.box[len(cells) :]) + 1
        half = (high - low + 1) // 2
        centre = low + half - MIDDLE
        labels = self._winners(self.weights, self.biases, centre, half, self.slack + self.lead)
        return np.where(inside, labels, k)

    def _winners(
        self, W: np.ndarray, biases: np.ndarray, centre: np.ndarray, half: np.ndarray, lead: float
    ) -> np.ndarray:
        labels, W = self.op.scores.labels, W.astype(float)
        found = np.full(len(centre), self.op.scores.k)
        for i, scores in enumerate(centre @ W.T + biases):
            best = scores.argmax()
            own = labels == labels[best]
            for p in np.flatnonzero(own) if self.op.retested is None else [best]:
                if (own | (scores[p] - scores - lead > np.abs(W[p] - W) @ half[i])).all():
                    found[i] = labels[p]
                    break
        return found

    @cached_property
    def cost(self) -> float:
        """The share of the answers that whole numbers take, on rows spread along the curves."""
        space, scores, curves = self.space, self.op.scores, self.curves
        rng = np.random.default_rng(0)
        # Each row leans towards the corner at which some vertex does best, as real rows do.
        pulls = self.weights / np.maximum(np.abs(self.weights).max(axis=0), 1)
        shares = rng.random((SAMPLES, space.d)) + pulls[rng.integers(len(pulls), size=SAMPLES)] / 2
        shares = np.abs(1 - np.abs(1 - shares))  # reflected into [0, 1]
        rows = space.decode(space.confine(curves.inverse(shares * curves.top)))
        rows = np.where(self.steps.whole, np.rint(rows), rows)
        X = space.encode(rows)
        inside = (norms.length(space.place(X), 2) < space.reach) & space.in_box(X)
        rows, X = rows[inside], X[inside]
        ends = [line(x) for line, x in zip(self.ends, [*X.T, *X.T], strict=True)]
        low, high = np.hsplit(np.column_stack(ends), 2)
        centre, half = (low + high) / 2, (high - low) / 2
        exact = self._winners(scores.planes, centred_biases(scores), centre, half, self.op.lead)
        lost = exact != self.labels_of(self.steps.codes(rows, space.dtype))
        return float(lost.sum() / max((exact < scores.k).sum(), SAMPLES / 2))
