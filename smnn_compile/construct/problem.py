"""What constructing any kind of net takes and gives."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from smnn_compile.contract.options import Options
from smnn_compile.geometry.separation import Separation, separation_of
from smnn_compile.geometry.space import Space
from smnn_compile.nets.net import Net
from smnn_compile.progress import step


class Examples(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray  # [n] positive: how much each row counts
    groups: np.ndarray  # [n] rows with the same number are held out together
    states: np.ndarray  # [n] rows with the same number are near copies, and in one group

    def take(self, rows: np.ndarray) -> "Examples":
        return self if len(rows) == len(self.y) else Examples(*(part[rows] for part in self))

    @property
    def state_count(self) -> int:
        """How many independent rows these are worth."""
        return len(np.unique(self.states))


@dataclass(frozen=True)
class Problem:
    space: Space
    examples: Examples
    k: int
    options: Options
    wider: "Problem | None" = None  # the same before any columns were left out

    def keeping(self, used: np.ndarray) -> "Problem":
        """The problem for a net that uses only the columns marked here."""
        if used.all():
            return self
        X = self.examples.X
        examples = self.examples._replace(X=X.compress(used[self.space.source], axis=1))
        return replace(self, space=self.space.keeping(used, X), examples=examples, wider=self)

    @cached_property
    def separation(self) -> Separation | None:
        with step("measuring the separation"):
            return separation_of(self.space, self.examples.X, self.examples.y)


class HeldOut(NamedTuple):
    """Rows that a net was not trained on, and the labels that it gave them."""

    rows: np.ndarray
    labels: np.ndarray


class Rival(NamedTuple):
    """A trial of another kind of net, on the same folds."""

    held_out: HeldOut
    vertices: int


class Construction(NamedTuple):
    net: Net
    facts: dict[str, Any]  # for the file's metadata
    reasons: list[str]  # what the user should know of the choice, for the report
    held_out: HeldOut | None  # None if there are too few rows to hold any out
    keeps_labels: bool = False  # every row must come out right, unless the type is too coarse


# A lead of this share of the rows and two standard errors is clear.
CLEAR_LEAD = 0.01
# A larger model must answer this much more of the held-out rows, and lead by this many standard
# errors, to be chosen.
WORTHWHILE, LUCK = 0.002, 0.8
FEW_VERTICES = 16  # up to here the graph tests every pair, which is much faster
# A right answer is worth 1 and a wrong one 0. Unknown is worth this much.
UNKNOWN_WORTH = 1 / 3


def worth(right: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    return np.asarray(right + UNKNOWN_WORTH * (1.0 - right - wrong))


def outcomes(labels: np.ndarray, y: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Whether each answer is right, and whether it is wrong. The label k is unknown."""
    return labels == y, (labels != y) & (labels != k)


def falls_short(labels: np.ndarray, tested: HeldOut, examples: Examples, k: int) -> bool:
    """Whether these labels for the held-out rows are clearly less often right, or more often wrong.

    A net that does so is not the one that the report describes.
    """
    _, y, weights, _, states = (part[tested.rows] for part in examples)
    right, wrong = outcomes(labels, y, k)
    was_right, was_wrong = outcomes(tested.labels, y, k)
    less_right = clearly_better(was_right, right, weights, states)
    return less_right or clearly_better(~was_wrong, ~wrong, weights, states)


def clearly_better(
    right: np.ndarray, other: np.ndarray, weights: np.ndarray, states: np.ndarray
) -> bool:
    """Whether the first is right on more of the same rows than chance would explain."""
    gain, shares = 1.0 * right - other, weights / weights.sum()
    lead = shares @ gain
    return bool(lead > CLEAR_LEAD + 2 * standard_error(shares * (gain - lead), states))


def beats(
    wins: np.ndarray, others: np.ndarray, weights: np.ndarray, states: np.ndarray, price: float = 1
) -> bool:
    """Whether the first gains enough on the same rows to be worth a larger model."""
    gain, shares = 1.0 * wins - others, weights / weights.sum()
    lead = shares @ gain
    noise = standard_error(shares * (gain - lead), states)
    return bool(lead > price * max(WORTHWHILE, LUCK * noise))


def fewest_unbeaten(
    counts: list[int], wins: list[np.ndarray], weights: np.ndarray, states: np.ndarray
) -> int:
    """The position of the first of these ascending sizes that no larger one beats.

    The lead that it takes grows with each doubling.
    """
    return next(
        i
        for i, count in enumerate(counts)
        if not any(
            beats(wins[j], wins[i], weights, states, max(1, math.log2(counts[j] / count)))
            for j in range(i + 1, len(counts))
        )
    )


def standard_error(terms: np.ndarray, states: np.ndarray) -> float:
    """Of a sum with a term for each row. The rows of one state err together."""
    return float(np.linalg.norm(np.bincount(states, terms)))
