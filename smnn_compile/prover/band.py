"""The band's test: the least of some clearances is above the chosen vertex's own value.

For each vertex p and each rival q, some clearance must show that p's exact lead over q outlasts
half of the ball of moves. Then if two rows were answered by p and by q, each would lead the other
at their midpoint.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from smnn_compile.prover.answer import NO_BAND, Answer
from smnn_compile.prover.differences import Differences, is_fold
from smnn_compile.prover.graph import ROWS, Node, NotProvedError, moved, operands, unlike
from smnn_compile.prover.known import CASES_AT_ONCE, PASSES, STEP_PASSES, Ball
from smnn_compile.prover.narrowing import Narrowed, narrowed
from smnn_compile.prover.planes import Planes
from smnn_compile.prover.promise import Promise
from smnn_compile.prover.rows import Row
from smnn_compile.prover.sums import Term, least_of, rounded, signed, terms_of

_LAYOUTS = ("ReduceMin", "Reshape", "Take", "Concat")


class Tests(NamedTuple):
    """For each element of a tensor, the clearances that it is no greater than, on the last axis."""

    rivals: np.ndarray  # [1, ..., r] the column that each tests
    factors: np.ndarray  # [cases, ..., r] the multiple of the ball that it proves


def is_band(test: Node) -> bool:
    return test.op == "Greater" and test.inputs[0].op == "ReduceMin"


class Band:
    def __init__(self, test: Node, row: Row, answer: Answer, promise: Promise) -> None:
        self.row, self.known, self.classes = row, answer.known, answer.classes
        self.unknown = promise.unknown
        self.least, nearest = operands(test, "Greater", 2, "")
        terms = terms_of(nearest, self.known, lambda x: x is row.square)
        self.values, self.own = self._own_value(terms)
        kind = Planes if self.values.op == "Affine" else Differences
        self.scores = kind(self.values, row, answer, promise.norm)
        self.square, self.rest = self._slack(terms)
        self._terms = cache(self._terms_of)
        self._narrowed = cache(lambda node: narrowed(node, self.scores, self.known))
        self._span = cache(lambda node: self.scores.span(node))  # type: ignore[union-attr]
        self._cases, self._balls = np.zeros(0, int), dict[Node, Ball]()

    def weakest(self) -> tuple[float, np.ndarray]:
        """The multiple of the promise that every pair keeps, and the vertices of the worst pair."""
        classes, n = self.classes, len(self.classes)
        # A block is padded with repeats of a vertex, and a test of one is a test of all.
        keys = np.column_stack([self.scores.identities, classes])
        vertex = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
        least, pair = np.inf, [0, 0]
        for start in range(0, n, CASES_AT_ONCE):
            self._cases = cases = np.arange(start, min(start + CASES_AT_ONCE, n))
            self._balls = {}
            rivals, factors = self._tests(self.least, {})
            tested, first = np.unique(vertex[rivals.ravel()], return_index=True)
            if len(tested) <= vertex.max():
                raise NotProvedError(NO_BAND)
            rivals, factors = rivals.ravel()[first], factors.reshape(len(cases), -1)[:, first]
            p, q = classes[cases, None], classes[rivals]
            factors[(p == q) | (p == self.unknown) | (q == self.unknown)] = np.inf
            i, j = np.unravel_index(factors.argmin(), factors.shape)
            if not factors[i, j] >= least:
                least, pair = np.nan_to_num(factors[i, j], nan=-np.inf), [cases[i], rivals[j]]
        return self.scores.moves.multiple(float(least)), self.scores.points[pair]

    def _own_value(self, terms: list[Term]) -> tuple[Node, Term]:
        """The values of all vertices, and the term that picks the chosen one's."""
        picks = [term for term in terms if term.node and term.node.op == "GatherElements"]
        if len({term.node for term in picks}) != 1 or any(term.sign < 0 for term in picks):
            raise NotProvedError(NO_BAND)
        pick = picks[0].node
        assert pick is not None
        values, index = pick.inputs
        if (
            not self.known.is_case(index)
            or pick.axis != 1
            or values.shape != (ROWS, self.known.count)
        ):
            raise unlike(pick, "the chosen vertex's own value")
        low, high, peak = np.sum([(term.low, term.high, term.peak) for term in picks], axis=0)
        return values, Term(pick, picks[0].elements, 1, low, high, peak)

    def _slack(self, terms: list[Term]) -> tuple[float, list[Term]]:
        """What is added to the own value: a multiple of the exact ‖z‖², and known terms."""
        row, arithmetic = self.row, self.known.arithmetic
        square, rest = 0.0, []
        for term in terms:
            if term.node is None or self.known.covers(term.node):
                rest.append(term)
            elif term.node is row.square and term.sign > 0:
                square += term.low * (1 - arithmetic.gamma(row.d + 6))
                lost = 2 * row.flushed * row.d**0.5 * row.reach + 3 * row.d * arithmetic.eta
                rest.append(Term(None, term.elements, high=term.high * lost))
            elif term.node is not self.own.node and not (term.node.op == "Relu" and term.sign > 0):
                raise unlike(term.node, "a slack that the prover can bound")
        return square, rest

    def _tests(self, node: Node, found: dict[Node, Tests]) -> Tests:
        if node not in found:
            found[node] = self._rule(node, lambda x: self._tests(x, found))
        return found[node]

    def _charge(self, tests: int) -> None:
        """For all the cases, before the first of them takes any memory."""
        if self._cases[0] == 0:
            work = tests * PASSES / 4 + STEP_PASSES / CASES_AT_ONCE
            self.known.arithmetic.spend(work * self.known.count)
            self.known.arithmetic.hold(tests * CASES_AT_ONCE)

    def _rule(self, node: Node, tests_of: Callable[[Node], Tests]) -> Tests:
        if node.shape[:1] != (ROWS,):
            raise unlike(node, "a value for each row")
        if node.op == "ReduceMin" and node.axis > 0:
            tests = tests_of(node.inputs[0])
            self._charge(tests.rivals.size)
            parts = (np.moveaxis(part, node.axis, -2) for part in tests)
            return Tests(*(part.reshape(len(part), *node.shape[1:], -1) for part in parts))
        if node.op in _LAYOUTS[1:]:
            fields = list(zip(*map(tests_of, node.inputs), strict=True))
            each = fields[0][0].shape[-1]
            self._charge(node.size * each)
            return Tests(*(moved(node, list(field), (each,)) for field in fields))
        if (
            node.op == "Add"
            and node.inputs[0].op in _LAYOUTS
            and node.inputs[0].shape == node.shape
        ):
            # Adding 0 or less keeps a value at most what it was, as rounding keeps order.
            inner, offsets = operands(node, "Add", 2, "")
            if not self.known.covers(offsets):
                raise unlike(offsets, "an offset for each class")
            rivals, factors = tests_of(inner)
            self._charge(rivals.size)
            middle, radius = self.known.at(offsets, self._cases, self._balls)
            return Tests(rivals, np.where((middle + radius > 0)[..., None], -np.inf, factors))
        if len(node.shape) != 2:
            raise unlike(node, "a row of clearances")
        self._charge(node.size)
        if node.op in ("Max", "ScatterElements"):
            return self._retested(node, tests_of(node.inputs[0]))
        return self._clearances(node, None, None)

    def _retested(self, node: Node, first: Tests) -> Tests:
        """Some elements become the greater of two tests of one rival, so both must be sound."""
        plain, chosen = node.inputs[0], None
        if node.op == "ScatterElements" and node.axis == 1:
            _, chosen, node = operands(node, "ScatterElements", 3, "")
        kept, second = operands(node, "Max", 2, "the greater of two tests")
        picked, span = operands(second, "Sub", 2, "a second test")
        found = self._narrowed(span)
        if chosen is None:
            (values,), columns = operands(picked, "Take", 1, "some values"), picked.value
            rising = self.scores.table[columns] * np.sign(self.scores.slopes)
            stored = self.known.exact(found.rivals)
            agrees = np.array_equal(stored, np.hstack([rising, -rising])[None])
        else:
            values, q = operands(picked, "GatherElements", 2, "the retested values")
            table, positions = operands(q, "Gather", 2, "the retested columns")
            columns = self.known.exact(table).astype(int)
            agrees = q is found.rivals and positions is chosen and kept.op == "GatherElements"
            agrees &= kept.inputs == (plain, chosen) and kept.axis == 1
        aligned = {kept.shape, second.shape, picked.shape, span.shape} == {node.shape}
        if not (agrees and aligned and picked.axis == 1 and values.shape == self.values.shape):
            raise unlike(node, "two tests of the same rivals")
        rivals, factors = self._clearances(values, columns, found)
        if not np.array_equal(rivals, first.rivals):
            raise unlike(node, "two tests of the same rivals")
        return Tests(rivals, np.minimum(first.factors, factors))

    def _terms_of(self, node: Node) -> list[Term]:
        return terms_of(node, self.known, lambda x: x is self.values or is_fold(x))

    def _clearances(self, node: Node, columns: np.ndarray | None, span: Narrowed | None) -> Tests:
        """Of a rival's value less some terms. A narrowed span is taken from these columns of it."""
        scores, known, cases = self.scores, self.known, self._cases
        known.arithmetic.spend(10 * STEP_PASSES + PASSES * known.count)
        terms, peak = self._terms(node), 0.0
        if span is not None:
            terms = rounded([t._replace(elements=t.elements[columns]) for t in terms], 1, known)
        rivals = [term for term in terms if term.node is self.values]
        if len(rivals) != 1 or rivals[0].sign < 0:
            raise unlike(node, "a rival's value less its span")
        rival, rest, factor = rivals[0], list(self.rest), None
        for term in signed([term for term in terms if term is not rivals[0]], -1):
            if term.node and isinstance(scores, Differences) and is_fold(term.node):
                if term.sign < 0 or not np.array_equal(term.elements, rival.elements):
                    raise unlike(term.node, "the span of the same rival")
                factor, lost, most = self._span(term.node)
                factor, peak = factor * term.low, peak + term.peak * most
                rest.append(Term(None, term.elements, high=term.high * lost))
            elif term.node is None or known.covers(term.node):
                rest.append(term)
            else:
                raise unlike(term.node, "a span that the prover can bound")
        if span is not None:
            rest.append(Term(None, rival.elements, high=2 * span.lost))
        least, known_peak = least_of(rest, known, cases, self._balls)
        peak += known_peak + (rival.peak + self.own.peak) * scores.most
        if not peak < known.arithmetic.largest / 2:
            raise unlike(node, "sure to be finite")

        leads, share = scores.leads(rival, self.own, self.square, least, cases)
        if span is not None:
            share *= 1 - known.arithmetic.u
            factor = span.factor if share * span.rooms >= 1 else -np.inf
        if factor is None and isinstance(scores, Planes):
            factors = leads / scores.half_spans(cases, rival.elements)
        else:
            factors = np.where(leads >= 0, share * (factor or 0.0), -np.inf)
        shape = len(cases), len(rival.elements)
        return Tests(rival.elements[None, :, None], np.broadcast_to(factors, shape)[..., None])
