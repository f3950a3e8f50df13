"""The label as classes[case] where some conditions hold, and unknown elsewhere."""

from typing import NamedTuple

import numpy as np

from smnn_compile.prover.graph import ROWS, Node, NotProvedError, operands, origin, require
from smnn_compile.prover.known import Arithmetic, Known
from smnn_compile.prover.rows import MOST_COORDINATE, enclosure_test

NO_BAND = (
    "the label does not come from a test against every rival. A lookup of nearby vertices, a "
    "subdivided complex without --explain and a file from before 0.5.0 are outside what the "
    "prover covers"
)


class Answer(NamedTuple):
    """Nothing is assumed of a condition that the proof ignores."""

    classes: np.ndarray  # [n] of each case
    conditions: list[Node]  # each [N, 1]
    known: Known
    # In a small net, each of a vertex's shortfalls is at most this much where it answers.
    shortfalls: Node | None = None
    owners: np.ndarray = np.zeros(0, int)  # the vertex of each
    most: float = 0.0
    totals: Node | None = None  # in a contest, the case has the least of these


def answer_of(label: Node, unknown: int, arithmetic: Arithmetic) -> Answer:
    leader, conditions = origin(label)[0], []
    if leader.op == "Where" and leader.size == 1:
        condition, leader, otherwise = operands(leader, "Where", 3, "")
        if Known(arithmetic).exact(otherwise).item() != unknown:
            raise NotProvedError("a row that fails the tests gets a class, and not unknown")
        leader, conditions = origin(leader)[0], _conjuncts(condition)
    is_class = label.size == 1 and leader.size == 1 and leader.dtype == np.int64
    if leader.op != "Gather" or not is_class or len(leader.inputs[0].shape) != 1:
        raise NotProvedError(NO_BAND)
    classes, index = leader.inputs
    case = origin(index)[0]
    known = Known(arithmetic, case, classes.size)
    # A lookup has a negative class, for the cells that list no vertex.
    if not known.is_case(index) or case.size != 1 or known.exact(classes).min() < 0:
        raise NotProvedError(NO_BAND)
    answer = Answer(known.exact(classes), conditions, known)
    is_total = case.op == "ArgMin" and case.inputs[0].op == "Affine"
    if is_total and case.inputs[0].inputs[0].op == "Relu":
        return _least_total(case, answer, unknown)
    if is_total and [x.op for x in case.inputs[0].inputs[2:]] == ["Gather"]:
        return _contest(case, answer, unknown)
    return answer


def _least_total(case: Node, answer: Answer, unknown: int) -> Answer:
    """The case has the least of relu(shortfalls)·members + relu(excess), and the first is unknown.

    That one's total is a small constant. Nothing is negative, so no term of the case's is larger.
    """
    known, (totals,), count = answer.known, case.inputs, len(answer.classes)
    above, matrix, outside = operands(totals, "Affine", 3, "each vertex's total")
    beyond, row, bias = operands(outside, "Affine", 3, "a total for a row that is outside")
    (shortfalls,), (excess,) = (operands(x, "Relu", 1, "above 0") for x in (above, beyond))
    members, is_vertex = known.exact(matrix), np.arange(count) > 0
    owners, floors = members.argmax(axis=1), known.exact(bias, outside.shape)
    has_columns = case.axis == 1 and totals.shape == outside.shape == (ROWS, count)
    is_sum = np.array_equal(members, np.eye(count)[owners]) and owners.min() > 0
    is_sum &= np.array_equal(known.exact(row), [is_vertex])
    is_sum &= 0 <= floors.min() <= floors.max() < 1
    require(has_columns and is_sum and answer.classes[0] == unknown, totals, "each vertex's total")
    terms = len(owners) + 3
    most = (floors[0] + 4 * terms * known.arithmetic.eta) / (1 - known.arithmetic.gamma(2 * terms))
    conditions = [_below(excess, 2 * most), *answer.conditions]
    return Answer(answer.classes[1:], conditions, known, shortfalls, owners - 1, float(most))


def _contest(case: Node, answer: Answer, unknown: int) -> Answer:
    """The case has the least of (z, 1, ‖z‖², excess)·weights + any row of a table.

    The first total is unknown's, and is the excess times a weight far below 0. No total of a class
    is nearly as low, whatever the row, so a row that gets a class has hardly any excess.
    """
    known, (totals,), count = answer.known, case.inputs, len(answer.classes)
    terms, matrix, offsets = operands(totals, "Affine", 3, "the totals of a contest")
    stored, _ = operands(offsets, "Gather", 2, "a row of a table")
    weights, table = known.exact(matrix), known.exact(stored)
    is_row = (
        offsets.axis == 0 and offsets.shape == totals.shape == (ROWS, count) and table.ndim == 2
    )
    has_terms = terms.op == "Concat" and terms.axis == 1 and terms.inputs[-1].shape == (ROWS, 1)
    require(is_row and has_terms and case.axis == 1, totals, "the totals of a contest")
    steep, answers = -weights[-1, 0], answer.classes != unknown
    is_first = not (
        answers[0] or weights[:-1, 0].any() or weights[-1, 1:].any() or table[:, 0].any()
    )
    is_raised = weights[-3:-1].min() >= 0 and table[:, answers].min() >= 0
    require(is_first and is_raised and steep >= 1, totals, "a contest that a far row loses")
    # `row_of` bounds each coordinate, and so the square and the excess, even for such a row.
    coordinate = 2 * MOST_COORDINATE
    most = np.abs(weights).sum(axis=0).max() * len(weights) * coordinate**2 + np.abs(table).max()
    require(most < known.arithmetic.largest / 2, totals, "sure to be finite")
    # Only z's terms can be negative. `pairs` checks that the terms are the ones named above.
    lowest = 2 * coordinate * np.abs(weights[:-3, answers]).sum(axis=0).max() + 1
    conditions = [_below(terms.inputs[-1], 2 * lowest / steep), *answer.conditions]
    return answer._replace(conditions=conditions, totals=totals)


def _below(excess: Node, bound: float) -> Node:
    """The test of the enclosure that an answer implies."""
    limit = Node("Constant", (), excess.name, (), excess.dtype, value=np.array(bound))
    inside = Node("Greater", (limit, excess), excess.name, excess.shape, np.dtype(bool))
    enclosure_test([inside])  # any other excess could be NaN, and so could the totals
    return inside


def has_one_class(label: Node, unknown: int) -> bool:
    """Whether the label is a position among two, of which the second is unknown."""
    choice, _ = origin(label)
    return choice.op == "ArgMax" and choice.inputs[0].shape[choice.axis] == 2 and unknown == 1


def _conjuncts(condition: Node) -> list[Node]:
    found, waiting = {}, [condition]
    while waiting:
        node = waiting.pop()
        if node not in found and node.shape == condition.shape:
            found[node] = node.op != "And"
            waiting += node.inputs if node.op == "And" else ()
    return [node for node, is_test in found.items() if is_test]
