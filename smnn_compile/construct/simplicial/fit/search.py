"""Choose the metric, the curves and the number of vertices on held-out rows, and fit them."""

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
from smnn_compile.geometry.curves import Curves
from smnn_compile.geometry.space import Space

GROWTH = 3  # each size tried has about this many times the vertices of the last
HOPELESS = 0.01  # a fall this far below the best ends the search
COSTLY = 250  # from this many vertices on, stop at the first size that gains nothing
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


class _Ladder:
    """One metric's trials, for ever more vertices."""

    def __init__(self, fitter: Fitter, counts: list[int]) -> None:
        self.fitter, self.counts = fitter, counts
        self.shares = fitter.weights[fitter.held] / fitter.weights[fitter.held].sum()
        self.states = fitter.states[fitter.held]
        self.trials: list[list[Trial]] = []
        self.wins: list[np.ndarray] = []
        self._tried: dict[int, tuple[list[Trial], np.ndarray]] = {}

    def tried(self, count: int) -> tuple[list[Trial], np.ndarray]:
        """The trials of this size, and their wins."""
        if count not in self._tried:
            trials = self.fitter.trials(count, WHOLE_BAND)
            self._tried[count] = trials, self.fitter.wins(trials)
        return self._tried[count]

    def right(self, count: int, rows: int) -> np.ndarray:
        """[rows]: 1 for each example that is held out, and right in the trials of this size."""
        fitter, right = self.fitter, np.zeros(rows)
        right[fitter.rows[fitter.held]] = self._worths(self.tried(count)[0]) == 1
        return right

    @property
    def scores(self) -> np.ndarray:
        return np.array([self.shares @ wins for wins in self.wins])

    def climb(self, most_rungs: int, bar: float = 0.0) -> "_Ladder":
        for count in self.counts[len(self.trials) : most_rungs]:
            if self.trials and (self._settled() or self.cannot_reach(bar)):
                break
            trials, wins = self.tried(count)
            self.trials.append(trials)
            self.wins.append(wins)
        return self

    def cannot_reach(self, bar: float) -> bool:
        """Whether this share right would be missed if the last rung's gain came twice more."""
        if not bar or len(self.trials) < 3:
            return False
        rights = [self.shares @ (self._worths(trials) == 1) for trials in self.trials]
        return bool(max(rights) + 2 * max(rights[-1] - rights[-2], 0) < bar)

    def bar_of(self, rival: Rival, sample: np.ndarray) -> float:
        """The share right below which the rival clearly leads."""
        # The shares may sum to a rounding more than 1.
        right = min(self.shares @ (self._rival_worths(rival, sample) == 1), 1.0)
        return float(
            right - 2 * standard_error(self.shares, self.states) * (right * (1 - right)) ** 0.5
        )

    def best(self) -> list[Trial]:
        """The fewest vertices that do as well as any, unless another trial is clearly better."""
        leader = self.wins[self.scores.argmax()]
        rung = next(i for i, wins in enumerate(self.wins) if not self.beats(leader, wins))
        trials = self.trials[rung]
        others = list(self.trials)
        if self.fitter.band.axes.any() and self._given_up(self.fitter.wins(trials)):
            others.append(self.fitter.trials(self.counts[rung], CENTRED))
        # A few more right answers may have been bought by turning many unknowns into wrong ones.
        for other in others:
            if clearly_better(self._worths(other), self._worths(trials), self.shares, self.states):
                trials = other
        return trials

    def yields(self, trials: list[Trial], rival: Rival, sample: np.ndarray) -> bool:
        """Whether the rival does better than these trials, or as well with far fewer vertices."""
        ours, theirs = self._worths(trials), self._rival_worths(rival, sample)
        if clearly_better(ours, theirs, self.shares, self.states):
            return False
        # A rival that answers one class may have dropped every feature, and so rank no rows.
        if self._given_up(theirs == 1) >= self.fitter.k - 1:
            return clearly_better(theirs == 1, ours == 1, self.shares, self.states)
        if GROWTH * rival.vertices <= len(trials[0].vertices.labels) <= UNDERSTATED:
            return bool(self.shares @ (theirs == 1) >= self.shares @ (ours == 1))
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

    def _worths(self, trials: list[Trial]) -> np.ndarray:
        tests = zip(trials, self.fitter.splits, strict=True)
        return np.concatenate([self.fitter.worths(t.vertices, rows) for t, (_, rows) in tests])

    def beats(self, wins: np.ndarray, others: np.ndarray) -> bool:
        return beats(wins, others, self.shares, self.states)

    def _settled(self) -> bool:
        """Whether more vertices than the last rung has promise nothing."""
        scores = self.scores
        if scores.max() > 1 - WORTHWHILE:
            return True
        if len(scores) <= 2:
            return False
        best = scores[:-1].max()
        if scores[-1] < best - HOPELESS - 0.3 * standard_error(self.shares, self.states):
            return True
        return bool(self.counts[len(scores) - 1] >= COSTLY and scores[-1] < best + WORTHWHILE)


def fit(
    space: Space, examples: Examples, request: FitRequest, rival: Rival | None = None
) -> Fit | None:
    """None if the held-out rows prefer the rival."""
    rng = np.random.default_rng(request.seed)
    k = int(examples.y.max()) + 1
    spaces = candidate_spaces(space, examples.X)
    sample, fold = sample_and_folds(examples, rng)
    examples = examples.take(sample)
    counts = [request.count] if request.count else _counts_to_try(k, request.most, examples)
    fitters = [Fitter(candidate, examples, fold, request) for candidate in spaces]
    fitter = fitters[0]
    if not fitter.splits:
        trial = fitter.start(fitter.batches, counts[0], WHOLE_BAND, 1, "fitting vertices")
        return Fit(space, fitter.raw(fitter.finish(trial)), 0, None, False)

    # The first few rungs are cheap, and enough to tell the metrics apart.
    ladders = [_Ladder(fitter, counts).climb(3) for fitter in fitters]
    ladder = max(ladders, key=lambda ladder: ladder.scores.max())
    del ladders, fitters, fitter  # frees the other metric's copy of the rows
    bar = ladder.bar_of(rival, sample) if rival else 0.0
    if request.curves and not ladder.cannot_reach(bar):
        ladder = _with_best_curves(ladder, examples, fold)
    ladder.climb(len(counts), bar)
    fitter, trials = ladder.fitter, ladder.best()

    if rival and ladder.yields(trials, rival, sample):
        return None

    rest = 1 - TRIAL_SHARE
    if len(trials) == 1:
        trials, rest = [fitter.resume(trials[0], fitter.splits[0][0], BEFORE_TEST)], AFTER_TEST
    final = fitter.finish(fitter.resume(trials[0], fitter.batches, rest))
    # The final vertices have seen the held-out rows, so only the trials can be tested on them.
    held = fitter.held
    retested, labels = _worth_retesting(fitter, trials)
    tested = HeldOut(fitter.rows[held], labels)
    if falls_short(fitter.answers(final, held, retested), tested, examples, k):
        best = max(trials, key=lambda t: fitter.weights[held] @ fitter.worths(t.vertices, held))
        final = fitter.lifted(best.vertices)
    better = _rows_do_better(fitter, labels == fitter.y[held])
    held_out = HeldOut(sample[tested.rows], labels)
    return Fit(fitter.space, fitter.raw(final), retested, held_out, better, fitter.curves)


def _with_best_curves(straight: _Ladder, examples: Examples, fold: np.ndarray) -> _Ladder:
    """Each candidate gets one trial, of the best size so far. Curves cost time, so must gain.

    Smoothed wins would not do here, as curves change the distances over which they are smoothed.
    """
    space, request = straight.fitter.space, straight.fitter.request
    count = straight.counts[straight.scores.argmax()]
    held = straight.fitter.rows[straight.fitter.held]
    plain = straight.right(count, len(fold))[held]
    best, lead = straight, 0.0
    for curves in candidate_curves(space, examples.X):
        fitter = Fitter(space, examples, fold, request, curves)
        if not fitter.splits:  # every held-out row is wild behind these curves
            continue
        ladder = _Ladder(fitter, straight.counts)
        right = ladder.right(count, len(fold))[held]
        gain = straight.shares @ (right - plain)
        if gain > lead and straight.beats(right, plain):
            best, lead = ladder, gain
    return best


def _counts_to_try(k: int, most: int, examples: Examples) -> list[int]:
    """From one vertex for each class up to `most`, or to one for every four independent rows."""
    most = max(k, min(most, examples.state_count // 4))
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
