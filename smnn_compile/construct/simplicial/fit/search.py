"""Choose the metric and the number of vertices on held-out rows, and fit them."""

from typing import NamedTuple

import numpy as np

from smnn_compile.construct.problem import Examples, HeldOut, clearly_better
from smnn_compile.construct.simplicial.fit.fitter import (
    TRIAL_SHARE,
    Fitter,
    Request,
    Trial,
)
from smnn_compile.construct.simplicial.fit.margins import MOST_RETESTED, Vertices
from smnn_compile.construct.training.metrics import candidate_spaces
from smnn_compile.construct.training.rows import MOST_ROWS, held_out_folds, sample_by_class
from smnn_compile.geometry.space import Space

GROWTH = 3
# A larger model must answer this much more of the held-out rows, and this many, to be chosen.
WORTHWHILE, LUCKY_ROWS = 0.001, 1.5
HOPELESS = 0.01  # a fall this far below the best ends the search
COSTLY = 250  # from this many vertices on, so does a step that gains nothing
COMPARED_WORK = 1e9  # the multiply-adds to spend on trying the rows as vertices
# The shares of a fit's steps that follow its trial: without the held-out rows, and with them.
BEFORE_TEST, AFTER_TEST = 0.3, 0.45


class Fit(NamedTuple):
    space: Space
    vertices: Vertices  # raw
    retested: int
    held_out: HeldOut | None
    rows_do_better: bool  # as vertices, on the held-out rows


class _Ladder:
    """One metric's trials, for ever more vertices."""

    def __init__(self, fitter: Fitter, counts: list[int]) -> None:
        self.fitter, self.counts = fitter, counts
        self.trials: list[list[Trial]] = []
        self.scores: list[float] = []

    def climb(self, most_rungs: int) -> "_Ladder":
        noise = 0.3 / np.sqrt(np.count_nonzero(self.fitter.fold >= 0))  # about a standard error
        for count in self.counts[len(self.trials) : most_rungs]:
            if self.scores and _settled(self.scores, self.counts[len(self.scores) - 1], noise):
                break
            self.trials.append(self.fitter.trials(count))
            self.scores.append(self.fitter.score(self.trials[-1]))
        return self


def fit(space: Space, examples: Examples, request: Request) -> Fit:
    rng, k = np.random.default_rng(request.seed), int(examples.y.max()) + 1
    spaces, sample = (
        candidate_spaces(space, examples.X),
        sample_by_class(examples.y, MOST_ROWS, rng),
    )
    examples = examples.take(sample)
    y = examples.y
    fold, most = held_out_folds(y, rng), max(k, min(request.most, len(y) // 4))
    rungs = int(np.ceil(np.log(most / k) / np.log(GROWTH))) + 1
    counts = (
        [request.count]
        if request.count
        else np.geomspace(k, most, rungs).round().astype(int).tolist()
    )
    fitters = [Fitter(candidate, examples, fold, request) for candidate in spaces]
    if not (fitter := fitters[0]).splits:
        trial = fitter.start(fitter.batches, counts[0], 1, "fitting vertices")
        return Fit(space, fitter.raw(fitter.finish(trial)), 0, None, False)

    # The first few rungs are cheap, and enough to tell the metrics apart.
    ladders = [_Ladder(fitter, counts).climb(3) for fitter in fitters]
    ladder = max(ladders, key=lambda ladder: max(ladder.scores)).climb(len(counts))
    fitter, weights = ladder.fitter, ladder.fitter.weights[ladder.fitter.held]
    worthwhile = WORTHWHILE + LUCKY_ROWS * weights.max() / weights.sum()
    trials = ladder.trials[best_rung(np.array(ladder.scores), worthwhile)]
    del ladders, fitters

    rest = 1 - TRIAL_SHARE
    if len(trials) == 1:
        trials, rest = [fitter.resume(trials[0], fitter.splits[0][0], BEFORE_TEST)], AFTER_TEST
    final = fitter.finish(fitter.resume(trials[0], fitter.batches, rest))
    held = fitter.held
    retested = _worth_retesting(fitter, final, held)
    pairs = zip(trials, fitter.splits, strict=True)
    labels = np.concatenate(
        [
            fitter.answers(fitter.lifted(trial.vertices), rows, retested)
            for trial, (_, rows) in pairs
        ]
    )
    held_out = HeldOut(sample[fitter.rows[held]], np.where(labels < 0, k, labels))
    better = _rows_do_better(fitter, labels == fitter.y[held])
    return Fit(fitter.space, fitter.raw(final), retested, held_out, better)


def _worth_retesting(fitter: Fitter, vertices: Vertices, rows: np.ndarray) -> int:
    """The fewest rivals that give what the ranges can. Each costs nodes in the file."""
    if fitter.full_band.box is None:
        return 0
    counts = [0, MOST_RETESTED // 2, MOST_RETESTED]
    right = np.array([np.mean(fitter.answers(vertices, rows, n) == fitter.y[rows]) for n in counts])
    return counts[int(np.argmax(right >= right.max() - WORTHWHILE / 2))]


def _rows_do_better(fitter: Fitter, right: np.ndarray) -> bool:
    """Whether the rows, as vertices, clearly beat a fit that is right on these held-out rows."""
    if fitter.full.size * len(fitter.Z) * (not fitter.band.is_round) > COMPARED_WORK:
        return False
    asked = np.arange(len(right)) % int(len(right) * fitter.full.size / COMPARED_WORK + 1) == 0
    held, theirs = fitter.held[asked], []
    for batches, rows in fitter.splits:
        vertices = Vertices(fitter.full[batches.drawable], fitter.y[batches.drawable])
        theirs.append(fitter.answers(vertices, held[np.isin(held, rows)], 0))
    return clearly_better(
        np.concatenate(theirs) == fitter.y[held], right[asked], fitter.weights[held]
    )


def best_rung(scores: np.ndarray, worthwhile: float = WORTHWHILE) -> int:
    """The first of these held-out scores, for ever more vertices, that is as good as any."""
    # The true curve is smooth, so a rung's neighbours tell something about it.
    smoothed = np.convolve(np.pad(scores, 1, "edge"), [0.2, 0.6, 0.2], "valid")
    smoothed = np.maximum(smoothed, scores - worthwhile)
    # Smoothing flatters the last rung, which has no worse one after it. It must show its own gain.
    if len(scores) > 1 and scores[-1] < scores[:-1].max() + worthwhile:
        smoothed = smoothed[:-1]
    return int(np.argmax(smoothed >= smoothed.max() - worthwhile))


def _settled(scores: list[float], count: int, noise: float) -> bool:
    """Whether more vertices than `count`, which got the last of these scores, promise nothing."""
    *earlier, last = scores
    if max(scores) > 1 - WORTHWHILE or len(scores) <= 2:
        return max(scores) > 1 - WORTHWHILE
    # A curve that has not yet risen may only need many more.
    levelled = scores[0] + HOPELESS < last < max(earlier) + WORTHWHILE and count >= COSTLY
    return levelled or last < max(earlier) - HOPELESS - noise
