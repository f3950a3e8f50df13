"""Why rows are unknown, as far as the metadata and the net's space tell. It runs no net."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from smnn_compile.rounding.floats import to_grid

if TYPE_CHECKING:
    from smnn_compile.geometry.space import Space

NEAR, OUTSIDE = "near a boundary", "outside the training data"
EITHER = f"{NEAR}, or {OUTSIDE}"
OF_A_CELL = ("a gap", "an infinity", "an unseen category", "outside its range")


def by_reason(causes: Counter[tuple[str, int]], names: Sequence[str]) -> dict[str, dict[str, Any]]:
    """From the rows of each reason and column. The commonest of either comes first."""
    found: dict[str, dict[str, Any]] = {}
    for (reason, column), rows in causes.most_common():
        entry = found.setdefault(reason, {"rows": 0, "columns": {}})
        entry["rows"] += rows
        if column >= 0:
            entry["columns"][names[column]] = rows
    return dict(sorted(found.items(), key=lambda item: -item[1]["rows"]))


def why_unknown(
    metadata: Mapping[str, Any], space: "Space | None", X: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For raw rows that the file does not answer: the reason, and the column to blame, or −1.

    Of several bad cells, the blame goes by the order of `OF_A_CELL`, and then to the first column.
    """
    X = to_grid(X, metadata["dtype"])
    reasons = np.full(len(X), EITHER, object)
    columns = np.full(len(X), -1)
    for reason, cells in zip(OF_A_CELL, _faulty_cells(metadata, X), strict=True):
        found = (columns < 0) & cells.any(axis=1)
        reasons[found] = reason
        columns[found] = cells[found].argmax(axis=1)
    left = columns < 0
    if left.any() and space is not None:
        with np.errstate(over="ignore"):
            squares = space.place(space.encode(X[left])) ** 2
            inside = squares.sum(axis=1) < space.reach**2
            columns[left] = np.where(inside, -1, _farthest_column(space, squares))
        reasons[left] = np.where(inside, NEAR, OUTSIDE)
    return reasons, columns


def _faulty_cells(metadata: Mapping[str, Any], X: np.ndarray) -> np.ndarray:
    """[4, N, c]: the cells of which each of `OF_A_CELL` is true, by the metadata alone."""
    names = metadata["features"]
    used = ~np.isin(names, metadata.get("unused", []))
    gaps = np.isin(names, metadata.get("gaps", []))
    sizes = np.array([len(metadata.get("categories", {}).get(name, ())) for name in names])
    ends = np.array([metadata.get("range", {}).get(name, (None, None)) for name in names], float)
    low, high = to_grid(ends.T, metadata["dtype"])  # an open end is NaN, which nothing is past
    listed = (X >= 0) & (sizes > X) & (np.floor(X) == X)
    return np.array(
        [
            used & np.isnan(X) & ~gaps,
            used & np.isinf(X),
            used & (sizes > 0) & np.isfinite(X) & ~listed,
            (low > X) | (high < X),
        ]
    )


def _farthest_column(space: "Space", squares: np.ndarray) -> np.ndarray:
    """For rows outside, from their squared coordinates: the column that alone does it, or −1."""
    worst = squares.argmax(axis=1)
    others = np.where(np.arange(space.d) == worst[:, None], 0, squares).sum(axis=1)
    return np.where(others < (space.reach / 2) ** 2, space.source[worst], -1)
