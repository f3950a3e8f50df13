"""A tensor as a sum of other tensors, with its rounding in the coefficients."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from smnn_compile.prover.graph import Node, operands, origin, require, unlike
from smnn_compile.prover.known import OWN_ETA, OWN_UNIT, STEP_PASSES, Known

MOST_TERMS = 64


class Term(NamedTuple):
    """sign·c·node[elements], for some c in [low, high]. With no node, its size is up to `high`."""

    node: Node | None
    elements: np.ndarray
    sign: int = 1
    low: float = 1.0
    high: float = 1.0
    peak: float = 1.0  # the greatest c on the way, which decides whether a step can overflow

    def times(self, sign: int, low: float, high: float) -> "Term":
        # A later factor could magnify what these products lose to underflow.
        low = max(low * self.low - OWN_ETA, 0.0)
        high = high * self.high + OWN_ETA
        return self._replace(sign=sign * self.sign, low=low, high=high, peak=max(self.peak, high))


def terms_of(
    node: Node, known: Known, is_atom: Callable[[Node], bool], wanted: np.ndarray | None = None
) -> list[Term]:
    """Of a row's `wanted` elements, or of all. It stops at atoms, and where it has no rule."""
    wanted = np.arange(node.size) if wanted is None else wanted
    known.arithmetic.spend(STEP_PASSES)
    known.arithmetic.hold(len(wanted))
    if not node.has_rows or is_atom(node):
        return [Term(node, wanted)]
    source, elements = origin(node)
    wanted = elements.ravel()[wanted]
    if is_atom(source) or len(source.shape) != 2:
        return [Term(source, wanted)]

    def of(x: Node) -> list[Term]:
        return terms_of(x, known, is_atom, wanted if x.size > 1 else np.zeros_like(wanted))

    inputs = operands(source, source.op, len(source.inputs), "")
    match source.op, inputs:
        case "Add" | "Sub", (a, b):
            return rounded(of(a) + signed(of(b), 1 if source.op == "Add" else -1), 1, known)
        case "Mul", (a, factor) if not factor.has_rows:
            return rounded(_scaled(of(a), factor, known), 1, known)
        case "Affine", (a, factor, *bias) if not factor.has_rows and factor.size == 1:
            added = of(bias[0]) if bias else []
            return rounded(_scaled(of(a), factor, known) + added, 2, known)
    return [Term(source, wanted)]


def signed(terms: list[Term], sign: int) -> list[Term]:
    return [term.times(sign, 1, 1) for term in terms]


def rounded(terms: list[Term], roundings: int, known: Known) -> list[Term]:
    if len(terms) > MOST_TERMS:
        raise unlike(next(term.node for term in terms if term.node), "in a short enough sum")
    gamma = known.arithmetic.gamma(roundings)
    lost = Term(None, terms[0].elements, high=3 * roundings * known.arithmetic.eta, peak=0)
    return [*(term.times(1, 1 - gamma, 1 + gamma) for term in terms), lost]


def _scaled(terms: list[Term], factor: Node, known: Known) -> list[Term]:
    middle, radius = known.ball(factor)
    low, high = float((middle - radius).min()), float((middle + radius).max())
    require(low >= 0, factor, "a factor of 0 or more")
    return [term.times(1, low, high) for term in terms]


def least_of(
    terms: list[Term], known: Known, cases: np.ndarray, found: dict
) -> tuple[np.ndarray, float]:
    """A lower bound on a sum of terms that `known` covers, by case, and a bound on its steps."""
    lost = sum(term.high for term in terms if term.node is None)
    total, peak = np.full((1, 1), -lost), 0.0
    own_rounding = (sum(term.node is not None for term in terms) + 5) * OWN_UNIT
    for term in terms:
        if term.node is None:
            continue
        middle, radius = (
            part.reshape(len(cases) if term.node.has_rows else 1, -1)
            for part in known.at(term.node, cases, found)
        )
        if middle.shape[1] > 1:
            middle, radius = middle[:, term.elements], radius[:, term.elements]
        least = term.sign * middle - radius
        sizes = np.abs(least)
        doubt = term.high - term.low + own_rounding * term.high
        total = total + (term.low * least - doubt * sizes)
        known.arithmetic.spend(STEP_PASSES + 3 * total.size)
        peak += term.peak * float(sizes.max() + 2 * radius.max())
    return total, peak
