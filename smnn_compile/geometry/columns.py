"""From the user's columns, with their categories and gaps, to the features that a net sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smnn_compile.rounding.floats import to_grid

# A feature is a column's value, or is 1 where the column has a gap, or a given category's index.
VALUE, GAP = -2, -1
# A median, a centre or a spread of fewer values than this would give them away.
LEAST_VALUES = 10


def nearly_empty(X: np.ndarray) -> np.ndarray:
    """[c]: whether a column is mostly gaps, with some values but too few to learn from."""
    values = len(X) - np.isnan(X).sum(axis=0)
    return np.asarray((values > 0) & (values < min(LEAST_VALUES, len(X) / 2)))


@dataclass(frozen=True, eq=False)
class Limits:
    """The stated ranges of unused columns. The ends are finite, and exact in the file's type."""

    columns: np.ndarray  # [r]
    low: np.ndarray  # [r]
    high: np.ndarray  # [r]

    @classmethod
    def of(cls, used: np.ndarray, ends: np.ndarray, dtype: str) -> "Limits | None":
        """From every column's ends [2, c], which are infinite where they are open."""
        ranged = np.flatnonzero(~used & np.isfinite(ends).any(axis=0))
        largest = float(np.finfo(dtype).max)
        return cls(ranged, *np.clip(ends[:, ranged], -largest, largest)) if len(ranged) else None


@dataclass(frozen=True, eq=False)
class Columns:
    """A *raw row* holds numbers, indices of categories, and NaN for gaps."""

    sizes: np.ndarray  # [c] how many categories a column lists; 0 for a numeric one
    gaps: np.ndarray  # [c] whether it accepts NaN
    fill: np.ndarray  # [c] a numeric column's value in a gap, exact in the file's type
    unused: np.ndarray | None = None  # [c] whether it has no feature; `decode` gives it its fill
    limits: Limits | None = None

    @classmethod
    def plain(cls, count: int) -> "Columns":
        return cls(np.zeros(count, np.int64), np.zeros(count, bool), np.zeros(count))

    @classmethod
    def of(cls, X: np.ndarray, sizes: Sequence[int], dtype: str) -> "Columns | None":
        """None where every column is a plain number."""
        gaps, fill = np.isnan(X.min(axis=0)), np.zeros(X.shape[1])
        if not (gaps.any() or any(sizes)):
            return None
        for j in np.flatnonzero(gaps & np.equal(sizes, 0)):
            present = X[~np.isnan(X[:, j]), j]
            fill[j] = np.median(present) if len(present) else 0
        return cls(np.array(sizes, np.int64), gaps, to_grid(fill, dtype))

    @property
    def used(self) -> np.ndarray:
        return np.ones(len(self.sizes), bool) if self.unused is None else ~self.unused

    def levels(self, column: int) -> list[int]:
        """A categorical column's indices. A gap is one more category."""
        indices = list(range(self.sizes[column]))
        return [*indices, GAP] if self.gaps[column] else indices

    @cached_property
    def _features(self) -> np.ndarray:
        features = []
        for j in np.flatnonzero(self.used).tolist():
            codes = self.levels(j)
            if not self.sizes[j]:
                codes.insert(0, VALUE)
            elif len(codes) == 2:
                del codes[0]  # of two categories, the second's indicator says all
            features += [(j, code) for code in codes]
        return np.array(features).T

    @property
    def source(self) -> np.ndarray:
        """[d]: the column of each feature, ascending."""
        return np.asarray(self._features[0])

    @property
    def codes(self) -> np.ndarray:
        """[d]: `VALUE`, `GAP` or a category's index."""
        return np.asarray(self._features[1])

    @property
    def indicators(self) -> np.ndarray:
        return np.asarray(self.codes != VALUE)

    def accepts(self, X: np.ndarray) -> np.ndarray:
        """[N, c]: whether each raw cell is one that its column can hold."""
        listed = (X >= 0) & (self.sizes > X) & (np.floor(X) == X)
        return np.where(np.isnan(X), self.gaps, np.where(self.sizes > 0, listed, np.isfinite(X)))

    def off_limits(self, X: np.ndarray) -> np.ndarray:
        """[N, c]: whether each raw cell is unused, and yet outside a stated range."""
        outside = np.zeros(X.shape, bool)
        if limits := self.limits:
            cells = X[:, limits.columns]
            outside[:, limits.columns] = (cells < limits.low) | (cells > limits.high)
        return outside

    def encode(self, X: np.ndarray) -> np.ndarray:
        """Raw rows → features. Those of a bad cell are NaN, and all of a row that is off limits."""
        features, codes = np.asarray(X, np.float64).take(self.source, axis=1), self.codes
        absent = np.isnan(features)
        hits = np.where(codes == GAP, absent, features == codes)
        np.copyto(features, self.fill[self.source], where=absent)
        np.copyto(features, hits, where=self.indicators)
        features[~self.accepts(X)[:, self.source]] = np.nan
        features[self.off_limits(X).any(axis=1)] = np.nan
        return features

    def decode(self, features: np.ndarray) -> np.ndarray:
        """Any points among the features → the raw rows with the nearest indicators."""
        X = np.tile(self.fill, (len(features), 1))
        parts = np.split(features, np.flatnonzero(np.diff(self.source)) + 1, axis=1)
        for j, part in zip(np.flatnonzero(self.used).tolist(), parts, strict=True):
            if not self.sizes[j]:
                X[:, j] = np.where(self.gaps[j] & (part[:, -1] > 0.5), np.nan, part[:, 0])
                continue
            levels = np.array(self.levels(j))
            codes = levels[1 * (part[:, 0] > 0.5) if len(levels) == 2 else part.argmax(axis=1)]
            X[:, j] = np.where(codes == GAP, np.nan, codes)
        return X
