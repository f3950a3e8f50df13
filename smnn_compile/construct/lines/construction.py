"""From rows and options to a trained line net."""

import math
from dataclasses import replace

import numpy as np

from smnn_compile.construct.lines import losses, start, training
from smnn_compile.construct.lines.shape import Shape, shape_for
from smnn_compile.construct.lines.training import Weights
from smnn_compile.construct.problem import (
    Construction,
    Examples,
    HeldOut,
    Problem,
    falls_short,
    outcomes,
    worth,
)
from smnn_compile.construct.training.metrics import candidate_spaces
from smnn_compile.construct.training.rows import (
    MOST_ROWS,
    Batches,
    Similarity,
    held_out_folds,
    rows_to_train_on,
    sample_by_class,
)
from smnn_compile.contract.options import Options
from smnn_compile.errors import InputError
from smnn_compile.geometry import norms
from smnn_compile.geometry.space import Space
from smnn_compile.nets.lines import plane
from smnn_compile.nets.lines.net import LineNet, beyond
from smnn_compile.nets.lines.stack import Stack
from smnn_compile.verify.intervals.lines import expectations
from smnn_compile.verify.reference import lines as reference

MOST_STEPS_WITH_PIECES = 1200
# As shares of the steps: the trial of each metric, and those before the held-out rows join in.
TRIAL_SHARE, BEFORE_TEST = 0.1, 0.7


def construct(problem: Problem) -> Construction:
    space, examples, k, options = problem.space, problem.examples, problem.k, problem.options
    shape = shape_for(examples.state_count, space.d, k, options, banded=space.radius > 0 and k > 1)
    rng = np.random.default_rng(options.seed)
    steps = _steps(shape, examples, space, options)
    sample = sample_by_class(examples.y, MOST_ROWS, rng)
    held = held_out_folds(examples.take(sample), rng) == 0
    # With no promise the metric costs nothing, so the columns are simply evened out.
    spaces = candidate_spaces(space, examples.X) if space.radius and held.any() else [space]
    runs = [_Run(metric, shape, examples.take(sample), held, options.seed) for metric in spaces]
    run = runs[0]
    if len(runs) > 1:
        run = max(runs, key=lambda each: each.trial(max(50, int(TRIAL_SHARE * steps))))
    del runs  # frees the other metric's copy of the rows

    held_out = None
    if run.held.any():
        tested = run.train(run.batches.without(run.held), math.ceil(BEFORE_TEST * steps), begin=0)
        held_out = HeldOut(sample[run.rows[run.held]], run.answers(tested))
        net = run.train(run.batches, math.ceil((1 - BEFORE_TEST) * steps), begin=BEFORE_TEST)
        if falls_short(run.answers(net), held_out, examples, k):
            net = tested
    else:
        net = run.train(run.batches, steps, begin=0)
    _require_precision(net, *run.placed_batch())
    facts = {"order": shape.order, "width": shape.width}
    facts |= {"points": net.points is not None, "parallels": net.families is not None}
    return Construction(net, facts, [], held_out)


class _Run:
    """One net's training, in one metric."""

    def __init__(
        self, space: Space, shape: Shape, examples: Examples, held: np.ndarray, seed: int
    ) -> None:
        X, y, weights, _, states = examples
        self.space = space.covering_inputs(np.abs(space.centre))
        rng = np.random.default_rng(seed)
        spread = 1 / space.metric.scale if space.radius else _even_spread(X)
        Z, self.rows, similarity = rows_to_train_on(X, y, spread)
        Z *= math.sqrt(space.d)
        self.similarity = similarity.times(math.sqrt(space.d))
        self.held = held[self.rows]
        self.batches = Batches(Z, y[self.rows], rng, weights[self.rows], states[self.rows])
        self.placement = plane.place_features(space.d, rng)
        self.pieces = shape.pieces
        if shape.pieces > 1:
            rows = self.batches.without(self.held).rows
            self.weights = start.around_centres(shape, self.placement, *rows, rng)
        else:
            self.weights = training.initial_weights(shape, self.placement, rng)
        axes = space.radius / 2 * space.moves.units * self.similarity.factors
        self.target = float(np.float32(norms.longest(axes, space.norm))) if shape.k > 1 else 0.0

    def trial(self, steps: int) -> float:
        """What the answers of a short training are worth, on the held-out rows."""
        net = self.train(self.batches.without(self.held), steps, 0)
        right, wrong = outcomes(self.answers(net), self.batches.y[self.held], net.k)
        return float(np.average(worth(right, wrong), weights=self.batches.weights[self.held]))

    def train(self, batches: Batches, steps: int, begin: float) -> LineNet:
        weights = training.train(
            self.weights, self.placement, batches, steps, self.target, begin, self.pieces
        )
        net = _in_working_coordinates(self.space, self.similarity, self.placement, weights)
        net = replace(net, pieces=self.pieces)
        return _calibrated(net, *self.placed_batch()) if self.target else net

    def placed_batch(self) -> tuple[np.ndarray, np.ndarray]:
        Z, y = self.batches.draw(1000, training.JITTER)
        return self.space.place(self.similarity.undo(Z)), y

    def answers(self, net: LineNet) -> np.ndarray:
        Z = self.space.place(self.similarity.undo(self.batches.Z[self.held]))
        return np.asarray(expectations(net)(Z).probabilities.argmax(axis=1))


def _steps(shape: Shape, examples: Examples, space: Space, options: Options) -> int:
    n, batch = examples.state_count, training.batch_size(len(examples.y))
    if options.epochs is not None:
        return math.ceil(options.epochs * len(examples.y) / batch)
    # The multiply-adds to spend: more for more data, up to a limit. Ordinary training needs fewer.
    work = min(1.35e11 + 160 * n * space.d**2, 6e12 if space.radius else 3e12) * options.effort
    most = min(n + 500, MOST_STEPS_WITH_PIECES if shape.pieces > 1 else math.inf) * options.effort
    # Keeping the blocks orthogonal costs as much as this many more rows a step.
    _, inputs, units, _ = shape.stacks[-1]
    rows = batch + (min(inputs, units) if space.radius else 0)
    return int(max(200, min(work / (rows * (shape.parameters + 20_000)), most)))


def _even_spread(X: np.ndarray) -> np.ndarray:
    """Standard deviations without the extremes, unless the columns already share a unit."""
    some = X[:: len(X) // 5000 + 1]
    low = np.quantile(some, 0.01, axis=0, method="higher")
    high = np.quantile(some, 0.99, axis=0, method="lower")
    ranges = np.ptp(X, axis=0)
    if not ranges.any() or ranges.max() < 1.5 * np.quantile(ranges[ranges > 0], 0.25):
        return np.ones(X.shape[1])
    trimmed = np.clip(some, low, high).std(axis=0)
    return np.where(high > low, trimmed, np.where(ranges > 0, ranges, ranges.max()))


def _in_working_coordinates(
    space: Space, similarity: Similarity, placement: np.ndarray, weights: Weights
) -> LineNet:
    """Fold the change of coordinates into the first layer, and round to the file's type."""
    features = plane.features_on_lines(placement)
    stretch = np.append(similarity.factors / space.weights, 0)[features]
    shift = np.append(similarity.apply(space.centre), 0)[features]
    inner, bias, outer = weights.lines.arrays
    lines = Stack(inner * stretch[:, None], bias + inner @ shift[:, :, None], outer)
    if not max(np.abs(array).max() for array in lines.arrays) < np.finfo(space.dtype).max:
        raise beyond(space.dtype)
    heads = {head: stack.astype(space.dtype) for head, stack in weights.heads.items()}
    points, families = heads.get(plane.POINTS), heads.get(plane.FAMILIES)
    offset = weights.offset.astype(space.dtype)
    return LineNet(space, placement, lines.astype(space.dtype), points, families, offset)


def _calibrated(net: LineNet, Z: np.ndarray, y: np.ndarray) -> LineNet:
    """The bound does not care about the evidence's scale, so choose the one of least log loss."""
    evidence = reference.evidence(net, Z)
    leads = np.diff(np.sort(evidence, axis=1)[:, -2:], axis=1)
    scales = np.geomspace(0.1, 30, 60) / max(float(np.median(leads)), 1e-12)
    scale = float(min(scales, key=lambda s: losses.cross_entropy(s * evidence, y)[0]))
    points, families = (stack and stack.scaled(scale) for stack in (net.points, net.families))
    return replace(net, points=points, families=families, offset=net.offset * scale)


def _require_precision(net: LineNet, Z: np.ndarray, y: np.ndarray) -> None:
    if not net.has_band or net.space.dtype == "float64":
        return
    expected = expectations(net)(Z)
    if np.mean((expected.probabilities.argmax(axis=1) == y) & ~expected.must_answer) > 0.2:
        raise InputError(
            "float32 is too coarse for this data: its rounding bound would withhold right answers. "
            "Use --dtype float64, or remove outliers."
        )
