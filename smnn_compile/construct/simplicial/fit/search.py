"""Choose the metric, the curves and the number of vertices on held-out rows, and fit them."""

from functools import partial
from typing import NamedTuple

import numpy as np

from smnn_compile.construct.problem import (
    WORTHWHILE,
    Examples,
    HeldOut,
    Rival,
    beats,
    clearly_better,
    falls_short,
    outcomes,
    worth,
)
from smnn_compile.construct.simplicial.fit.curves import candidate_curves
from smnn_compile.construct.simplicial.fit.descend import CENTRED, WHOLE_BAND
from smnn_compile.construct.simplicial.fit.fitter import FitRequest, Fitter, Trial
from smnn_compile.construct.simplicial.fit.ladder import Ladder, Rung
from smnn_compile.construct.simplicial.fit.margins import LabelledVertices
from smnn_compile.construct.training.metrics import candidate_spaces
from smnn_compile.construct.training.rows import sample_and_folds
from smnn_compile.construct.training.workers import side_by_side
from smnn_compile.geometry.curves import Curves
from smnn_compile.geometry.space import Space

GROWTH = 3  # each size tried has about this many times the vertices of the last
SURPLUS = 2.5  # the full fit starts from the trial with about this many times its vertices
GIVEN_UP = 0.25  # a class with less than this share right may have been given up
COMPARED_WORK = 1e9  # the multiply-adds to spend on trying the rows as vertices


class Fit(NamedTuple):
    space: Space
    vertices: LabelledVertices  # raw, or among the curved features
    retested: int
    held_out: HeldOut | None
    rows_do_better: bool  # as vertices, on the held-out rows
    curves: Curves | None = None


class Search:
    """`choose_metric` comes first. It needs no rival, so it can run beside the rival's search."""

    def __init__(self, space: Space, examples: Examples, request: FitRequest) -> None:
        self.request, self.k = request, int(examples.y.max()) + 1
        self.spaces = candidate_spaces(space, examples.X)
        self.sample, self.fold = sample_and_folds(examples, np.random.default_rng(request.seed))
        self.examples = examples.take(self.sample)
        self.counts = _counts_to_try(self.k, request, self.examples)
        self.fitter = Fitter(self.spaces[0], self.examples, self.fold, request)
        self.ladder: Ladder | None = None

    def choose_metric(self) -> None:
        """The first few rungs are cheap, and enough to tell the metrics apart."""
        if not self.fitter.splits:
            return
        others = [
            Fitter(space, self.examples, self.fold, self.request) for space in self.spaces[1:]
        ]
        ladders = [Ladder(fitter, self.counts) for fitter in (self.fitter, *others)]
        climbed = side_by_side([partial(ladder.climb, 3) for ladder in ladders])
        for ladder, rungs in zip(ladders, climbed, strict=True):
            ladder.rungs = rungs
        self._follow(max(ladders, key=lambda ladder: ladder.scores.max()))

    def fit(self, rival: Rival | None) -> Fit | None:
        """None if the held-out rows prefer the rival."""
        if self.ladder is None:  # no rows can be held out
            fitter, size = self.fitter, self.counts[0]
            final = fitter.final(fitter.start(fitter.batches, size, WHOLE_BAND), size)
            return Fit(fitter.space, fitter.raw(final.vertices), 0, None, False)
        bar = self._bar(self.ladder, rival) if rival else 0.0
        if self.request.curves and not self.ladder.cannot_reach(bar):
            self._follow(_with_best_curves(self.ladder, self.examples, self.fold))
        ladder = self.ladder
        ladder.climb(len(self.counts), bar)
        size = ladder.size()
        alike, start = ladder.nearest(size), ladder.nearest(SURPLUS * size)
        if (safer := _safest(ladder, alike)) is not alike:
            size, alike, start = safer.size, safer, safer
        if rival and self._yields(ladder, alike, rival):
            return None
        return self._finished(start.trials, size)

    def _follow(self, ladder: Ladder) -> None:
        """This frees the other fitters' copies of the rows."""
        self.ladder, self.fitter = ladder, ladder.fitter

    def _worths(self, rival: Rival) -> np.ndarray:
        """Of its answers to our held-out rows."""
        fitter, (rows, labels) = self.fitter, rival.held_out
        order = np.argsort(rows)
        at = order[rows.searchsorted(self.sample[fitter.rows[fitter.held]], sorter=order)]
        return worth(*outcomes(labels[at], fitter.y[fitter.held], fitter.k))

    def _bar(self, ladder: Ladder, rival: Rival) -> float:
        """The share right below which the rival clearly leads."""
        right = float(ladder.shares @ (self._worths(rival) == 1))
        return right - 2 * ladder.error_of(right)

    def _yields(self, ladder: Ladder, rung: Rung, rival: Rival) -> bool:
        """Whether the rival does better than this rung, or nearly as well with fewer vertices."""
        ours, theirs = rung.worths, self._worths(rival)
        shares, states = ladder.shares, ladder.states
        if clearly_better(ours, theirs, shares, states):
            return False
        # A rival that answers one class may have dropped every feature, and so rank no rows.
        if _given_up(self.fitter, theirs == 1) >= self.k - 1:
            return clearly_better(theirs == 1, ours == 1, shares, states)
        # Curves cost time, as vertices do. A short fit understates many vertices, so they pay less.
        handicap = ladder.price * (2 - np.log2(rung.size / rival.vertices)) / 4
        return bool(shares @ (theirs == 1) > shares @ (ours == 1) + handicap)

    def _finished(self, starts: list[Trial], size: int) -> Fit:
        """The final vertices see every row, so a shorter fit without each fold is tested."""
        fitter, held = self.fitter, self.fitter.held
        (full,), trials = side_by_side(
            [lambda: [fitter.final(starts[0], size)], lambda: fitter.rehearsals(starts, size)]
        )
        final = full.vertices
        retested, labels = _worth_retesting(fitter, trials)
        tested = HeldOut(fitter.rows[held], labels)
        if falls_short(fitter.answers(final, held, retested), tested, self.examples, self.k):
            best = max(trials, key=lambda t: fitter.weights[held] @ fitter.worths(t.vertices, held))
            final = fitter.lifted(best.vertices)
        better = _rows_do_better(fitter, labels == fitter.y[held])
        held_out = HeldOut(self.sample[tested.rows], labels)
        return Fit(fitter.space, fitter.raw(final), retested, held_out, better, fitter.curves)


def _safest(ladder: Ladder, best: Rung) -> Rung:
    """A few more right answers may have been bought by turning many unknowns into wrong ones."""
    others = list(ladder.rungs)
    if ladder.fitter.band.axes.any() and _given_up(ladder.fitter, best.wins):
        others.append(ladder.tried(best.size, CENTRED))
    for other in others:
        if clearly_better(other.worths, best.worths, ladder.shares, ladder.states):
            best = other
    return best


def _given_up(fitter: Fitter, wins: np.ndarray) -> int:
    """How many classes are seldom right."""
    y = fitter.y[fitter.held]
    return int((np.bincount(y, wins) < GIVEN_UP * np.bincount(y)).sum())


def _with_best_curves(straight: Ladder, examples: Examples, fold: np.ndarray) -> Ladder:
    """Each candidate gets one trial, of the best size so far. Curves cost time, so must gain.

    Smoothed wins would not do here, as curves change the distances over which they are smoothed.
    """
    space, request = straight.fitter.space, straight.fitter.request
    top = straight.rungs[straight.scores.argmax()]
    held = straight.fitter.rows[straight.fitter.held]

    def right_in(ladder: Ladder, rung: Rung) -> np.ndarray:
        rows = ladder.fitter.rows[ladder.fitter.held]
        return np.isin(held, rows[rung.worths == 1])

    plain = right_in(straight, top)
    candidates = candidate_curves(space, examples.X)
    fitters = [Fitter(space, examples, fold, request, curves) for curves in candidates]
    # Behind some curves, every held-out row may be wild.
    ladders = [Ladder(fitter, straight.counts) for fitter in fitters if fitter.splits]
    rungs = side_by_side([partial(ladder.tried, top.size) for ladder in ladders])
    best, lead = straight, 0.0
    for ladder, rung in zip(ladders, rungs, strict=True):
        ladder.rungs = [rung]
        right = right_in(ladder, rung)
        gain = straight.shares @ (1.0 * right - plain)
        if gain > lead and beats(right, plain, straight.shares, straight.states):
            best, lead = ladder, gain
    return best


def _counts_to_try(k: int, request: FitRequest, examples: Examples) -> list[int]:
    """From one vertex for each class up to the most, or to one for every four independent rows."""
    if request.count:
        return [request.count]
    most = max(k, min(request.most, examples.state_count // 4))
    rungs = int(np.ceil(np.log(most / k) / np.log(GROWTH))) + 1
    return [round(count) for count in np.geomspace(k, most, rungs)]


def _worth_retesting(fitter: Fitter, trials: list[Trial]) -> tuple[int, np.ndarray]:
    """The fewest second tests that give nearly all they can, and the held-out labels with them."""
    counts = fitter.full_band.retests
    tests = [
        (fitter.lifted(t.vertices), rows)
        for t, (_, rows) in zip(trials, fitter.splits, strict=True)
    ]
    labels = [np.concatenate([fitter.answers(*test, n) for test in tests]) for n in counts]
    right = np.mean(labels == fitter.y[fitter.held], axis=1)
    # Any second test at all doubles the file's time, and further ones add little.
    allowed = np.where(np.equal(counts, 0), WORTHWHILE, WORTHWHILE / 4)
    fewest = int(np.argmax(right >= right.max() - allowed))
    return counts[fewest], labels[fewest]


def _rows_do_better(fitter: Fitter, right: np.ndarray) -> bool:
    """Whether the rows, as vertices, clearly beat a fit that is right on these held-out rows."""
    # Those vertices would have no curves, so this fitter cannot try them.
    if fitter.curves is not None:
        return False
    # A band that is not round needs the span of every pair of rows.
    if not fitter.band.is_round and fitter.full.size * len(fitter.Z) > COMPARED_WORK:
        return False
    stride = int(len(right) * fitter.full.size / COMPARED_WORK + 1)
    asked = slice(None, None, stride)
    held = fitter.held[asked]
    theirs = []
    for batches, rows in fitter.splits:
        vertices = LabelledVertices(fitter.full[batches.drawable], fitter.y[batches.drawable])
        theirs.append(fitter.answers(vertices, held[np.isin(held, rows)], 0))
    return clearly_better(
        np.concatenate(theirs) == fitter.y[held],
        right[asked],
        fitter.weights[held],
        fitter.states[held],
    )
