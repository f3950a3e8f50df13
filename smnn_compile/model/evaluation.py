"""Count right, unknown and wrong answers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from smnn_compile import data
from smnn_compile.errors import InputError

# To beat the constant answer, a model must avoid this share of its misses.
LEAST_GAIN = 0.05


@dataclass(frozen=True)
class Tally:
    right: int = 0
    unknown: int = 0
    wrong: int = 0

    @classmethod
    def of(cls, labels: np.ndarray, truth: np.ndarray, k: int) -> "Tally":
        unknown, right = int((labels == k).sum()), int((labels == truth).sum())
        return cls(right, unknown, len(labels) - right - unknown)

    @property
    def rows(self) -> int:
        return self.right + self.unknown + self.wrong

    @property
    def accuracy(self) -> float:
        """The share of rows answered correctly. Unknown counts against it."""
        return self.right / max(self.rows, 1)

    def as_dict(self) -> dict[str, int]:
        return {
            "rows": self.rows,
            "right": self.right,
            "unknown": self.unknown,
            "wrong": self.wrong,
        }


@dataclass(frozen=True)
class Evaluation(Tally):
    """The overall counts, and those of each true class, known to the model or not."""

    by_class: tuple[tuple[str, Tally], ...] = ()
    unseen: tuple[str, ...] = ()  # true classes that the model does not have
    # Why rows were unknown: for each reason, its `rows`, and how many each of its `columns` caused.
    reasons: dict[str, dict[str, Any]] = field(default_factory=dict, hash=False)

    @property
    def mean_recall(self) -> float:
        """The accuracy if each class counts alike, however rare."""
        return float(np.mean([tally.accuracy for _, tally in self.by_class]))

    def as_dict(self) -> dict[str, Any]:
        by_class = {name: tally.as_dict() for name, tally in self.by_class}
        more = {"by_class": by_class, "unseen": list(self.unseen), "reasons": self.reasons}
        return super().as_dict() | more


def evaluate(classes: Sequence[str], blocks: Iterable[tuple[np.ndarray, np.ndarray]]) -> Evaluation:
    """`blocks` gives the model's labels and the true class names. `classes` ends with unknown."""
    k = len(classes) - 1
    number = class_numbers(classes)
    counts = {name: np.zeros(3, int) for name in classes[:k]}  # right, unknown and wrong
    for labels, truth in blocks:
        distinct, which = np.unique(truth, return_inverse=True)
        names = [classes[number[name]] if name in number else name for name in distinct.tolist()]
        expected = np.array([number.get(name, -1) for name in names])[which]
        outcome = np.where(labels == expected, 0, np.where(labels == k, 1, 2))
        table = np.bincount(3 * which + outcome, minlength=3 * len(names)).reshape(-1, 3)
        for name, row in zip(names, table, strict=True):
            counts[name] = counts.get(name, 0) + row
    by_class = tuple((name, Tally(*row.tolist())) for name, row in counts.items() if row.any())
    if not by_class:
        raise InputError("There are no rows to evaluate.")
    right, unknown, wrong = np.sum(list(counts.values()), axis=0).tolist()
    return Evaluation(right, unknown, wrong, by_class, tuple(counts)[k:])


def beside_constant(
    training: data.Dataset, labels: np.ndarray, truth: np.ndarray, balance: bool
) -> dict[str, Any]:
    """A model's answers on held-out rows, beside always answering the commonest training class.

    A weighted fit gives up rows of common classes on purpose, so it is judged by its mean recall.
    """
    names, commonest = np.array(training.classes), int(np.bincount(training.y).argmax())
    model, constant = (
        evaluate([*training.classes, ""], [(answers, names[truth])])
        for answers in (labels, np.full(len(truth), commonest))
    )
    weighted = balance or training.weights is not None
    misses, its_misses = (
        1 - (e.mean_recall if weighted else e.accuracy) for e in (model, constant)
    )
    return Tally.as_dict(model) | {
        "by_class": model.as_dict()["by_class"],
        "mean_recall": model.mean_recall,
        "weighted": weighted,
        "constant": {
            "class": training.classes[commonest],
            **Tally.as_dict(constant),
            "mean_recall": constant.mean_recall,
        },
        "beats_constant": misses < (1 - LEAST_GAIN) * its_misses,
    }


def which_held_out(dataset: data.Dataset, groups: np.ndarray, rows: np.ndarray) -> dict[str, Any]:
    """Whether these rows were drawn at random, or else the groups or stretches they come from."""
    if named := dataset.groups:
        names = [named.names[i] for i in np.unique(groups[rows])]
        return {"split": "groups", "stretches": [], "group_by": named.by, "groups": names}
    if len(np.unique(groups)) == len(groups):
        return {"split": "random", "stretches": []}
    held, stretches = np.isin(groups, groups[rows]), []
    for label, name in enumerate(dataset.classes):
        own = np.flatnonzero(dataset.y == label)
        edges = np.flatnonzero(np.diff(held[own], prepend=False, append=False))
        stretches += [
            {"class": name, "first": dataset.place(own[start]), "last": dataset.place(own[end - 1])}
            for start, end in edges.reshape(-1, 2)
        ]
    return {"split": "consecutive", "stretches": stretches}


def never_answered(classes: Sequence[str], labels: np.ndarray, truth: np.ndarray) -> list[str]:
    """The classes that some of these rows have, and that none of them is given."""
    return [classes[c] for c in np.setdiff1d(truth, labels)]


def class_numbers(classes: Sequence[str]) -> dict[str, int]:
    """Each label's class. The label 1.0 is read as 1, but a stored model may spell it 1.0."""
    spellings = data.as_labels(classes[:-1]).tolist(), classes[:-1]
    return {name: i for names in spellings for i, name in enumerate(names)}
