"""A model's answers as CSV."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from smnn_compile.data import csv_cell
from smnn_compile.errors import DamagedError
from smnn_compile.model import Model

STEPS = 10_000


def as_csv(model: Model, blocks: Iterable[np.ndarray], every_class: bool) -> Iterator[str]:
    names = np.array([csv_cell(name) for name in model.classes], object)
    # Looking a number up is many times faster than formatting it.
    numbers = np.array([f"{i / STEPS:g}" for i in range(STEPS + 1)], object)
    headings = (
        [csv_cell(f"p({name})") for name in model.classes] if every_class else ["probability"]
    )
    # A file that does not fit the model fails on its first block, before anything is printed.
    blocks = iter(blocks)
    first = list(itertools.islice(blocks, 1))
    has_verdicts = "evidence" in model.outputs
    yield ",".join(["label", *headings, *["verdict"] * has_verdicts]) + "\n"
    for X in itertools.chain(first, blocks):
        outputs = model.run(X)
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
        columns += [outputs.verdict] if has_verdicts else []
        yield "\n".join(map(",".join, zip(*(c.tolist() for c in columns), strict=True))) + "\n"
