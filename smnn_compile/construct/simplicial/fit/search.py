"""Fit vertices to rows, choosing their number on held-out rows if it is not given."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import expit

from smnn_compile.construct.simplicial.fit import agreement, descend
from smnn_compile.construct.simplicial.fit.margins import Vertices, margins
from smnn_compile.construct.training.rows import (
    MOST_SIZE,
    Batches,
    folds_by_class,
    rows_to_train_on,
)
from smnn_compile.geometry import norms
from smnn_compile.geometry.space import Domain, Space

MOST_DIMENSIONS, MOST_SIMPLICES = 150, 20_000
FOLDS, HELD_OUT_ROWS = 5, 1500
GROWTH = 3
# The multiply-adds to spend on a fit: a few seconds' worth on a small table, and more for each
# further row. Wide rows take more steps to learn from, so a cell's share grows with the width.
BASE_WORK, SMALL_TABLE_ROWS, WORK_PER_ROW, WORK_PER_CELL, MOST_WORK = (
    3.3e11,
    20_000,
    3e6,
    300,
    1.2e13,
)
# A larger model must answer this much more of the held-out rows to be worth its size.
WORTHWHILE = 0.001
HOPELESS = 0.01  # a fall this far below the best ends the search
CLEARLY = 0.02  # a lead of this and two standard errors is worth telling the user of
COMPARED_WORK = 1e9  # the multiply-adds to spend on finding that out
COSTLY = 600  # from this many vertices on, so does a step that gains nothing


@dataclass(frozen=True)
class Request:
    space: Space
    count: int | None  # the number of vertices, or None to choose it
    most: int  # the most that may be chosen
    triangulated: bool  # the scores will be a Delaunay complex's
    seed: int
    effort: float


def fit(
    X: np.ndarray, y: np.ndarray, spread: np.ndarray, request: Request
) -> tuple[Vertices, bool]:
    """Raw vertices for the metric that divides each column by its `spread`, and whether the rows
    themselves would clearly do better.
    """
    fitter = _Fitter(X, y, spread, request)
    count = request.count or fitter.best_count()
    return fitter.raw(fitter.final(count)[0]), fitter.rows_do_better(count)


class _Fitter:
    def __init__(self, X: np.ndarray, y: np.ndarray, spread: np.ndarray, request: Request) -> None:
        self.request, self.rng, space = request, np.random.default_rng(request.seed), request.space
        Z, self.y, self.similarity = rows_to_train_on(X, y, spread, self.rng)
        self.basis = _basis(Z, self.y) if space.norm == 2 else None
        Z = Z if self.basis is None else Z @ self.basis
        self.Z, self.k = Z if _float32_resolves(Z) else Z.astype(float), int(self.y.max()) + 1
        self.wins: dict[int, list[np.ndarray]] = {}  # by number of vertices, for each split
        self.most = max(self.k, min(request.most, len(Z) // 4))
        more_rows = WORK_PER_ROW * max(0, len(Z) - SMALL_TABLE_ROWS)
        more_features = WORK_PER_CELL * X.shape[1] * len(Z) * X.shape[1]
        self.work = min(BASE_WORK + more_rows + more_features, MOST_WORK)

        size = self.similarity.size
        target = np.float32(min(space.radius / 2 / size, MOST_SIZE))
        self.goal = descend.Goal(float(target), space.norm)
        own = Space.around(Z.astype(float), "none", 2 * self.goal.target, space.norm, "float64")
        # An outlier that was left out still pushes the complex's corners away. Far is far enough.
        near = own.domain.enclosure
        far = float(np.float32(min(space.domain.enclosure / size, 30 * near)))
        self.space = replace(own, domain=Domain(far)) if far > 1.5 * near else own

    def raw(self, vertices: Vertices) -> Vertices:
        points = vertices.points if self.basis is None else vertices.points @ self.basis.T
        return Vertices(self.similarity.undo(points), vertices.labels)

    @cached_property
    def splits(self) -> list[tuple[Batches, np.ndarray]]:
        """Rows to train on and a mask of the rest, for as many folds as hold out enough rows."""
        fold = folds_by_class(self.y, FOLDS, self.rng)
        wanted = min(FOLDS, -(-HELD_OUT_ROWS * FOLDS // len(fold)))
        masks = (fold == f for f in range(wanted) if f in fold)
        return [(Batches(self.Z[~held], self.y[~held], self.rng), held) for held in masks]

    def final(self, count: int) -> tuple[Vertices, float]:
        batches = Batches(self.Z, self.y, self.rng)
        return self._train(batches, count, self._steps(count), 40, "fitting vertices")

    def best_count(self) -> int:
        if not self.splits:
            return self.k
        rungs = int(np.ceil(np.log(self.most / self.k) / np.log(GROWTH))) + 1
        scores: dict[int, float] = {}
        for count in np.geomspace(self.k, self.most, rungs).round().astype(int).tolist():
            scores[count] = self._held_out_score(count)
            if _settled(list(scores.values()), count):
                break
        return list(scores)[best_rung(np.array(list(scores.values())))]

    def rows_do_better(self, count: int) -> bool:
        """Whether the rows as vertices beat this many fitted ones on held-out rows."""
        if count not in self.wins:
            return False
        gains = []
        for (batches, held), ours in zip(self.splits, self.wins[count], strict=True):
            some = slice(None, None, int(len(ours) * batches.Z.size / COMPARED_WORK) + 1)
            order = np.argsort(batches.y)
            rows = Vertices(batches.Z[order], batches.y[order])
            margin = margins(rows, self.Z[held][some], self.y[held][some], self.goal.norm)[0]
            gains.append(1.0 * (margin > self.goal.target) - (ours[some] > 0.5))
        gain = np.concatenate(gains)
        return bool(gain.mean() > CLEARLY + 2 * gain.std() / np.sqrt(len(gain)))

    def _trial(self, batches: Batches, count: int) -> tuple[Vertices, float]:
        steps = max(150, self._steps(count) // (6 * len(self.splits)))
        return self._train(batches, count, steps, 6, f"trying {count:,} vertices")

    def _held_out_score(self, count: int) -> float:
        """The share answered correctly, smoothed a little so that it is less noisy."""
        wins = self.wins[count] = []
        for batches, held in self.splits:
            vertices, scale = self._trial(batches, count)
            Z, y = self.Z[held], self.y[held]
            margin = margins(vertices, Z, y, self.goal.norm)[0]
            won = expit((margin - self.goal.target) / (descend.COLD * scale / 2))
            if self.request.triangulated:
                won *= agreement.Scores(self.space, vertices).leads(Z, y) > 0
            wins.append(won)
        return float(np.concatenate(wins).mean())

    @property
    def _pair_work(self) -> int:
        """For a row and a vertex. Passes over the margins cost as much as 150 more features."""
        return self.Z.shape[1] + 150

    def _steps(self, count: int) -> int:
        affordable = self.work / (descend.BATCH * (count + 200) * self._pair_work)
        useful = min(len(self.Z) + 300, 3000 + 20 * count)
        return int(max(300, min(affordable, useful) * self.request.effort))

    def _train(
        self, batches: Batches, count: int, steps: int, rounds: int, doing: str
    ) -> tuple[Vertices, float]:
        vertices = descend.k_means(batches.Z, batches.y, count, self.rng)
        scale = descend.descend(vertices, batches, self.goal, steps, doing)
        if self.request.count is None:
            vertices = descend.without_idle(vertices, batches.Z, batches.y, self.goal.norm)
        if self.request.triangulated:
            vertices = agreement.reconcile(self.space, vertices, batches, self.goal, scale, rounds)
        return vertices, scale


def best_rung(scores: np.ndarray) -> int:
    """The first of these held-out scores, for ever more vertices, that is as good as any."""
    # The true curve is smooth, so a rung's neighbours tell something about it.
    smoothed = np.convolve(np.pad(scores, 1, "edge"), [0.2, 0.6, 0.2], "valid")
    smoothed = np.maximum(smoothed, scores - WORTHWHILE)
    # Smoothing flatters the last rung, which has no worse one after it. It must show its own gain.
    if len(scores) > 1 and scores[-1] < scores[:-1].max() + WORTHWHILE:
        smoothed = smoothed[:-1]
    return int(np.argmax(smoothed >= smoothed.max() - WORTHWHILE))


def _settled(scores: list[float], count: int) -> bool:
    """Whether more vertices than `count`, which got the last of these scores, promise nothing."""
    *earlier, last = scores
    if max(scores) > 1 - WORTHWHILE or len(scores) <= 2:
        return max(scores) > 1 - WORTHWHILE
    # A curve that has not yet risen may only need many more.
    levelled = scores[0] + HOPELESS < last < max(earlier) + WORTHWHILE and count >= COSTLY
    return levelled or last < max(earlier) - HOPELESS


def _basis(Z: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """Orthonormal directions that hold most of the variance and all class means, if few do.

    With every vertex in their span, a row's Euclidean margins are those of its projection.
    """
    if not 1.5 * MOST_DIMENSIONS < Z.shape[1] <= 4096:
        return None
    variances, directions = (part[..., ::-1] for part in np.linalg.eigh(Z.T @ Z))
    count = max(MOST_DIMENSIONS, np.searchsorted(np.cumsum(variances), 0.93 * variances.sum()))
    means = [Z[np.flatnonzero(y == label)[:2000]].mean(axis=0) for label in range(y.max() + 1)]
    if count + len(means) > Z.shape[1] / 1.5:
        return None
    return np.asarray(np.linalg.qr(np.column_stack([directions[:, :count], *means]))[0])


def _float32_resolves(Z: np.ndarray) -> bool:
    """Whether products of rows keep the digits that tell near neighbours apart."""
    some = Z[:: len(Z) // 300 + 1].astype(float)
    gaps = pdist(some)
    nearby = np.quantile(gaps[gaps > 0], 0.01) if gaps.any() else 1.0
    return bool(norms.length(Z, 2).max() < 300 * nearby)
