"""What `build` tells the user about the data and the model."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from smnn_compile import data
from smnn_compile.construct.problem import Construction, Problem
from smnn_compile.contract.options import Options
from smnn_compile.display import listing, quoted
from smnn_compile.geometry.space import Space
from smnn_compile.model import Model, evaluation
from smnn_compile.model.evaluation import Tally
from smnn_compile.prover import Proof
from smnn_compile.verify.proof import reason


class Compilation(NamedTuple):
    """A checked model, and what was found on the way to it."""

    model: Model
    dataset: data.Dataset
    problem: Problem
    built: Construction
    labels: np.ndarray  # the model's answers for a sample of the training rows
    truth: np.ndarray  # those rows' classes
    notes: list[str]
    proof: Proof


def report(compilation: Compilation) -> dict[str, Any]:
    model, dataset, problem, built, labels, truth, notes, proof = compilation
    separation = problem.separation
    apart = separation and {
        "distance": separation.distance,
        "exact": separation.exact,
        "rows": [dataset.place(i) for i in separation.rows],
    }
    held_out = None
    if held := built.held_out:
        balance = problem.options.balance
        held_out = evaluation.beside_constant(dataset, held.labels, dataset.y[held.rows], balance)
        held_out |= evaluation.which_held_out(dataset, problem.examples.groups, held.rows)
    return model.inspect() | {
        "rows": len(dataset.X),
        "label": dataset.label,
        "reasons": built.reasons,
        "separation": apart,
        "held_out": held_out,
        "test": None,
        "training": Tally.of(labels, truth, problem.k).as_dict(),
        "warnings": [*_warnings(dataset, held_out, labels, truth), *_too_wide(problem, labels)],
        "notes": [*dataset.notes, *notes],
        "proved": proof.proved,
        "proof_reason": reason(proof),
    }


def across(space: Space, X: np.ndarray) -> float:
    """A bound on the promise's distance between two rows."""
    return float(space.moves.distance(np.ptp(X, axis=0)))


def way_out(space: Space, X: np.ndarray, options: Options) -> str:
    if options.radius is None:
        widest = across(space, X * (space.moves.units > 0))
        return (
            f"No column spans more than {widest:.3g} times its tolerance. Check that each "
            "tolerance is in its column's units."
        )
    return (
        f"No two rows are more than {across(space, X):.3g} apart. Use a smaller radius; "
        "`smnn-compile sweep` compares some."
    )


def _warnings(
    dataset: data.Dataset, held_out: dict[str, Any] | None, labels: np.ndarray, truth: np.ndarray
) -> Iterator[str]:
    if held_out and not held_out["beats_constant"] and len(dataset.classes) > 1:
        yield (
            "On held-out rows the model is no better, or hardly better, than always answering "
            f"{quoted(held_out['constant']['class'])}."
        )
    if never := evaluation.never_answered(dataset.classes, labels, truth):
        counts = np.bincount(dataset.y)
        rare = 2 * counts[np.setdiff1d(truth, labels)].min() < counts.max()
        names = listing(map(quoted, never))
        warning = f"The model never answers {names}, even on its training rows."
        if rare and held_out and not held_out["weighted"]:
            warning += " --balance makes rare classes count as much as common ones."
        yield warning


def _too_wide(problem: Problem, labels: np.ndarray) -> list[str]:
    space, k, options, separation = problem.space, problem.k, problem.options, problem.separation
    answered = np.setdiff1d(labels, [k])
    mostly_unknown = np.mean(labels == k) > 0.8
    one_answer = len(answered) == 1 and separation and separation.distance <= space.radius
    if space.radius == 0 or not (mostly_unknown or one_answer):
        return []
    promised = "tolerance" if options.radius is None else "radius"
    advice = way_out(space, problem.examples.X * ~space.indicators, options)
    if mostly_unknown:
        return [f"The {promised} is too large for this data: almost nothing is answered. {advice}"]
    return [f"Only one class is ever answered. The {promised} may be too large. {advice}"]
