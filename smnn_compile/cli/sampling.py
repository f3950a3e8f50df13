"""A file's rows for a picture: a bounded sample, with labels if it has them."""

from collections.abc import Iterable

import numpy as np

from smnn_compile import data
from smnn_compile.errors import InputError
from smnn_compile.model import Model
from smnn_compile.plot.regions import MOST_POINTS


def sample_rows(
    model: Model, path: str, selection: data.Selection
) -> tuple[np.ndarray, np.ndarray | None]:
    try:
        return _sample(model.read(path, selection, labelled=True), len(model.features))
    except InputError:
        # Standard input cannot be read twice, and a label that was asked for must be there.
        if path == "-" or selection.label:
            raise
    return _sample(model.read(path, selection), len(model.features))[0], None


def _sample(blocks: Iterable[data.Rows], d: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row draws a number, and the least are kept."""
    rng = np.random.default_rng(0)
    X, labels, draws = np.empty((0, d)), np.empty(0, str), np.empty(0)
    for rows in blocks:
        draws = np.append(draws, rng.random(len(rows.X)))
        kept = np.argsort(draws)[:MOST_POINTS]
        new_labels = np.full(len(rows.X), "") if rows.labels is None else rows.labels
        X, labels, draws = (
            np.vstack([X, rows.X])[kept],
            np.append(labels, new_labels)[kept],
            draws[kept],
        )
    return X, labels
