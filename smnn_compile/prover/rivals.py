"""A test that the least of some clearances is above a value, as one test of each rival.

This follows the clearances through minima, layouts, masks and second tests. What one clearance
proves depends on the kind of score.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from smnn_compile.prover.answer import NO_BAND, Answer
from smnn_compile.prover.graph import ROWS, Node, NotProvedError, moved, operands, require, unlike
from smnn_compile.prover.known import CASES_AT_ONCE, PASSES, STEP_PASSES, Ball

_LAYOUTS = ("ReduceMin", "Reshape", "Take", "Concat")


class Tests(NamedTuple):
    """For each element of a tensor, the clearances that it is no greater than, on the last axis."""

    rivals: np.ndarray  # [1, ..., r] the column that each tests
    factors: np.ndarray  # [cases, ..., r] the multiple of the ball that it proves


def is_band(test: Node) -> bool:
    return test.op == "Greater" and test.inputs[0].op == "ReduceMin"


class Rivals(ABC):
    masked: tuple[str, ...] = _LAYOUTS  # the ops to which an offset for each class may be added

    def __init__(self, test: Node, answer: Answer, unknown: int) -> None:
        self.known, self.classes, self.unknown = answer.known, answer.classes, unknown
        self.least, self.nearest = operands(test, "Greater", 2, "")
        self._cases, self._balls = np.zeros(0, int), dict[Node, Ball]()

    @abstractmethod
    def _first_test(self, clearances: Node) -> Tests: ...

    @abstractmethod
    def _second_test(self, values: Node, span: Node, columns: np.ndarray, q: Node | None) -> Tests:
        """Of values[q] − span, where q is any of these columns. With no q, it is each in turn."""

    def values_of(self, pick: Node) -> Node:
        """The values of all vertices, of which this is the chosen one's."""
        values, index = operands(pick, "GatherElements", 2, "the chosen vertex's own value")
        aligned = pick.axis == 1 and values.shape == (ROWS, len(self.classes))
        require(aligned and self.known.is_case(index), pick, "the chosen vertex's own value")
        return values

    def least_factor(self, identities: np.ndarray) -> tuple[float, list[int]]:
        """Of all pairs of rivals, and that pair. Equal rows of `identities` are one vertex."""
        classes, n = self.classes, len(self.classes)
        # A block is padded with repeats of a vertex, and a test of one is a test of all.
        keys = np.column_stack([identities, classes])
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
        return float(least), pair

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
        require(node.shape[:1] == (ROWS,), node, "a value for each row")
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
        if node.op == "Add" and node.inputs[0].op in self.masked:
            # Adding 0 or less keeps a value at most what it was, as rounding keeps order.
            inner, offsets = operands(node, "Add", 2, "")
            is_offset = inner.shape == node.shape and self.known.covers(offsets)
            require(is_offset, offsets, "an offset for each class")
            rivals, factors = tests_of(inner)
            self._charge(rivals.size)
            middle, radius = self.known.at(offsets, self._cases, self._balls)
            return Tests(rivals, np.where((middle + radius > 0)[..., None], -np.inf, factors))
        require(len(node.shape) == 2, node, "a row of clearances")
        self._charge(node.size)
        if node.op in ("Max", "ScatterElements"):
            return self._retested(node, tests_of(node.inputs[0]))
        return self._first_test(node)

    def _retested(self, node: Node, first: Tests) -> Tests:
        """Some elements become the greater of two tests of one rival, so both must be sound."""
        plain, chosen = node.inputs[0], None
        if node.op == "ScatterElements" and node.axis == 1:
            _, chosen, node = operands(node, "ScatterElements", 3, "")
        kept, second = operands(node, "Max", 2, "the greater of two tests")
        picked, span = operands(second, "Sub", 2, "a second test")
        if chosen is None:
            (values,) = operands(picked, "Take", 1, "some values")
            columns, q, agrees = picked.value, None, True
        else:
            values, q = operands(picked, "GatherElements", 2, "the retested values")
            table, positions = operands(q, "Gather", 2, "the retested columns")
            columns = self.known.exact(table).astype(int)
            agrees = positions is chosen and kept.op == "GatherElements"
            agrees &= kept.inputs == (plain, chosen) and kept.axis == 1
        aligned = {kept.shape, second.shape, picked.shape, span.shape} == {node.shape}
        if not (agrees and aligned and picked.axis == 1 and values.shape[1:] == self.classes.shape):
            raise unlike(node, "two tests of the same rivals")
        rivals, factors = self._second_test(values, span, columns, q)
        require(np.array_equal(rivals, first.rivals), node, "two tests of the same rivals")
        return Tests(rivals, np.minimum(first.factors, factors))
