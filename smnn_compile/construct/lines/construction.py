"""From rows and options to a trained line net."""

import math
from dataclasses import replace

import numpy as np

from smnn_compile.construct.lines import losses, training
from smnn_compile.construct.lines.training import Shape, Weights
from smnn_compile.construct.result import Construction
from smnn_compile.construct.training.rows import Batches, Similarity, rows_to_train_on
from smnn_compile.errors import InputError, TooLargeError
from smnn_compile.geometry import norms
from smnn_compile.geometry.separation import Separation
from smnn_compile.geometry.space import Space, column_spread
from smnn_compile.nets.lines import plane
from smnn_compile.nets.lines.net import LineNet
from smnn_compile.nets.lines.stack import Stack
from smnn_compile.options import Options
from smnn_compile.verify.intervals.lines import expectations
from smnn_compile.verify.reference import lines as reference

MAX_PARAMETERS = 50_000_000
WIDTH, LINE_UNITS, LEAST_UNITS, MOST_UNITS = 8, 32, 32, 128
# Unless told otherwise, the output nets' first layers hold between these numbers of weights.
FEW_WEIGHTS, MANY_WEIGHTS = 100_000, 4_000_000


def construct(
    space: Space, X: np.ndarray, y: np.ndarray, k: int, options: Options, _: Separation | None
) -> Construction:
    space = space.covering_inputs(np.abs(space.centre))
    shape, rng = shape_for(space.d, k, options), np.random.default_rng(options.seed)
    placement = plane.place_features(space.d, rng)
    steps = _steps(shape, len(X), space.d, options)

    # With no promise there is no metric to keep, so the columns can be evened out.
    spread = column_spread(X, options.scale) if space.radius else _even_spread(X)
    T, labels, similarity = rows_to_train_on(X, y, spread, rng)
    T *= math.sqrt(space.d)
    batches, similarity = Batches(T, labels, rng), similarity.times(math.sqrt(space.d))
    target = (
        norms.longest(np.ones(space.d), space.norm) * space.radius / 2 / similarity.size * (k > 1)
    )
    weights = training.initial_weights(shape, placement, rng)
    weights = training.train(weights, placement, batches, steps, float(np.float32(target)))

    Z, labels = batches.draw(1000, training.JITTER)
    Z = space.place(similarity.undo(Z))
    net = _in_working_coordinates(space, similarity, placement, weights)
    net = _calibrated(net, Z, labels) if target else net
    _require_precision(net, Z, labels)
    facts = {"order": shape.order, "width": shape.width, "parallels": shape.parallels}
    return Construction(net, facts, [])


def shape_for(d: int, k: int, options: Options) -> Shape:
    P = plane.order_for(d)
    lines_read = P * P * (P + 1)
    width = int(options.width or np.clip(MANY_WEIGHTS // (lines_read * LEAST_UNITS), 1, WIDTH))
    units = np.clip(
        FEW_WEIGHTS // (lines_read * width + P * P * k) // 2 * 2, LEAST_UNITS, MOST_UNITS
    )
    line_units = max(LINE_UNITS, width + width % 2)
    shape = Shape(P, k, width, line_units, int(units), bool(options.parallels))
    if shape.parameters > MAX_PARAMETERS:
        raise TooLargeError(
            f"A line net of width {width} on {d:,} features and {k:,} classes has "
            f"{shape.parameters:,} weights, past the limit of {MAX_PARAMETERS:,}. Use a smaller "
            "--width, fewer features, or --net simplicial."
        )
    return shape


def _steps(shape: Shape, n: int, d: int, options: Options) -> int:
    batch = training.batch_size(n)
    if options.epochs is not None:
        return -(-options.epochs * n // batch)
    # The multiply-adds to spend: more for more data, up to a limit. Ordinary training needs fewer.
    work = min(1.2e11 + 160 * n * d**2, 6e12 if options.radius else 3e12) * options.effort
    return int(
        max(200, min(work / (batch * (shape.parameters + 20_000)), (n + 500) * options.effort))
    )


def _even_spread(X: np.ndarray) -> np.ndarray:
    """Standard deviations without the extremes, unless the columns already share a unit."""
    some = X[:: len(X) // 5000 + 1]
    low, high = (
        np.quantile(some, 0.01, 0, method="higher"),
        np.quantile(some, 0.99, 0, method="lower"),
    )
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
    points, *families = (head.astype(space.dtype) for head in weights.heads)
    offset = weights.offset.astype(space.dtype)
    return LineNet(
        space, placement, lines.astype(space.dtype), points, next(iter(families), None), offset
    )


def _calibrated(net: LineNet, Z: np.ndarray, y: np.ndarray) -> LineNet:
    """The bound does not care about the evidence's scale, so choose the one of least log loss."""
    evidence = reference.evidence(net, Z)
    leads = np.diff(np.sort(evidence, axis=1)[:, -2:], axis=1)
    scales = np.geomspace(0.1, 30, 60) / max(float(np.median(leads)), 1e-12)
    scale = float(min(scales, key=lambda s: losses.cross_entropy(s * evidence, y)[0]))

    def scaled(head: Stack) -> Stack:
        return replace(head, outer=head.outer * scale)

    families = net.families and scaled(net.families)
    return replace(net, points=scaled(net.points), families=families, offset=net.offset * scale)


def _require_precision(net: LineNet, Z: np.ndarray, y: np.ndarray) -> None:
    if not net.has_band or net.space.dtype == "float64":
        return
    expected = expectations(net)(Z)
    if np.mean((expected.probabilities.argmax(axis=1) == y) & ~expected.must_answer) > 0.2:
        raise InputError(
            "float32 is too coarse for this data: its rounding bound would withhold right answers. "
            "Use --dtype float64, or remove outliers."
        )
