"""A file's rows for a picture: a bounded sample, with labels if it has them."""

from collections.abc import Iterable, Sequence

import numpy as np

from smnn_compile import data
from smnn_compile.errors import InputError
from smnn_compile.model import Model
from smnn_compile.plot.regions import MOST_POINTS


def sample_rows(model: Model, paths: Sequence[str], selection: data.Selection) -> data.Rows:
    try:
        return _sample(model.read(paths, selection, labelled=True), len(model.features))
    except InputError:
        # Standard input cannot be read twice, and a label that was asked for must be there.
        if "-" in paths or selection.label or selection.label_by:
            raise
    return _sample(model.read(paths, selection), len(model.features))


def _sample(blocks: Iterable[data.Rows], d: int) -> data.Rows:
    """Each row draws a number, and the least are kept. A row with no label gets an empty one."""
    rng = np.random.default_rng(0)
    X, labels, draws = np.empty((0, d)), np.empty(0, str), np.empty(0)
    for rows in blocks:
        draws = np.append(draws, rng.random(len(rows.X)))
        kept = np.argsort(draws)[:MOST_POINTS]
        new_labels = np.full(len(rows.X), "") if rows.labels is None else rows.labels
        X = np.vstack([X, rows.X])[kept]
        labels = np.append(labels, new_labels)[kept]
        draws = draws[kept]
    return data.Rows(X, labels)
