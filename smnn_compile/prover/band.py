"""The band's test: the least of some clearances is above the chosen vertex's own value.

For each vertex p and each rival q, some clearance must show that p's exact lead over q outlasts
half of the ball of moves. Then if two rows were answered by p and by q, each would lead the other
at their midpoint.
"""

from functools import cache

import numpy as np

from smnn_compile.prover.answer import NO_BAND, Answer
from smnn_compile.prover.differences import Differences, is_fold
from smnn_compile.prover.graph import Node, NotProvedError, require, unlike
from smnn_compile.prover.known import PASSES, STEP_PASSES
from smnn_compile.prover.narrowing import Narrowed, narrowed
from smnn_compile.prover.planes import Planes
from smnn_compile.prover.promise import Promise
from smnn_compile.prover.rivals import Rivals, Tests
from smnn_compile.prover.rows import Row
from smnn_compile.prover.sums import Term, least_of, rounded, signed, terms_of


class Band(Rivals):
    def __init__(self, test: Node, row: Row, answer: Answer, promise: Promise) -> None:
        super().__init__(test, answer, promise.unknown)
        self.row = row
        terms = terms_of(self.nearest, self.known, lambda x: x is row.square)
        self.values, self.own = self._own_value(terms)
        kind = Planes if self.values.op == "Affine" else Differences
        self.scores = kind(self.values, row, answer, promise.norm)
        self.square, self.rest = self._slack(terms)
        self._terms = cache(self._terms_of)
        self._narrowed = cache(lambda node: narrowed(node, self.scores, self.known))
        self._span = cache(lambda node: self.scores.span(node))  # type: ignore[union-attr]

    def weakest(self) -> tuple[float, np.ndarray]:
        """The multiple of the promise that every pair keeps, and the vertices of the worst pair."""
        factor, pair = self.least_factor(self.scores.identities)
        return self.scores.moves.multiple(factor), self.scores.points[pair]

    def _own_value(self, terms: list[Term]) -> tuple[Node, Term]:
        """The values of all vertices, and the term that picks the chosen one's."""
        picks = [term for term in terms if term.node and term.node.op == "GatherElements"]
        if len({term.node for term in picks}) != 1 or any(term.sign < 0 for term in picks):
            raise NotProvedError(NO_BAND)
        pick = picks[0].node
        assert pick is not None
        low, high, peak = np.sum([(term.low, term.high, term.peak) for term in picks], axis=0)
        return self.values_of(pick), Term(pick, picks[0].elements, 1, low, high, peak)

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

    def _first_test(self, clearances: Node) -> Tests:
        return self._clearances(clearances, None, None)

    def _second_test(self, values: Node, span: Node, columns: np.ndarray, q: Node | None) -> Tests:
        found = self._narrowed(span)
        if q is None:
            rising = self.scores.table[columns] * np.sign(self.scores.slopes)
            same = np.array_equal(self.known.exact(found.rivals), [np.hstack([rising, -rising])])
        else:
            same = found.rivals is q
        tests = self._clearances(values, columns, found)
        # The values could be in another order than the table from which the span takes its rivals.
        in_order = np.array_equal(tests.rivals.ravel(), columns % len(self.classes))
        require(same and in_order, span, "the span of the same rivals")
        return tests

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
        require(len(rivals) == 1 and rivals[0].sign > 0, node, "a rival's value less its span")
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
        require(peak < known.arithmetic.largest / 2, node, "sure to be finite")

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
