"""A curved net's test: a vertex beats each rival on the whole box between the ramps' two ends.

Two rows within the promise have a point in both boxes, where p and q cannot each beat the other.
"""

from functools import cache

import numpy as np

from smnn_compile.prover.answer import Answer
from smnn_compile.prover.graph import ROWS, Node, operands, require, unlike
from smnn_compile.prover.known import PASSES, own_error
from smnn_compile.prover.narrowing import dot
from smnn_compile.prover.planes import distances
from smnn_compile.prover.ramps import LIMIT, MOST_WEIGHT, Ramps, affine_forms, errors_of, source_of
from smnn_compile.prover.rivals import Rivals, Tests, is_band
from smnn_compile.prover.rows import Row


def curved_proof(row: Row, answer: Answer, unknown: int) -> tuple[float, np.ndarray] | None:
    """The multiple that is proved, and two rows far apart in score. None if there are no ramps."""
    if answer.shortfalls is not None:
        return _every_pair(answer.shortfalls, row, answer)
    for test in answer.conditions:
        pick = source_of(test.inputs[1]) if is_band(test) else test
        if pick.op == "GatherElements" and source_of(pick.inputs[0]).op == "Clip":
            return _BestVertex(test, row, answer, unknown).weakest()
    return None


def _every_pair(shortfalls: Node, row: Row, answer: Answer) -> tuple[float, np.ndarray]:
    """Each vertex has a shortfall for each of its rivals in turn."""
    known, classes = answer.known, answer.classes
    known.arithmetic.hold(3 * len(classes) ** 2)
    p, q = np.nonzero(classes[:, None] != classes)
    is_pairs = np.array_equal(answer.owners, p) and shortfalls.shape == (ROWS, len(p))
    require(is_pairs, shortfalls, "one for each pair of rivals")
    ramps = Ramps(source_of(shortfalls), row, known)
    (form,) = affine_forms([shortfalls], ramps.node, known)
    lower, upper, offsets = np.split(form.middle, [ramps.count, 2 * ramps.count])
    opposite = np.lexsort((p, q))
    # −½ ≤ lower ≤ upper′ ≤ ½ is a triangle, and a·lower + b·upper′ is least at one of its corners.
    a, b = lower, upper[:, opposite]
    least = LIMIT * np.minimum(-np.abs(a + b), b - a).sum(axis=0) * own_error(ramps.count)
    errors = errors_of(form) + answer.most
    errors += (own_error(0) - 1) * (np.abs(offsets[0]) + np.abs(least))
    sure = offsets[0] + least - errors
    # Then the two shortfalls add up to more than 0, so one of the two vertices does not answer.
    holds = (sure + sure[opposite] > 0).all()
    return ramps.multiple() if holds else 0.0, ramps.corners(lower[:, 0] + upper[:, 0])


class _BestVertex(Rivals):
    """Vertex q's value is centre·A[q] + b[q]. A factor is 1 where a clearance is sound."""

    masked = (*Rivals.masked, "Sub")  # blocks of one vertex need no minimum

    def __init__(self, test: Node, row: Row, answer: Answer, unknown: int) -> None:
        super().__init__(test, answer, unknown)
        known = self.known
        pick, slack = operands(self.nearest, "Add", 2, "the chosen vertex's value and its slack")
        self.values = self.values_of(pick)
        self.centre, matrix, bias = operands(self.values, "Affine", 3, "the values at the centre")
        self.ramps = Ramps(source_of(self.centre), row, known)
        self.A, self.b = known.exact(matrix).T, known.exact(bias, self.values.shape)
        self.slack = known.table(slack).reshape(len(self.classes))
        if self.A.ndim != 2 or not max(np.abs(x).max() for x in (self.A, self.b)) < MOST_WEIGHT:
            raise unlike(self.values, "a product with planes of a fair size")
        self._heights = np.zeros((self.ramps.count, self.A.shape[1]))  # for the weakest pair
        self._covers_rounding = cache(self._slack_covers)

    def weakest(self) -> tuple[float, np.ndarray]:
        factor, (p, q) = self.least_factor(np.column_stack([self.A, self.b]))
        corners = self.ramps.corners(self._heights @ (self.A[p] - self.A[q]))
        return self.ramps.multiple() if factor >= 1 else 0.0, corners

    def _slack_covers(self, half: Node) -> bool:
        """Whether the slack covers both values' errors, and those of a span with these half-widths.

        Each vertex's slack is in only one of a pair's two tests, so it must cover its error twice.
        """
        ramps, arithmetic = self.ramps, self.known.arithmetic
        of_centre, of_half = affine_forms([self.centre, half], ramps.node, self.known)
        heights, zeros = of_centre.middle[: ramps.count], np.zeros((1, *self.centre.shape[1:]))
        is_centre = np.array_equal(of_centre.middle, np.vstack([heights, heights, zeros]))
        is_half = np.array_equal(of_half.middle, np.vstack([-heights, heights, zeros]))
        require(is_centre and is_half and heights.min() >= 0, half, "the half-widths of the box")
        self._heights = heights

        blur = errors_of(of_centre) + errors_of(of_half)
        weights, most, d = np.abs(self.A), heights.sum(axis=0) + blur, self.A.shape[1]
        sizes = weights @ most + np.abs(self.b)
        # A NaN in one test could hide another test from the minimum.
        largest = max(sizes.max(), self.slack.max(), most.max())
        require(largest < MOST_WEIGHT, half, "sure to be finite")
        # The value's own sum, and then a span's sum and the test's last steps.
        errors = (arithmetic.gamma(d + 1) + arithmetic.gamma(d + 6)) * sizes + weights @ blur
        errors += 8 * arithmetic.eta * (d + 1 + most.sum() + weights.sum(axis=1))
        needed = 2 * errors * own_error(d) + 2 * arithmetic.u * np.abs(self.slack)
        return bool((self.slack >= needed).all())

    def _first_test(self, clearances: Node) -> Tests:
        """value − distance[p, q]·‖half‖₂, which Cauchy–Schwarz makes sound."""
        known, cases, d = self.known, self._cases, self.A.shape[1]
        values, span = operands(clearances, "Sub", 2, "a rival's value less its span")
        table, length = sorted(operands(span, "Mul", 2, "a span"), key=lambda x: x.op == "Sqrt")
        (square,) = operands(length, "Sqrt", 1, "the length of the half-widths")
        products, ones, floor = operands(square, "Affine", 3, "the sum of their squares")
        half, again = operands(products, "Mul", 2, "their squares")
        is_length = half is again and square.size == 1 and (known.exact(ones) == 1).all()
        is_length &= 3 * (d + 1) * known.arithmetic.eta <= known.exact(floor).item() <= 1
        if values is not self.values or not is_length or table.shape != values.shape:
            raise unlike(clearances, "a rival's value less its span")
        require(known.covers(table), table, "the chosen vertex's distances")
        stored = known.at(table, cases, self._balls)
        # The length is above 0, so a span that overflows is infinite, and never NaN.
        known.arithmetic.spend(stored.middle.size * (PASSES + d / 30))
        least = (stored.middle - stored.radius) * (1 - known.arithmetic.gamma(d + 8))
        sound = (least >= distances(self.A[cases], self.A)) & self._covers_rounding(half)
        return Tests(np.arange(len(self.A))[None, :, None], 1.0 * sound[..., None])

    def _second_test(self, values: Node, span: Node, columns: np.ndarray, q: Node | None) -> Tests:
        """value − |A[p] − A[q]|·half"""
        slopes, half = dot(span)
        (difference,) = operands(slopes, "Abs", 1, "the sizes of the slopes")
        own, others = operands(difference, "Sub", 2, "the difference between two planes")
        (of_p,) = operands(own, "Reshape", 1, "the chosen plane")
        planes, rivals = operands(others, "Gather", 2, "some rivals' planes")
        tables = self.known.table(of_p), self.known.exact(planes)
        aligned = own.shape == (ROWS, 1, self.A.shape[1]) and others.axis == 0 and rivals is q
        same = values is self.values and all(np.array_equal(x, self.A) for x in tables)
        require(aligned and same, span, "the exact span of the same rivals")
        sound = np.full((len(self._cases), len(columns), 1), 1.0 * self._covers_rounding(half))
        return Tests(np.arange(len(self.A))[columns][None, :, None], sound)
