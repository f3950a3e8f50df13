"""Rows made ready for gradient descent, alike whatever their units."""

import math
from copy import copy
from typing import NamedTuple

import numpy as np
from scipy import sparse

from smnn_compile.construct.problem import Examples
from smnn_compile.geometry.neighbours import RivalSearch, distance_keys, row_blocks

MOST_ROWS = 200_000
MOST_SIZE = 1e9  # of a scaled row, so that its squares fit in float32
NEIGHBOURHOOD_ROWS = 2000
FOLDS, LEAST_HELD_OUT, MOST_HELD_OUT = 5, 750, 5000


def sample_by_class(y: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """About `most` rows, in proportion, except that a rare class keeps up to 50 rows."""
    if len(y) <= most:
        return np.arange(len(y))
    chance = np.maximum(most / len(y), 50 / np.bincount(y)[y])
    return np.flatnonzero(rng.random(len(y)) < chance)


def tame(sizes: np.ndarray) -> np.ndarray:
    """Which of these distances from the middle are not a hundred times those of nearly all."""
    return np.asarray(sizes <= 100 * _usual_and_large(sizes)[1])


def _usual_and_large(sizes: np.ndarray) -> list[float]:
    nonzero = sizes[sizes > 0] if sizes.any() else [1.0]
    return list(np.quantile(nonzero, [0.5, 0.97], method="lower").tolist())


def rows_to_train_on(
    X: np.ndarray, y: np.ndarray, spread: np.ndarray
) -> tuple[np.ndarray, np.ndarray, "Similarity"]:
    """The rows without wild outliers, at about unit size; which they are; and the map to there."""
    origin = np.median(X[:: len(X) // 5000 + 1], axis=0)
    blocks = row_blocks(*X.shape)  # so that the rows are never copied whole in float64
    scaled = ((X[block] - origin) / spread for block in blocks)
    sizes = np.sqrt(np.concatenate([np.einsum("ij,ij->i", Z, Z) for Z in scaled]))
    usual, large = _usual_and_large(sizes)
    # One wild row would drag a class's mean, and swamp every batch that drew it.
    kept = tame(sizes)
    kept |= (np.bincount(y, kept) == 0)[y]  # a class that is all wild is kept
    size = max(usual, large / 8, float(sizes[kept].max()) / MOST_SIZE)
    rows = np.flatnonzero(kept)
    # Rounding makes the same data in other units the same numbers, and so the same model.
    Z = np.empty((len(rows), X.shape[1]), np.float32)
    for block in blocks:
        Z[block] = (X[rows[block]] - origin) / spread / size
    return Z, rows, Similarity(origin, 1 / (spread * size), size)


def folds_by_class(
    y: np.ndarray, groups: np.ndarray, folds: int, rng: np.random.Generator
) -> np.ndarray:
    """A fold for each row. Whole groups are dealt out, class by class.

    Every fit needs every class, so the groups of a class that has just one fold get none: -1.
    """
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    dealt = np.empty(len(first), np.int64)
    dealt[np.lexsort((rng.random(len(first)), y[first]))] = np.arange(len(first)) % folds
    folds_of_class = np.bincount(np.unique(y * folds + dealt[group]) // folds)
    dealt[group[folds_of_class[y] == 1]] = -1
    return np.asarray(dealt[group])


def held_out_folds(examples: Examples, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold, or -1 if it is never held out. The fewer the groups, the more folds."""
    groups = len(np.unique(examples.groups))
    fold = folds_by_class(examples.y, examples.groups, max(FOLDS, groups // MOST_HELD_OUT), rng)
    return np.where(fold < folds_needed(groups), fold, -1)


def sample_and_folds(examples: Examples, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The rows that a fit uses, and the fold of each."""
    sample = sample_by_class(examples.y, MOST_ROWS, rng)
    return sample, held_out_folds(examples.take(sample), rng)


def folds_needed(count: int) -> int:
    """How many folds it takes to hold out `LEAST_HELD_OUT` of this many independent rows."""
    return min(FOLDS, math.ceil(LEAST_HELD_OUT * FOLDS / count))


class Similarity(NamedTuple):
    """x ↦ (x − origin)·factors, with distances in the promise's metric divided by `size`."""

    origin: np.ndarray
    factors: np.ndarray
    size: float

    def times(self, factor: float) -> "Similarity":
        return Similarity(self.origin, self.factors * factor, self.size / factor)

    def apply(self, X: np.ndarray) -> np.ndarray:
        Z = X - self.origin
        Z *= self.factors
        return np.asarray(Z)

    def undo(self, Z: np.ndarray) -> np.ndarray:
        return np.asarray(Z / self.factors + self.origin)


class Batches:
    """Rows drawn by weight, each jittered along differences between neighbours of its class.

    Those differences follow the class's own shape, so they give plausible new rows with no
    knowledge of what the features mean. Near copies would hide that shape, so only the first row
    of each state is anyone's neighbour.
    """

    def __init__(
        self,
        Z: np.ndarray,
        y: np.ndarray,
        rng: np.random.Generator,
        weights: np.ndarray | None = None,
        states: np.ndarray | None = None,
    ) -> None:
        self.Z, self.y, self.rng = Z, y, rng
        self.weights = np.ones(len(y)) if weights is None else weights
        self._draw_from(np.arange(len(y)))
        # A shape in more dimensions takes more neighbours, and more differences, to describe.
        wanted = int(np.clip(2 * Z.shape[1], 12, 100))
        self.differences = 2 if Z.shape[1] <= 32 else 4
        self.neighbours = np.empty((len(Z), wanted), np.int32)
        states = np.arange(len(y)) if states is None else states
        _, first, state = np.unique(states, return_index=True, return_inverse=True)
        by_class = first[np.argsort(y[first], kind="stable")]
        parts = np.split(by_class, np.flatnonzero(np.diff(y[by_class])) + 1)
        while parts:
            rows = parts.pop()
            A = Z[rows] - np.median(Z[rows[:100]], axis=0)
            if len(rows) > NEIGHBOURHOOD_ROWS * self.differences**2 / 3:
                # Searching within halves keeps the work linear in the rows.
                parts += np.array_split(rows[np.argsort(A[:, A.var(axis=0).argmax()])], 2)
                continue
            # In a small class, far neighbours say nothing about the shape nearby.
            count = min(wanted, len(rows) // 4 + 1)
            for block in row_blocks(len(A), len(A)):
                nearest = np.argpartition(distance_keys(A[block], A), count - 1, axis=1)
                self.neighbours[rows[block]] = rows[nearest[:, np.arange(wanted) % count]]
        self.neighbours = self.neighbours[first[state]]

    def _draw_from(self, rows: np.ndarray) -> None:
        self.drawable = rows[np.argsort(self.y[rows], kind="stable")]
        self._ends = np.cumsum(self.weights[self.drawable])

    @property
    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        everything = len(self.drawable) == len(self.y)
        return (self.Z, self.y) if everything else (self.Z[self.drawable], self.y[self.drawable])

    def without(self, held: np.ndarray) -> "Batches":
        """The same, with these rows neither drawn nor anyone's neighbour."""
        rest = copy(self)
        rest._draw_from(np.flatnonzero(~held))
        rest.neighbours = self.neighbours.copy()
        own = np.arange(len(held), dtype=np.int32)[:, None]
        # Another neighbour stands in for one that is held out, or else the row itself.
        for stand_in in (np.roll(self.neighbours, 1, axis=1), own):
            np.copyto(rest.neighbours, stand_in, where=held[rest.neighbours])
        return rest

    def drawn_by(self, rng: np.random.Generator) -> "Batches":
        """The same, from another random stream."""
        other = copy(self)
        other.rng = rng
        return other

    def favouring(self, factors: np.ndarray) -> "Batches":
        """The same, with each row drawn so many times as often."""
        other = copy(self)
        other._ends = np.cumsum((self.weights * factors)[self.drawable])
        return other

    def over(self, Z: np.ndarray) -> "Batches":
        """The same rows and neighbours, in other coordinates."""
        other = copy(self)
        other.Z = Z
        return other

    def spread(self) -> float:
        """The usual distance from a row to the nearest of another class."""
        some = np.arange(0, len(self.y), len(self.y) // 5000 + 1)
        Z, y = self.Z[some].astype(float), self.y[some]
        gaps = RivalSearch(Z, y).of(np.arange(0, len(y), len(y) // 300 + 1)).distance
        gaps = gaps[(gaps > 0) & np.isfinite(gaps)]
        return float(np.median(gaps)) if len(gaps) else 1.0

    def draw(self, count: int, jitter: float) -> tuple[np.ndarray, np.ndarray]:
        return self.jittered(self.pick(count), jitter)

    def pick(self, count: int) -> np.ndarray:
        """Positions in order of class, so that every n-th row makes a batch too."""
        chances = np.sort(self.rng.random(count)) * self._ends[-1]
        return np.asarray(self.drawable[self._ends.searchsorted(chances)])

    def jittered(self, rows: np.ndarray, jitter: float) -> tuple[np.ndarray, np.ndarray]:
        rng, dtype, count = self.rng, self.Z.dtype, len(rows)
        if not jitter:
            return self.Z[rows], self.y[rows]
        picks = rng.integers(self.neighbours.shape[1], size=(count, 1 + 2 * self.differences))
        others = self.neighbours[rows[:, None], picks]
        # Part of the way to one neighbour, and along a few differences of others.
        towards = 0.7 * jitter * rng.random(count)
        along = rng.normal(0, 0.6 * jitter / self.differences**0.5, (count, self.differences))
        weights = np.column_stack([1 - towards, towards, along, -along]).astype(dtype)
        parts = np.column_stack([rows, others]).ravel()
        starts = np.arange(0, weights.size + 1, weights.shape[1])
        mixing = sparse.csr_array((weights.ravel(), parts, starts), (count, len(self.Z)))
        return mixing @ self.Z, self.y[rows]
