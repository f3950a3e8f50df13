"""Find rows that the file's number type cannot tell apart."""

from typing import NamedTuple

import numpy as np

from smnn_compile.geometry import norms
from smnn_compile.geometry.neighbours import row_blocks
from smnn_compile.geometry.space import Space
from smnn_compile.rounding.floats import to_grid

# Rows of one class may merge unnoticed if they are within this share of the enclosure's radius.
HARMLESS = 0.01


class Merged(NamedTuple):
    rows: list[int]  # two, ascending
    harmful: bool  # else their classes differ, but they are within the radius anyway


def merged_by_rounding(space: Space, X: np.ndarray, y: np.ndarray) -> Merged | None:
    """The worst pair of different rows that become one point, if any is worth a word."""
    if space.dtype == "float64":
        return None
    # Equal rows have equal projections, so sorting one column brings every such pair together.
    direction = np.random.default_rng(0).standard_normal(space.d)
    blocks = (space.place(to_grid(X[block], space.dtype)) for block in row_blocks(*X.shape))
    keys = np.concatenate([(Z * direction).sum(axis=1) for Z in blocks])
    order = np.lexsort((y, keys))
    pairs = np.column_stack([order[:-1], order[1:]])[np.diff(keys[order]) == 0]
    found = None
    for block in row_blocks(len(pairs), space.d):
        a, b = pairs[block].T
        # Infinite for rows that differ in an exact column, which no radius excuses.
        apart = space.moves.distance(X[a] - X[b])
        same = to_grid(X[a], space.dtype) == to_grid(X[b], space.dtype)
        merged = (apart > 0) & same.all(axis=1)
        rivals = merged & (y[a] != y[b])
        far = norms.length((X[a] - X[b]) * space.weights, 2) > HARMLESS * space.reach
        harmful = (rivals & (apart > space.radius)) | (merged & far)
        if harmful.any():
            return Merged(sorted(pairs[block][harmful][0].tolist()), harmful=True)
        if rivals.any():
            found = Merged(sorted(pairs[block][rivals][0].tolist()), harmful=False)
    return found
