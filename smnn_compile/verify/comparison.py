"""Compare a file's outputs with the reference, within the derived rounding bounds."""

from typing import NamedTuple

import numpy as np

from smnn_compile.geometry import norms
from smnn_compile.targets.running import Outputs
from smnn_compile.verify.oracle import Expectation, Oracle

Checks = dict[str, np.ndarray]  # what would be wrong, and whether each row is free of it


class Comparison(NamedTuple):
    problem: str | None
    excused: np.ndarray  # [N] rows for which rounding allows two answers
    difference: float  # the largest, in any probability of any other row


def expect(oracle: Oracle, X: np.ndarray) -> Expectation:
    """The reference on any raw rows: unknown with a bad cell, or outside the domain."""
    space, k = oracle.space, oracle.k
    X = space.encode(X)
    with np.errstate(over="ignore", invalid="ignore"):
        Z = space.place(X)
        size = np.where(space.in_box(X), norms.length(Z, 2) / space.reach, np.inf)
    edge = space.errors.enclosure
    admitted, inside = size <= 1 + edge, size < 1 - edge
    found = oracle.expect(np.where(admitted[:, None], Z, 0))
    found.probabilities[~(size < 1)] = np.eye(1, k + 1, k)
    if found.evidence_error is not None:
        found.evidence_error[~inside] = np.inf
    return found._replace(
        must_answer=found.must_answer & inside,
        may_answer=found.may_answer & admitted,
        may_be_inside=admitted,
        may_be_outside=~inside,
    )


def excused_rows(expected: Expectation) -> np.ndarray:
    """Rows within rounding of an edge or a tie, for which two labels are right."""
    contenders = (expected.high >= expected.low.max(axis=1, keepdims=True)).sum(axis=1)
    return np.asarray(expected.may_answer & (~expected.must_answer | (contenders > 1)))


def compare(
    oracle: Oracle, expected: Expectation, outputs: Outputs, coarse: bool = False
) -> Comparison:
    """A `coarse` runner may withhold any answer, but must not give a wrong one."""
    label, k = outputs["label"], oracle.k
    excused = excused_rows(expected)
    if "probabilities" in outputs:
        checks = _probability_checks(oracle, expected, outputs)
        differences = np.abs(outputs["probabilities"] - expected.probabilities)[~excused]
    else:
        checks, differences = _label_checks(k, expected, label, coarse), np.zeros(0)
        excused = excused | (coarse & expected.must_answer & (label == k))
    if "guess" in outputs:
        guess, margin = outputs["guess"], outputs["margin"].astype(float)
        checks["have a guess that is not their label"] = (label == k) | (guess == label)
        checks["have a guess outside the domain, or none inside it"] = np.where(
            guess == k, expected.may_be_outside | coarse, expected.may_be_inside
        )
        least = (label < k) * oracle.explains * oracle.space.radius / 2
        most = np.where(guess < k, 1e308, 0)
        checks["have a margin out of bounds"] = (least <= margin) & (margin <= most)
    failures = (
        f"{(~ok).sum():,} of {len(ok):,} rows {text}" for text, ok in checks.items() if not ok.all()
    )
    largest = float(np.nan_to_num(differences, nan=1).max(initial=0))
    return Comparison(next(failures, None), excused, largest)


def _label_checks(k: int, expected: Expectation, label: np.ndarray, coarse: bool) -> Checks:
    given = np.arange(k + 1) == label[:, None]
    may_lead = (given & (expected.high >= expected.low.max(axis=1, keepdims=True))).any(axis=1)
    return {
        "are answered where the reference says unknown": (label == k) | expected.may_answer,
        "have a label that rounding cannot explain": (
            may_lead | ((label == k) & (~expected.must_answer | coarse))
        ),
    }


def _probability_checks(oracle: Oracle, expected: Expectation, outputs: Outputs) -> Checks:
    label, probabilities, k = outputs["label"], outputs["probabilities"], oracle.k
    withheld = (probabilities == np.eye(1, k + 1, k)).all(axis=1)
    in_bounds = ((expected.low <= probabilities) & (probabilities <= expected.high)).all(axis=1)
    total = probabilities.sum(axis=1, dtype=np.float64)
    checks = {
        "have probabilities that are negative or do not sum to 1": (
            (probabilities >= 0).all(axis=1) & (np.abs(total - 1) <= oracle.space.errors.shares(k))
        ),
        "have a label that is not the first argmax": label == probabilities.argmax(axis=1),
        "are answered where the reference says unknown": withheld | expected.may_answer,
        "differ from the reference by more than rounding can explain": (
            in_bounds | (withheld & ~expected.must_answer)
        ),
    }
    if expected.evidence is not None:
        close = np.abs(outputs["evidence"] - expected.evidence) <= expected.evidence_error
        checks["differ from the reference in their evidence"] = close.all(axis=1)
    return checks
