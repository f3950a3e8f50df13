"""Drive rows to the last float that a file still answers."""

import numpy as np

from smnn_compile.rounding.floats import to_grid
from smnn_compile.verify.oracle import Oracle
from smnn_compile.verify.search import Classifier


def last_answered(
    oracle: Oracle, classify: Classifier, rows: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Up to `count` answered rows, each a step from one that does not get its class."""
    space = oracle.space
    with np.errstate(over="ignore", invalid="ignore"):
        rows = rows[np.linalg.norm(space.place(rows), axis=1) < space.reach]
    crossings = np.stack([space.rows_at(ends) for ends in oracle.crossings(rng, count)])
    inner, outer = np.hstack([crossings, rng.choice(rows, (2, 4 * count if len(rows) else 0))])
    outer = space.settle(outer, like=inner)
    labels, others = classify(inner), classify(outer)
    kept = np.flatnonzero((labels != oracle.k) & (labels != others))
    # Two classes surely have the band between them, where unknown may only mean outside.
    kept = kept[np.argsort(others[kept] == oracle.k, kind="stable")[:count]]
    inner, outer, labels = inner[kept], outer[kept], labels[kept]
    for _ in range(np.finfo(space.dtype).nmant + 8 if len(kept) else 0):
        middle = to_grid((inner + outer) / 2, space.dtype)
        same = classify(middle) == labels
        inner[same], outer[~same] = middle[same], middle[~same]
    return inner
