"""A file's rows for a picture: a bounded sample, with labels if it has them."""

from collections.abc import Iterable, Sequence

import numpy as np

from smnn_compile import data
from smnn_compile.errors import InputError
from smnn_compile.model import Model
from smnn_compile.plot.regions import MOST_POINTS


def sample_rows(
    model: Model, paths: Sequence[str], selection: data.Selection
) -> tuple[np.ndarray, np.ndarray | None]:
    try:
        X, labels = _sample(model.read(paths, selection, labelled=True), len(model.features))
        return _with_words(model, X), labels
    except InputError:
        # Standard input cannot be read twice, and a label that was asked for must be there.
        if "-" in paths or selection.label or selection.label_by:
            raise
    X, _ = _sample(model.read(paths, selection), len(model.features))
    return _with_words(model, X), None


def _with_words(model: Model, X: np.ndarray) -> np.ndarray:
    """The model would take the indices of categories such as 1, 2, 3 for the categories."""
    cells = X.astype(object)
    for name, words in model.categories.items():
        j = model.features.index(name)
        unseen = max(words, key=len, default="") + " (unseen)"
        known = np.array([*words, None, unseen], object)
        cells[:, j] = known[np.nan_to_num(X[:, j], nan=len(words)).astype(int)]
    return cells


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
