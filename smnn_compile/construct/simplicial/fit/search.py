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
    fewest_unbeaten,
    outcomes,
    price_of,
    standard_error,
    worth,
)
from smnn_compile.construct.simplicial.fit.budget import TRIAL_SHARE
from smnn_compile.construct.simplicial.fit.curves import candidate_curves
from smnn_compile.construct.simplicial.fit.descend import CENTRED, WHOLE_BAND
from smnn_compile.construct.simplicial.fit.fitter import FitRequest, Fitter, Trial
from smnn_compile.construct.simplicial.fit.margins import LabelledVertices
from smnn_compile.construct.training.metrics import candidate_spaces
from smnn_compile.construct.training.rows import sample_and_folds
from smnn_compile.construct.training.workers import ahead, side_by_side
from smnn_compile.geometry.curves import Curves
from smnn_compile.geometry.space import Space

GROWTH = 3  # each size tried has about this many times the vertices of the last
HOPELESS = 0.01  # a fall this far below the best ends the search
# From this many vertices on, stop at the first size that gains nothing. It takes more if the fits
# are still nearer the constant's score than a perfect one, as on a chequerboard.
COSTLY, COSTLY_WHILE_POOR = 30, 250
UNDERSTATED = 100  # a short fit of more vertices than this does worse than its full one will
GIVEN_UP = 0.25  # a class with less than this share right may have been given up
COMPARED_WORK = 1e9  # the multiply-adds to spend on trying the rows as vertices
# The shares of a fit's steps that follow its trial: without the held-out rows, and with them.
BEFORE_TEST, AFTER_TEST = 0.35, 0.8


class Fit(NamedTuple):
    space: Space
    vertices: LabelledVertices  # raw, or among the curved features
    retested: int
    held_out: HeldOut | None
    rows_do_better: bool  # as vertices, on the held-out rows
    curves: Curves | None = None


class _Rung(NamedTuple):
    """The trials of one size, and how they do on each held-out row."""

    size: int
    trials: list[Trial]
    wins: np.ndarray
    worths: np.ndarray


class _Ladder:
    """One metric's trials, for ever more vertices."""

    def __init__(self, fitter: Fitter, counts: list[int]) -> None:
        self.fitter, self.counts = fitter, counts
        self.shares = fitter.weights[fitter.held] / fitter.weights[fitter.held].sum()
        self.states = fitter.states[fitter.held]
        self.rungs: list[_Rung] = []  # of consecutive counts

    def tried(self, count: int, band_share: float = WHOLE_BAND) -> _Rung:
        fitter = self.fitter
        trials = fitter.trials(count, band_share)
        tests = zip(trials, fitter.splits, strict=True)
        worths = np.concatenate([fitter.worths(t.vertices, rows) for t, (_, rows) in tests])
        return _Rung(count, trials, fitter.wins(trials), worths)

    def right(self, rung: _Rung, rows: int) -> np.ndarray:
        """[rows]: 1 for each example that is held out, and right in these trials."""
        fitter, right = self.fitter, np.zeros(rows)
        right[fitter.rows[fitter.held]] = rung.worths == 1
        return right

    @property
    def scores(self) -> np.ndarray:
        return np.array([self.shares @ rung.wins for rung in self.rungs])

    def climb(self, most_rungs: int, bar: float = 0.0) -> list[_Rung]:
        done = self.rungs[-1].size if self.rungs else 0
        counts = [count for count in self.counts[:most_rungs] if count > done]
        with ahead([partial(self.tried, count) for count in counts]) as rungs:
            for _ in counts:
                if self.rungs and (self._settled() or self.cannot_reach(bar)):
                    break
                self.rungs.append(next(rungs))
        return self.rungs

    def cannot_reach(self, bar: float) -> bool:
        """Whether this share right would be missed if the last rung's gain came twice more."""
        if not bar or len(self.rungs) < 3:
            return False
        rights = [self.shares @ (rung.worths == 1) for rung in self.rungs]
        return bool(max(rights) + 2 * max(rights[-1] - rights[-2], 0) < bar)

    def bar_of(self, rival: Rival, sample: np.ndarray) -> float:
        """The share right below which the rival clearly leads."""
        # The shares may sum to a rounding more than 1.
        right = min(self.shares @ (self._rival_worths(rival, sample) == 1), 1.0)
        return float(
            right - 2 * standard_error(self.shares, self.states) * (right * (1 - right)) ** 0.5
        )

    def best(self) -> _Rung:
        """The fewest vertices that do as well as any, unless another trial is clearly better."""
        # A ladder behind curves starts part of the way up.
        for count in reversed(self.counts[: self.counts.index(self.rungs[0].size)]):
            if self._choice() > 0:
                break
            self.rungs.insert(0, self.tried(count))
        best = self.rungs[self._choice()]
        others = list(self.rungs)
        if self.fitter.band.axes.any() and self._given_up(best.wins):
            others.append(self.tried(best.size, CENTRED))
        # A few more right answers may have been bought by turning many unknowns into wrong ones.
        for other in others:
            if clearly_better(other.worths, best.worths, self.shares, self.states):
                best = other
        return best

    def yields(self, rung: _Rung, rival: Rival, sample: np.ndarray) -> bool:
        """Whether the rival does better than this rung, or nearly as well with fewer vertices."""
        ours, theirs = rung.worths, self._rival_worths(rival, sample)
        if clearly_better(ours, theirs, self.shares, self.states):
            return False
        # A rival that answers one class may have dropped every feature, and so rank no rows.
        if self._given_up(theirs == 1) >= self.fitter.k - 1:
            return clearly_better(theirs == 1, ours == 1, self.shares, self.states)
        vertices = len(rung.trials[0].vertices.labels)
        price = price_of(vertices, rival.vertices)
        if price > 1 and vertices <= UNDERSTATED:
            return not beats(ours == 1, theirs == 1, self.shares, self.states, price - 1)
        return beats(theirs == 1, ours == 1, self.shares, self.states)

    def _rival_worths(self, rival: Rival, sample: np.ndarray) -> np.ndarray:
        fitter, (rows, labels) = self.fitter, rival.held_out
        order = np.argsort(rows)
        at = order[rows.searchsorted(sample[fitter.rows[fitter.held]], sorter=order)]
        return worth(*outcomes(labels[at], fitter.y[fitter.held], fitter.k))

    def _given_up(self, wins: np.ndarray) -> int:
        """How many classes are seldom right."""
        y = self.fitter.y[self.fitter.held]
        return int((np.bincount(y, wins) < GIVEN_UP * np.bincount(y)).sum())

    def _choice(self) -> int:
        counts, wins = [rung.size for rung in self.rungs], [rung.wins for rung in self.rungs]
        return fewest_unbeaten(counts, wins, self.shares, self.states)

    def _settled(self) -> bool:
        """Whether more vertices than the last rung has promise nothing."""
        scores = self.scores
        if scores.max() > 1 - WORTHWHILE:
            return True
        count = self.rungs[-1].size
        if len(scores) == 1 or self.counts.index(count) < 2:
            return False
        best = scores[:-1].max()
        if scores[-1] < best - HOPELESS - 0.3 * standard_error(self.shares, self.states):
            return True
        constant = np.bincount(self.fitter.y[self.fitter.held], self.shares).max()
        costly = COSTLY if best > (1 + constant) / 2 else COSTLY_WHILE_POOR
        return bool(count >= costly and scores[-1] < best + WORTHWHILE)


class Search:
    """`choose_metric` comes first. It needs no rival, so it can run beside the rival's search."""

    def __init__(self, space: Space, examples: Examples, request: FitRequest) -> None:
        self.request, self.k = request, int(examples.y.max()) + 1
        self.spaces = candidate_spaces(space, examples.X)
        self.sample, self.fold = sample_and_folds(examples, np.random.default_rng(request.seed))
        self.examples = examples.take(self.sample)
        self.counts = _counts_to_try(self.k, request, self.examples)
        self.fitter = Fitter(self.spaces[0], self.examples, self.fold, request)
        self.ladder: _Ladder | None = None

    def choose_metric(self) -> None:
        """The first few rungs are cheap, and enough to tell the metrics apart."""
        if not self.fitter.splits:
            return
        others = [
            Fitter(space, self.examples, self.fold, self.request) for space in self.spaces[1:]
        ]
        ladders = [_Ladder(fitter, self.counts) for fitter in (self.fitter, *others)]
        climbed = side_by_side([partial(ladder.climb, 3) for ladder in ladders])
        for ladder, rungs in zip(ladders, climbed, strict=True):
            ladder.rungs = rungs
        self._follow(max(ladders, key=lambda ladder: ladder.scores.max()))

    def fit(self, rival: Rival | None) -> Fit | None:
        """None if the held-out rows prefer the rival."""
        if self.ladder is None:  # no rows can be held out
            fitter = self.fitter
            trial = fitter.start(fitter.batches, self.counts[0], WHOLE_BAND, 1, "fitting vertices")
            return Fit(fitter.space, fitter.raw(fitter.finish(trial)), 0, None, False)
        bar = self.ladder.bar_of(rival, self.sample) if rival else 0.0
        if self.request.curves and not self.ladder.cannot_reach(bar):
            self._follow(_with_best_curves(self.ladder, self.examples, self.fold))
        self.ladder.climb(len(self.counts), bar)
        best = self.ladder.best()
        if rival and self.ladder.yields(best, rival, self.sample):
            return None
        return self._finished(best.trials)

    def _follow(self, ladder: _Ladder) -> None:
        """This frees the other fitters' copies of the rows."""
        self.ladder, self.fitter = ladder, ladder.fitter

    def _finished(self, trials: list[Trial]) -> Fit:
        fitter, rest = self.fitter, 1 - TRIAL_SHARE
        if len(trials) == 1:
            trials, rest = [fitter.resume(trials[0], fitter.splits[0][0], BEFORE_TEST)], AFTER_TEST
        final = fitter.finish(fitter.resume(trials[0], fitter.batches, rest))
        # The final vertices have seen the held-out rows, so only the trials can be tested on them.
        held = fitter.held
        retested, labels = _worth_retesting(fitter, trials)
        tested = HeldOut(fitter.rows[held], labels)
        if falls_short(fitter.answers(final, held, retested), tested, self.examples, self.k):
            best = max(trials, key=lambda t: fitter.weights[held] @ fitter.worths(t.vertices, held))
            final = fitter.lifted(best.vertices)
        better = _rows_do_better(fitter, labels == fitter.y[held])
        held_out = HeldOut(self.sample[tested.rows], labels)
        return Fit(fitter.space, fitter.raw(final), retested, held_out, better, fitter.curves)


def _with_best_curves(straight: _Ladder, examples: Examples, fold: np.ndarray) -> _Ladder:
    """Each candidate gets one trial, of the best size so far. Curves cost time, so must gain.

    Smoothed wins would not do here, as curves change the distances over which they are smoothed.
    """
    space, request = straight.fitter.space, straight.fitter.request
    top = straight.rungs[straight.scores.argmax()]
    held = straight.fitter.rows[straight.fitter.held]
    plain = straight.right(top, len(fold))[held]
    candidates = candidate_curves(space, examples.X)
    fitters = [Fitter(space, examples, fold, request, curves) for curves in candidates]
    # Behind some curves, every held-out row may be wild.
    ladders = [_Ladder(fitter, straight.counts) for fitter in fitters if fitter.splits]
    rungs = side_by_side([partial(ladder.tried, top.size) for ladder in ladders])
    best, lead = straight, 0.0
    for ladder, rung in zip(ladders, rungs, strict=True):
        ladder.rungs = [rung]
        right = ladder.right(rung, len(fold))[held]
        gain = straight.shares @ (right - plain)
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
    fewest = int(np.argmax(right >= right.max() - WORTHWHILE / 4))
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
