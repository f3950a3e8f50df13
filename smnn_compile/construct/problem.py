"""What constructing any kind of net takes and gives."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from smnn_compile.geometry.separation import Separation, separation_of
from smnn_compile.geometry.space import Space
from smnn_compile.nets.net import Net
from smnn_compile.options import Options
from smnn_compile.progress import step


class Examples(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray  # [n] positive: how much each row counts

    def take(self, rows: np.ndarray) -> "Examples":
        return self if len(rows) == len(self.y) else Examples(*(part[rows] for part in self))

    @property
    def commonest(self) -> int:
        return int(np.bincount(self.y, self.weights).argmax())


@dataclass(frozen=True)
class Problem:
    space: Space
    examples: Examples
    k: int
    options: Options

    @cached_property
    def separation(self) -> Separation | None:
        with step("measuring the separation"):
            return separation_of(self.space, self.examples.X, self.examples.y)


class HeldOut(NamedTuple):
    """Rows that a net was not trained on, and the labels that it gave them."""

    rows: np.ndarray
    labels: np.ndarray

    def loses_to_constant(self, examples: Examples) -> bool:
        y = examples.y[self.rows]
        return clearly_better(
            y == examples.commonest, y == self.labels, examples.weights[self.rows]
        )

    def as_constant(self, examples: Examples) -> "HeldOut":
        return HeldOut(self.rows, np.full(len(self.rows), examples.commonest))


class Construction(NamedTuple):
    net: Net
    facts: dict[str, Any]  # for the file's metadata
    reasons: list[str]  # what the user should know of the choice, for the report
    held_out: HeldOut | None  # None if there are too few rows to hold any out
    keeps_labels: bool = False  # every row must come out right, unless the type is too coarse


# A lead of this share of the rows and two standard errors is clear.
CLEAR_LEAD = 0.01
CONSTANT = (
    "The trained net did clearly worse on held-out rows than always answering the commonest class, "
    "so the model gives that one answer."
)


def clearly_better(right: np.ndarray, other: np.ndarray, weights: np.ndarray) -> bool:
    """Whether the first is right on more of the same rows than chance would explain."""
    gain, shares = 1.0 * right - other, weights / weights.sum()
    lead = shares @ gain
    return bool(lead > CLEAR_LEAD + 2 * np.linalg.norm(shares * (gain - lead)))
