"""The label as classes[case] where some conditions hold, and unknown elsewhere."""

from typing import NamedTuple

import numpy as np

from smnn_compile.prover.graph import Node, NotProvedError, operands, origin
from smnn_compile.prover.known import Arithmetic, Known

NO_BAND = (
    "the label does not come from a test against every rival. A lookup of nearby vertices, a "
    "subdivided complex and a file from before 0.5.0 are outside what the prover covers"
)


class Answer(NamedTuple):
    """Nothing is assumed of how the case is chosen, nor of a condition that the proof ignores."""

    classes: np.ndarray  # [n] of each case
    conditions: list[Node]  # each [N, 1]
    known: Known


def answer_of(label: Node, unknown: int, arithmetic: Arithmetic) -> Answer:
    choice, _ = origin(label)
    if choice.op != "Where" or choice.size != 1 or choice.dtype != np.int64:
        raise NotProvedError(NO_BAND)
    condition, leader, otherwise = operands(choice, "Where", 3, "")
    if leader.op != "Gather" or leader.inputs[0].has_rows or len(leader.inputs[0].shape) != 1:
        raise NotProvedError(NO_BAND)
    classes, case = leader.inputs
    known = Known(arithmetic, origin(case)[0], classes.size)
    if not known.is_case(case) or origin(case)[0].size != 1:
        raise NotProvedError(NO_BAND)
    if known.exact(otherwise).item() != unknown:
        raise NotProvedError("a row that fails the tests gets a class, and not unknown")
    return Answer(known.exact(classes), _conjuncts(condition), known)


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
