"""Repeated points, and how close the classes come to each other."""

from typing import Any, NamedTuple

import numpy as np

from smnn_compile.geometry import norms

TREE_DIMENSIONS = 6
BLOCK_CELLS = 1 << 21
# The multiply-adds that a search of all pairs may take: a few seconds.
PAIR_BUDGET = 1.2e11


class Rivals(NamedTuple):
    """For each point, the nearest point of another class. Infinitely far if there is none."""

    distance: np.ndarray
    which: np.ndarray


def distinct_rows(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The index of each distinct row's first appearance, and which of them each row is."""
    rows = np.ascontiguousarray(X + 0).view(f"V{X.shape[1] * X.itemsize}").ravel()
    _, first, inverse = np.unique(rows, return_index=True, return_inverse=True)
    return first, inverse


def most_points(d: int, norm: float) -> int:
    """How many points a `RivalSearch` can take in a few seconds."""
    if d <= TREE_DIMENSIONS:
        return 1_000_000 if d <= 3 else 200_000
    return int((PAIR_BUDGET / (d + 40) / (1 if norm == 2 else 10)) ** 0.5)


class RivalSearch:
    """Finds the nearest point of another class. It keeps its trees from one search to the next."""

    def __init__(self, Z: np.ndarray, y: np.ndarray, norm: float = 2) -> None:
        self.Z, self.y, self.norm = Z, y, norm
        self._trees: dict[tuple[int, int], tuple[np.ndarray, Any]] = {}

    def of(self, rows: np.ndarray | None = None, closest_only: bool = False) -> Rivals:
        """With `closest_only`, a row may be given no rival unless it is in the closest pair."""
        Z, y = self.Z, self.y
        rows = np.arange(len(Z)) if rows is None else rows
        if Z.shape[1] <= TREE_DIMENSIONS:
            index = self._by_trees(rows, closest_only)
        else:
            index = _by_all_pairs(Z, y, self.norm, rows)
        distance = norms.length(Z[rows] - Z[index], self.norm)
        return Rivals(np.where(y[rows] == y[index], np.inf, distance), index)

    def _by_trees(self, rows: np.ndarray, closest_only: bool) -> np.ndarray:
        from scipy.spatial import cKDTree

        # Two classes differ in some bit, so log k splits in two cover every pair.
        best, index = np.full(len(rows), np.inf), rows.copy()
        for bit in range(int(self.y.max()).bit_length()):
            sides = (self.y >> bit) & 1
            for side in (1,) if closest_only else (1, 0):
                asking = np.flatnonzero(sides[rows] == side)
                if not len(asking) or (sides == side).all():
                    continue
                if (bit, side) not in self._trees:
                    others = np.flatnonzero(sides != side)
                    others = others[distinct_rows(self.Z[others])[0]]
                    self._trees[bit, side] = others, cKDTree(self.Z[others], balanced_tree=False)
                others, tree = self._trees[bit, side]
                queries = self.Z[rows[asking]]
                limit = np.inf
                if closest_only:
                    # A search that may stop at the best of a sample is many times faster.
                    some = queries[:: len(asking) // 1000 + 1]
                    limit = 1.001 * tree.query(some, p=self.norm)[0].min() + 1e-100
                distance, found = tree.query(queries, p=self.norm, distance_upper_bound=limit)
                closer = distance < best[asking]
                best[asking[closer]] = distance[closer]
                index[asking[closer]] = others[found[closer]]
        return index


def distance_keys(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """‖a − b‖² − ‖a‖² for all pairs, by one product. It orders each row as distance does."""
    gaps = (-2 * A) @ B.T
    gaps += np.einsum("ij,ij->i", B, B)
    return gaps


def row_blocks(rows: int, columns: int) -> list[slice]:
    """Slices of rows that keep a rows × columns table small."""
    step = max(1, BLOCK_CELLS // max(columns, 1))
    return [slice(start, start + step) for start in range(0, rows, step)]


def _by_all_pairs(Z: np.ndarray, y: np.ndarray, norm: float, rows: np.ndarray) -> np.ndarray:
    from scipy.spatial.distance import cdist

    order = np.argsort(y, kind="stable")
    # About the median, one outlier does not cost the others their digits.
    middle = np.median(Z[:: len(Z) // 1000 + 1], axis=0)
    points, labels = Z[order] - middle, y[order]
    lifted = np.vstack([-2 * points.T, np.einsum("ij,ij->i", points, points)])
    index = np.empty(len(rows), np.int64)
    for label in np.unique(y[rows]):
        own = slice(*np.searchsorted(labels, [label, label + 1]))
        asking = np.flatnonzero(y[rows] == label)
        for block in row_blocks(len(asking), min(len(Z), BLOCK_CELLS // 64)):
            A = Z[rows[asking[block]]] - middle
            if norm == 2:
                gaps = np.column_stack([A, np.ones(len(A))]) @ lifted
            else:
                gaps = cdist(A, points, norms.SCIPY_METRIC[norm])
            gaps[:, own] = np.inf
            index[asking[block]] = order[gaps.argmin(axis=1)]
    return index
