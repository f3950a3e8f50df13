"""Planes through the user's columns, on which a model can be drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from smnn_compile.geometry.space import Space

RIDGE = 1e-3  # keeps the discriminants defined where columns repeat each other
MOST_SETTINGS = 8  # of the categories, to try on each plane


@dataclass(frozen=True, eq=False)
class Plane:
    """The row at the place t is origin + t·directions. A row's place is (x − origin)·projection."""

    origin: np.ndarray  # [c]
    directions: np.ndarray  # [2, c]
    projection: np.ndarray  # [c, 2]
    columns: tuple[int, ...] = ()  # a slice's own columns
    names: tuple[str, ...] = ()  # a tilted plane's axes

    def places(self, X: np.ndarray) -> np.ndarray:
        """[N, 2]. A row with a gap on a slice's axis has no place."""
        places = np.nan_to_num(X - self.origin) @ self.projection
        places[np.isnan(X[:, list(self.columns)]).any(axis=1)] = np.nan
        return np.asarray(places)

    def rows(self, places: np.ndarray, space: Space) -> np.ndarray:
        rows = self.origin + places @ self.directions
        rows = np.where(categorical(space), np.round(rows), rows)
        if self.columns:
            return rows
        # A tilted plane soon leaves some column's range, and would be unknown all over.
        return np.asarray(np.clip(rows, *space.column_ends))


def categorical(space: Space) -> np.ndarray:
    return space.columns.sizes > 0 if space.columns else np.zeros(space.d, bool)


def typical_row(space: Space, X: np.ndarray) -> np.ndarray:
    """Each column's commonest category, or its median, or a gap if that is most of it."""
    row = np.full(X.shape[1], np.nan)
    for j, is_category in enumerate(categorical(space)):
        if is_category:
            values, counts = np.unique(X[:, j], return_counts=True)
            row[j] = values[counts.argmax()]
        elif np.isnan(X[:, j]).mean() <= 0.5:
            row[j] = np.nanmedian(X[:, j])
    return row


def sliced(through: np.ndarray, columns: Sequence[int]) -> Plane:
    origin, directions = through.copy(), np.zeros((2, len(through)))
    origin[list(columns)] = 0
    directions[range(len(columns)), list(columns)] = 1
    return Plane(origin, directions, directions.T, tuple(columns))


def candidates(space: Space, X: np.ndarray, y: np.ndarray) -> list[Plane]:
    """A slice along the two most telling columns, then planes tilted through the numeric ones."""
    through = typical_row(space, X)
    filled = np.where(np.isnan(X), np.nan_to_num(through), X)
    mean, varies = filled.mean(axis=0), (np.ptp(filled, axis=0) > 0) & space.used
    spread = np.where(varies, filled.std(axis=0), 1)
    Z = (filled - mean) / spread
    # Each class counts alike, so that a rare one is in the picture too.
    means = np.array([Z[y == c].mean(axis=0) for c in np.unique(y)])
    telling = np.argsort(-(means.var(axis=0) + varies) * space.used, kind="stable")[:2]
    planes = [sliced(through, sorted(telling.tolist()))]

    free = np.flatnonzero(varies & ~categorical(space) & ~np.isnan(through))
    if len(free) < 3:
        return planes
    for scores, names in _scores(Z[:, free], means[:, free]):
        origin, directions = through.copy(), np.zeros((2, len(through)))
        origin[free], projection = mean[free], np.zeros((len(through), 2))
        projection[free] = scores / spread[free, None]
        # At each place stands the row that regression on the places expects there.
        pattern = np.linalg.lstsq(Z[:, free] @ scores, Z[:, free], rcond=None)[0]
        directions[:, free] = pattern * spread[free]
        planes.append(Plane(origin, directions, projection, names=names))
    return planes


def with_other_categories(
    planes: Sequence[Plane], space: Space, X: np.ndarray, y: np.ndarray
) -> list[Plane]:
    """The planes, then each with the categories that are commonest in one of the classes.

    A class may never occur with the categories that are commonest overall.
    """
    found, held = list(planes), categorical(space) & space.used
    for c in np.unique(y)[: MOST_SETTINGS * held.any()]:
        usual = typical_row(space, X[y == c])
        for plane in planes:
            origin = np.where(held & ~plane.directions.any(axis=0), usual, plane.origin)
            found.append(replace(plane, origin=origin))
    return found


def _scores(Z: np.ndarray, means: np.ndarray) -> list[tuple[np.ndarray, tuple[str, str]]]:
    """Maps [d, 2] from standardized rows to places: Fisher's discriminants, and the principal
    components, which show a class that surrounds another."""
    _, sizes, axes = np.linalg.svd(Z / np.sqrt(len(Z)), full_matrices=False)
    if len(sizes) < 2 or sizes[1] < RIDGE:
        return []
    whiten = axes.T / np.sqrt(sizes**2 + RIDGE)
    found = [(whiten[:, :2], ("principal component 1", "principal component 2"))]
    if len(means) < 2:
        return found
    first, second = np.linalg.svd((means - means.mean(axis=0)) @ whiten, full_matrices=False)[2][:2]
    name = "discriminant 2"
    if len(means) == 2:
        # Two classes have one discriminant. The other axis is the widest one across it.
        rest = np.diag(sizes) - np.outer(sizes * first, first)
        second, name = np.linalg.svd(rest)[2][0], "principal component across it"
    return [(whiten @ np.column_stack([first, second]), ("discriminant 1", name)), *found]
