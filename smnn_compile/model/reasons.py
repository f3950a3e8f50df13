"""Why rows are unknown, as far as the metadata and the net's space tell. It runs no net."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from smnn_compile.rounding.floats import to_grid

if TYPE_CHECKING:
    from smnn_compile.geometry.space import Space

NEAR, OUTSIDE = "near a boundary", "outside the training data"
EITHER = f"{NEAR}, or {OUTSIDE}"
OF_A_CELL = ("a gap", "an infinity", "an unseen category", "outside its range")


class Reasons:
    """Counts unknown rows by their reason, and by the column to blame."""

    def __init__(self, metadata: Mapping[str, Any], space: Callable[[], "Space | None"]) -> None:
        self._metadata = metadata
        self._space = space  # called only for a row whose cells do not say why
        self._counts: dict[str, Counter[int]] = {}  # by column, where −1 is none

    def add(self, X: np.ndarray) -> None:
        """Raw rows that the file does not answer."""
        if not len(X):
            return
        X = to_grid(X, self._metadata["dtype"])
        left = np.ones(len(X), bool)
        for reason, cells in zip(OF_A_CELL, _faulty_cells(self._metadata, X), strict=True):
            found = left & cells.any(axis=1)
            self._count(reason, cells[found].argmax(axis=1))
            left &= ~found
        if not left.any():
            return
        if (space := self._space()) is None:
            self._count(EITHER, np.full(left.sum(), -1))
            return
        with np.errstate(over="ignore"):
            squares = space.place(space.encode(X[left])) ** 2
            inside = squares.sum(axis=1) < space.reach**2
            self._count(OUTSIDE, farthest_column(space, squares[~inside]))
        self._count(NEAR, np.full(inside.sum(), -1))

    def as_dict(self) -> dict[str, dict[str, Any]]:
        """The commonest reason comes first, and so does its commonest column."""
        names = self._metadata["features"]
        return {
            reason: {
                "rows": counts.total(),
                "columns": {names[j]: rows for j, rows in counts.most_common() if j >= 0},
            }
            for reason, counts in sorted(self._counts.items(), key=lambda item: -item[1].total())
        }

    def _count(self, reason: str, columns: np.ndarray) -> None:
        if len(columns):
            self._counts.setdefault(reason, Counter()).update(columns.tolist())


def _faulty_cells(metadata: Mapping[str, Any], X: np.ndarray) -> np.ndarray:
    """[4, N, c]: the cells of which each of `OF_A_CELL` is true."""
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


def farthest_column(space: "Space", squares: np.ndarray) -> np.ndarray:
    """For rows outside, from their squared coordinates: the column that alone does it, or −1."""
    worst = squares.argmax(axis=1)
    others = np.where(np.arange(space.d) == worst[:, None], 0, squares).sum(axis=1)
    return np.where(others < (space.reach / 2) ** 2, space.source[worst], -1)
