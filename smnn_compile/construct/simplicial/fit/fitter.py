"""Fit vertices in one metric, in coordinates of about unit size."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import expit

from smnn_compile.construct.problem import Examples, outcomes, worth
from smnn_compile.construct.simplicial.fit import agreement, descend
from smnn_compile.construct.simplicial.fit.budget import REHEARSAL_SHARE, TRIAL_SHARE, Budget
from smnn_compile.construct.simplicial.fit.curves import box_of
from smnn_compile.construct.simplicial.fit.margins import LabelledVertices, TrainingBand, margins
from smnn_compile.construct.simplicial.fit.thinning import thinned
from smnn_compile.construct.training.centres import k_means
from smnn_compile.construct.training.rows import MOST_SIZE, Batches, folds_needed, rows_to_train_on
from smnn_compile.construct.training.workers import side_by_side
from smnn_compile.geometry import norms
from smnn_compile.geometry.curves import Curves
from smnn_compile.geometry.neighbours import distance_keys, row_blocks
from smnn_compile.geometry.space import Box, Domain, Space

MOST_DIMENSIONS = 150
POLISH_SHARE = 0.35
# More vertices than this would learn wide rows by heart, so they descend with dropout.
CROWD = 2000
# Ranges are worth fitting for if at least this share of the cells is near a bound.
BOUNDED_CELLS = 0.02


@dataclass(frozen=True)
class FitRequest:
    count: int | None  # the number of vertices, or None to choose it
    most: int  # the most that may be chosen
    witness: bool  # the complex will be the witness complex, whose band the ranges can narrow
    triangulated: bool  # the scores of a Delaunay complex are fitted too
    seed: int
    effort: float
    curves: bool = False  # the columns may pass through curves


class Trial(NamedTuple):
    """A fit that can be resumed."""

    vertices: LabelledVertices
    scale: float  # the typical margin
    band_share: float  # how much of the band's width its loss sees


class Fitter:
    def __init__(
        self,
        space: Space,
        examples: Examples,
        fold: np.ndarray,
        request: FitRequest,
        curves: Curves | None = None,
    ) -> None:
        """Each fold from 0 up is held out in turn. With curves, a row is the centre of its box."""
        self.space, self.request, self.curves = space, request, curves
        self.rng = np.random.default_rng(request.seed)
        X, y, weights, _, states = examples
        X, half = (X, None) if curves is None else box_of(curves, space, X)
        Z, self.rows, self.similarity = rows_to_train_on(X, y, 1 / space.metric.scale)
        self.full = Z if _float32_resolves(Z) else Z.astype(float)
        self.y, self.weights, self.fold = y[self.rows], weights[self.rows], fold[self.rows]
        self.states = states[self.rows]
        self.k = int(y.max()) + 1
        self.full_band = self._band(self.full) if half is None else self._boxes(half)
        # Z and band are what the descent sees: the same, or their projections on a subspace.
        self.basis = _basis(Z, self.y) if self.full_band.is_round else None
        self.Z, self.band = self.full, self.full_band
        if self.basis is not None:
            self.Z = self.full @ self.basis
            self.band = TrainingBand(self.band.axes[: self.Z.shape[1]] * self._narrowing(), 2)
        self.budget = Budget(len(np.unique(self.states)), space.d, request.effort)

    @cached_property
    def batches(self) -> Batches:
        return Batches(self.Z, self.y, self.rng, self.weights, self.states)

    @cached_property
    def splits(self) -> list[tuple[Batches, np.ndarray]]:
        """For each fold, the rows to train on and the positions of the rest."""
        masks = (self.fold == fold for fold in range(self.fold.max() + 1))
        return [(self.batches.without(held), np.flatnonzero(held)) for held in masks if held.any()]

    @cached_property
    def held(self) -> np.ndarray:
        return np.concatenate([rows for _, rows in self.splits])

    def start(self, batches: Batches, count: int, band_share: float) -> Trial:
        vertices = LabelledVertices(*k_means(*batches.rows, count, batches.rng))
        return Trial(vertices, descend.typical_margin(vertices, batches, self.band), band_share)

    def trials(self, count: int, band_share: float) -> list[Trial]:
        """A short fit for each split."""

        def trial(fold: int) -> Trial:
            batches = self._own_batches(fold, count)
            start = self.start(batches, count, band_share)
            doing = f"trying {count:,} vertices"
            return self._train(start, batches, TRIAL_SHARE / self._sharing, doing)

        return side_by_side([partial(trial, fold) for fold in range(len(self.splits))])

    def rehearsals(self, starts: list[Trial], count: int) -> list[Trial]:
        """For each split, the final fit in fewer steps."""
        share = REHEARSAL_SHARE / self._sharing
        return side_by_side(
            [
                partial(self._resume, start, count, self._own_batches(fold, 0), share)
                for fold, start in enumerate(starts)
            ]
        )

    def final(self, start: Trial, count: int) -> Trial:
        """The full fit, on all the rows and lifted.

        Only a band that the ranges narrow gains from more descent outside the subspace. Even so a
        crowd does not: it would use the other features to learn the rows by heart.
        """
        trial = self._resume(start, count, self.batches, 1)
        trial = trial._replace(vertices=self.lifted(trial.vertices))
        narrowed = self.basis is not None and self.full_band.box is not None
        if narrowed and not self._is_crowd(trial.vertices):
            batches = self.batches.over(self.full)
            trial = self._train(trial, batches, POLISH_SHARE, "fitting the ranges", polish=True)
        return trial

    def lifted(self, vertices: LabelledVertices) -> LabelledVertices:
        """From the subspace, if there is one, to all the features."""
        if self.basis is None:
            return vertices
        return vertices._replace(points=vertices.points @ self.basis.T)

    def wins(self, trials: list[Trial]) -> np.ndarray:
        """How nearly each held-out row is answered correctly. It is smoothed, to be less noisy."""
        wins = []
        for (vertices, _, _), (_, held) in zip(trials, self.splits, strict=True):
            Z, y = self.Z[held], self.y[held]
            margin = margins(vertices, Z, y, self.band.at(held), self.band.retests[-1])[0]
            # Of a box's margin only the sign is exact, since most rivals get the test of its ball.
            won = expit(margin / self._blur) if self.band.half is None else 1.0 * (margin > 0)
            wins.append(won * self._agrees(vertices, Z, y))
        return np.concatenate(wins)

    def worths(self, vertices: LabelledVertices, rows: np.ndarray) -> np.ndarray:
        """What the answer to each of these rows is worth."""
        labels = self.answers(self.lifted(vertices), rows, self.full_band.retests[-1])
        return worth(*outcomes(labels, self.y[rows], self.k))

    def answers(self, vertices: LabelledVertices, rows: np.ndarray, retested: int) -> np.ndarray:
        """The label of each of these rows, with k for unknown. The vertices are lifted."""
        Z, band = self.full[rows], self.full_band.at(rows)
        blocks = row_blocks(len(Z) or 1, len(vertices.labels))
        nearest = np.concatenate(
            [distance_keys(Z[b], vertices.points).argmin(axis=1) for b in blocks]
        )
        guess = vertices.labels[nearest]
        clear = margins(vertices, Z, guess, band, retested)[0] > 0
        return np.where(clear & self._agrees(vertices, Z, guess), guess, self.k)

    def raw(self, vertices: LabelledVertices) -> LabelledVertices:
        return LabelledVertices(self.similarity.undo(vertices.points), vertices.labels)

    def _own_batches(self, fold: int, stream: int) -> Batches:
        """With a random stream that no other task draws from."""
        rng = np.random.default_rng([self.request.seed, stream, fold, 1])
        return self.splits[fold][0].drawn_by(rng)

    @property
    def _sharing(self) -> int:
        """The folds of a small table share the steps of one fit."""
        return min(len(self.splits), folds_needed(self.budget.rows))

    def _resume(self, trial: Trial, count: int, batches: Batches, share: float) -> Trial:
        band = self.band.times(trial.band_share)
        trial = trial._replace(vertices=thinned(trial.vertices, count, batches, band, trial.scale))
        return self._train(trial, batches, share, "fitting vertices")

    def _train(
        self, trial: Trial, batches: Batches, share: float, doing: str, polish: bool = False
    ) -> Trial:
        band, stage = (self.full_band, descend.POLISH) if polish else (self.band, descend.WHOLE)
        vertices = trial.vertices.copy()
        steps = self.budget.steps(len(vertices.labels), band, share)
        seen = band.times(trial.band_share)
        dropout = self._is_crowd(vertices)
        if dropout and share <= TRIAL_SHARE:
            # Each vertex needs its usual steps, or the trial would lose to a smaller one.
            steps = round(steps / descend.AWAKE)
        descend.descend(vertices, batches, seen, trial.scale, steps, stage, doing, dropout)
        if self.request.count is None:
            vertices = descend.without_idle(vertices, *batches.rows, band)
        if self.request.triangulated:
            rounds = max(6, int(60 * share))
            vertices = agreement.reconcile(
                self._own_space, vertices, batches, band, trial.scale, rounds
            )
        return trial._replace(vertices=vertices)

    def _is_crowd(self, vertices: LabelledVertices) -> bool:
        return self.basis is not None and len(vertices.labels) > CROWD

    @cached_property
    def _blur(self) -> float:
        """The width over which `wins` is smoothed. All trials share it, to compare fairly."""
        return descend.COLD * self.batches.spread() / 4

    def _agrees(
        self, vertices: LabelledVertices, Z: np.ndarray, y: np.ndarray
    ) -> np.ndarray | bool:
        if not self.request.triangulated:
            return True
        return agreement.Scores(self._own_space, vertices).leads(Z, y) > 0

    @cached_property
    def _own_space(self) -> Space:
        """Only its enclosure matters, which places the corners of a Delaunay complex."""
        own = Space.around(self.Z.astype(float), "none", 0.0, 2.0, "float64")
        # An outlier that was left out still pushes the corners away, but past 30 times the rows'
        # reach their distance hardly matters.
        near = own.domain.enclosure
        far = float(np.float32(min(self.space.domain.enclosure / self.similarity.size, 30 * near)))
        return replace(own, domain=Domain(far)) if far > 1.5 * near else own

    def _boxes(self, half: np.ndarray) -> TrainingBand:
        half = half[self.rows]
        half /= self.similarity.size
        np.minimum(half, MOST_SIZE, out=half)
        return TrainingBand.of_boxes(half.astype(self.full.dtype, copy=False))

    def _band(self, Z: np.ndarray) -> TrainingBand:
        moves, box = self.space.moves, self.space.domain.box
        axes = np.minimum(moves.radius / 2 * moves.units * self.similarity.factors, MOST_SIZE)
        # Rounded, like the rows, so that other units give the same numbers.
        band = TrainingBand(axes.astype(np.float32).astype(Z.dtype), moves.norm)
        # In norm inf a range is a curve that is flat beyond it.
        if box is None or not self.request.witness or moves.norm == np.inf:
            return band
        low, high = (
            self.similarity.apply(end).clip(-1e30, 1e30).astype(np.float32)
            for end in (box.low, box.high)
        )
        some = Z[:: len(Z) // 1000 + 1]
        near = np.minimum(some - low, high - some) < band.little_room
        return replace(band, box=Box(low, high)) if near.mean() > BOUNDED_CELLS else band

    def _narrowing(self) -> float:
        """The usual share of the band that the ranges leave, with class means for vertices.

        A row must not stand for its own vertex, as no bound hinders a move towards another row.
        """
        band = self.full_band
        if band.box is None:
            return 1.0
        means = _class_means(self.full, self.y)
        rows = self.rng.integers(len(self.y), size=500)
        rivals = (self.y[rows] + self.rng.integers(1, self.k, size=500)) % self.k
        v = means[self.y[rows]] - means[rivals]
        narrowed, plain = (np.sum(v * band.worst_move(v, Z)) for Z in (self.full[rows], None))
        return float(narrowed / plain) if plain else 1.0


def _class_means(Z: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.array([Z[np.flatnonzero(y == c)[:2000]].mean(axis=0) for c in range(y.max() + 1)])


def _basis(Z: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """Orthonormal directions that hold most of the variance and all class means, if few do.

    With every vertex in their span, a row's Euclidean margins are those of its projection.
    """
    if not 1.5 * MOST_DIMENSIONS < Z.shape[1] <= 4096:
        return None
    variances, directions = (part[..., ::-1] for part in np.linalg.eigh(Z.T @ Z))
    count = max(MOST_DIMENSIONS, np.searchsorted(np.cumsum(variances), 0.93 * variances.sum()))
    means = _class_means(Z, y)
    if count + len(means) > Z.shape[1] / 1.5:
        return None
    return np.asarray(np.linalg.qr(np.column_stack([directions[:, :count], *means]))[0])


def _float32_resolves(Z: np.ndarray) -> bool:
    """Whether products of rows keep the digits that tell near neighbours apart."""
    some = Z[:: len(Z) // 300 + 1].astype(float)
    gaps = pdist(some)
    nearby = np.quantile(gaps[gaps > 0], 0.01) if gaps.any() else 1.0
    return bool(norms.length(Z, 2).max() < 300 * nearby)
