"""A model's answers as CSV."""

import decimal
import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from smnn_compile.display import csv_cell
from smnn_compile.errors import DamagedError
from smnn_compile.model import Model, Outputs

if TYPE_CHECKING:
    from smnn_compile.model.explanation import Explanation

STEPS = 10_000
MARGIN_DIGITS = 6
EXPLAINED = ["guess", "margin", "rival", "towards_rival", "reason", "column"]


def as_csv(
    model: Model, blocks: Iterable[np.ndarray], every_class: bool, explain: bool = False
) -> Iterator[str]:
    names = np.array([csv_cell(name) for name in model.classes], object)
    # Looking a number up is many times faster than formatting it.
    numbers = np.array([f"{i / STEPS:g}" for i in range(STEPS + 1)], object)
    # A file that does not fit the model fails on its first block, before anything is printed.
    blocks = iter(blocks)
    first = list(itertools.islice(blocks, 1))
    has_verdicts = "evidence" in model.outputs
    explainer = model.explainer if explain else None
    yield ",".join(_headings(model, every_class, has_verdicts, explain)) + "\n"
    for X in itertools.chain(first, blocks):
        outputs = Outputs.of(model.runner()(X))
        shown = outputs.probabilities
        # A format-1 file without its definition is opened unchecked.
        if (
            shown.shape != (len(X), len(names))
            or not (np.abs(shown - 0.5) < 0.5 + 0.5 / STEPS).all()
        ):
            raise DamagedError("The model is damaged: it gives no probabilities. Build it again.")
        if not every_class:
            shown = np.take_along_axis(shown, outputs.label[:, None], axis=1)
        columns = [names[outputs.label], *numbers[np.rint(shown.T * STEPS).astype(int)]]
        if has_verdicts:
            columns.append(outputs.verdict)
        if explainer:
            columns += _explained(explainer(X))
        yield "\n".join(map(",".join, zip(*(c.tolist() for c in columns), strict=True))) + "\n"


def _headings(model: Model, every_class: bool, has_verdicts: bool, explain: bool) -> list[str]:
    if every_class:
        headings = ["label", *(csv_cell(f"p({name})") for name in model.classes)]
    else:
        headings = ["label", "probability"]
    if has_verdicts:
        headings.append("verdict")
    if explain:
        headings += EXPLAINED
    return headings


def _explained(found: "Explanation") -> list[np.ndarray]:
    cells = np.frompyfunc(functools.cache(lambda text: text and csv_cell(text)), 1, 1)
    table = found.table()
    # A margin is a proved lower bound, so it is never rounded up.
    down = decimal.Context(prec=MARGIN_DIGITS, rounding=decimal.ROUND_FLOOR)
    margin = np.array([f"{down.create_decimal(m):g}" for m in table["margin"].tolist()])
    return [margin if name == "margin" else cells(table[name]) for name in EXPLAINED]
