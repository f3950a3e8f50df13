"""Choose a curved net's number of vertices on held-out rows, and fit it."""

from functools import partial
from typing import NamedTuple

import numpy as np

from smnn_compile.construct.curved import prune
from smnn_compile.construct.curved.descend import Stage, descend, started
from smnn_compile.construct.curved.knots import first_curves
from smnn_compile.construct.curved.loss import answers
from smnn_compile.construct.problem import (
    FEW_VERTICES,
    WORTHWHILE,
    Construction,
    Examples,
    HeldOut,
    Problem,
    beats,
    falls_short,
    fewest_unbeaten,
)
from smnn_compile.construct.training.rows import folds_needed, sample_and_folds, sample_by_class
from smnn_compile.construct.training.workers import side_by_side
from smnn_compile.nets.curved.net import CurvedNet

MOST_VERTICES, MOST_FEATURES = 32, 256
LEAST_STATES = 60  # fewer cannot show a curve's shape, nor that it helps
MOST_CELLS = 2_000_000  # that one descent trains on
PRUNING_ROWS = 5000
GROWTH = 2.4  # each size tried has about this many times the vertices of the last
# The folds of a small table share one trial's steps. The polish follows the pruning.
TRIAL_STEPS, TRIAL_STEPS_PER_VERTEX, LEAST_TRIAL_STEPS = 300, 10, 100
FULL_STEPS, STEPS_PER_VERTEX, POLISH_STEPS = 500, 40, 300
FULL, POLISH = Stage(0.3, 0.7, "fitting curves"), Stage(0.8, 0.2, "fitting curves")


class Trial(NamedTuple):
    nets: list[CurvedNet]  # a short fit without each fold
    held_out: HeldOut
    wide: bool = False  # with the columns that were left out

    @property
    def vertices(self) -> int:
        return self.nets[0].vertices


def best_trial(problem: Problem) -> Trial | None:
    """None where a small curved net does not apply, or no rows can be held out to test it."""
    space, options = problem.space, problem.options
    count = problem.k if isinstance(options.vertices, str) else options.vertices
    applies = (
        options.complex == "auto"
        and space.radius > 0
        and space.d <= MOST_FEATURES
        and 1 < problem.k <= count <= MOST_VERTICES
        and problem.examples.state_count >= LEAST_STATES
    )
    best = Search(problem).climb() if applies else None
    if best is None or problem.wider is None or problem.wider.space.d > MOST_FEATURES:
        return best
    # Idle columns hurt this net less than most, and it may find a use for one that was left out.
    wide = Search(problem.wider).trial(best.vertices)._replace(wide=True)
    _, y, weights, _, states = (part[best.held_out.rows] for part in problem.examples)
    return (
        wide
        if beats(wide.held_out.labels == y, best.held_out.labels == y, weights, states)
        else best
    )


def finished(problem: Problem, trial: Trial) -> Construction:
    """The full fit that goes on from the problem's best trial."""
    return Search(problem.wider if trial.wide and problem.wider else problem).finish(trial)


class Search:
    """It holds out the same rows as the straight fit, so that the two can be compared."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.examples = problem, problem.examples
        self.rng = np.random.default_rng(problem.options.seed)
        self.sample, fold = sample_and_folds(self.examples, self.rng)
        masks = [fold == held for held in np.unique(fold[fold >= 0])]
        self.splits = [(self._training(self.sample[~held]), self.sample[held]) for held in masks]
        self.everything = self._training(self.sample)
        self.curves = first_curves(problem.space, self.everything.X)

    def climb(self) -> Trial | None:
        """The fewest vertices that do as well as any. The climb ends when it stops gaining."""
        if not self.splits:
            return None
        held = np.concatenate([rows for _, rows in self.splits])
        _, y, weights, _, states = (part[held] for part in self.examples)
        # Larger nets seldom gain on a small table, so there one size that does not is enough.
        patience = 2 if len(self.splits) == 1 else 1
        counts, trials, rights = self._counts(), [], []
        for count in counts:
            trials.append(self.trial(count))
            rights.append(trials[-1].held_out.labels == y)
            best = fewest_unbeaten(counts[: len(trials)], rights, weights, states)
            perfect = np.average(rights[best], weights=weights) > 1 - WORTHWHILE
            if perfect or len(trials) - best > patience:
                break
        return trials[best]

    def finish(self, trial: Trial) -> Construction:
        """With one fold, its rows join only for the last steps, and test all that came before."""
        net, tested = trial.nets[0], trial.held_out
        rows = self.splits[0][0] if len(self.splits) == 1 else self.everything
        steps = min(FULL_STEPS + STEPS_PER_VERTEX * net.vertices, 200 + rows.state_count)
        net = self._descend(net, rows, steps, FULL, self.rng)
        if len(self.splits) == 1:
            tested = self._tested([net])
            trial = Trial([net], tested)
        some = rows.take(sample_by_class(rows.y, PRUNING_ROWS, self.rng))
        if isinstance(self.problem.options.vertices, str):
            net = prune.without_idle_vertices(net, some)
        net = prune.with_fewer_ramps(net, some)
        net = self._descend(net, self.everything, POLISH_STEPS, POLISH, self.rng)
        if falls_short(answers(net, self.examples.X[tested.rows]), tested, self.examples, net.k):
            net = trial.nets[0]
        net = prune.calibrated(prune.rounded(net), self.examples, tested)
        net = prune.without_idle_columns(net, self.examples.X)
        return Construction(net, {}, [], tested)

    def _counts(self) -> list[int]:
        k, asked = self.problem.k, self.problem.options.vertices
        if not isinstance(asked, str):
            return [asked]
        most = max(k, min(FEW_VERTICES, self.everything.state_count // 10))
        rungs = round(np.log(most / k) / np.log(GROWTH)) + 1
        return [round(count) for count in np.geomspace(k, most, rungs)]

    def trial(self, count: int) -> Trial:
        sharing = min(len(self.splits), folds_needed(self.everything.state_count))
        steps = max(LEAST_TRIAL_STEPS, (TRIAL_STEPS + TRIAL_STEPS_PER_VERTEX * count) // sharing)
        stage = Stage(0.0, 1.0, f"trying {count} vertices on curves")

        def without(fold: int) -> CurvedNet:
            rows = self.splits[fold][0]
            rng = np.random.default_rng([self.problem.options.seed, count, fold])
            net = started(self.problem.space, self.curves, rows, count, rng)
            return self._descend(net, rows, steps, stage, rng)

        nets = side_by_side([partial(without, fold) for fold in range(len(self.splits))])
        return Trial(nets, self._tested(nets))

    def _descend(
        self, net: CurvedNet, rows: Examples, steps: int, stage: Stage, rng: np.random.Generator
    ) -> CurvedNet:
        return descend(net, rows, max(20, int(steps * self.problem.options.effort)), stage, rng)

    def _tested(self, nets: list[CurvedNet]) -> HeldOut:
        held = [rows for _, rows in self.splits]
        labels = [answers(net, self.examples.X[rows]) for net, rows in zip(nets, held, strict=True)]
        return HeldOut(np.concatenate(held), np.concatenate(labels))

    def _training(self, rows: np.ndarray) -> Examples:
        most = MOST_CELLS // self.problem.space.d
        return self.examples.take(rows[sample_by_class(self.examples.y[rows], most, self.rng)])
