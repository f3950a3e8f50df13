"""Take from a fitted net the vertices and ramps that hardly matter, and round what is left."""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, softmax

from smnn_compile.construct.curved.boxes import Boxes
from smnn_compile.construct.curved.knots import any_ramp
from smnn_compile.construct.curved.loss import centres_and_halves
from smnn_compile.construct.problem import Examples, HeldOut
from smnn_compile.construct.training.centres import busiest
from smnn_compile.geometry.curves import Curves
from smnn_compile.nets.curved.net import CurvedNet
from smnn_compile.rounding.floats import to_grid

RAMP_WORTH = 1e-4  # a ramp must save this much of the mean loss
IDLE_SHARE = 0.002  # of its class's rows: a vertex that wins no more is dropped


def without_idle_vertices(net: CurvedNet, examples: Examples) -> CurvedNet:
    scores = _scores(net, examples.X)
    best = scores.argmax(axis=1)
    wins = np.bincount(best, examples.weights * (net.labels[best] == examples.y), net.vertices)
    kept = wins > IDLE_SHARE * np.bincount(net.labels, wins)[net.labels]
    kept[busiest(net.labels, wins)] = True
    return replace(net, planes=net.planes[kept], biases=net.biases[kept], labels=net.labels[kept])


def with_fewer_ramps(net: CurvedNet, examples: Examples) -> CurvedNet:
    """Merge ramps that are nearly in line, and drop those that are nearly flat.

    A feature that keeps none is unused: its planes are 0, and it gets a ramp for form's sake.
    """
    curves, X = net.curves, examples.X
    stiffness = _stiffness(net, examples)
    ramps, used = [], np.ones(net.space.d, bool)
    for j in range(net.space.d):
        knots, levels = curves.outline(j)
        found = _merged(knots, levels, stiffness[curves.feature == j].ravel(), 0, len(knots))
        if not found:
            used[j] = False
            (start,), (stop,) = any_ramp(net.space, j)
            found = [(start, stop, 1.0)]
        ramps += [(j, *ramp) for ramp in found]
    feature, start, stop, height = np.array(ramps).T
    fewer = replace(
        net, curves=Curves(feature.astype(np.int64), start, stop, height), planes=net.planes * used
    )
    shift = np.average(_scores(net, X) - _scores(fewer, X), axis=0, weights=examples.weights)
    return replace(fewer, biases=net.biases + shift)


def without_idle_columns(net: CurvedNet, X: np.ndarray) -> CurvedNet:
    """Leave out each column on whose features all the planes are 0."""
    space, curves = net.space, net.curves
    used = np.bincount(space.source, np.abs(net.planes).sum(axis=0), space.inputs) > 0
    kept = used[space.source]
    if kept.all() or not kept.any():
        return net
    ramps = kept[curves.feature]
    feature = np.cumsum(kept)[curves.feature[ramps]] - 1
    fewer = Curves(feature, curves.start[ramps], curves.stop[ramps], curves.height[ramps])
    return replace(net, space=space.keeping(used, X), curves=fewer, planes=net.planes[:, kept])


def _stiffness(net: CurvedNet, examples: Examples) -> np.ndarray:
    """[R, 2]: about what the loss gains from a squared error at each ramp's start and stop."""
    X, y, weights, _, _ = examples
    scores, own = _scores(net, X), net.labels == y[:, None]
    ours, theirs = np.where(own, scores, -np.inf), np.where(own, -np.inf, scores)
    # Halving the leads counts the rows that a change of some size would bring near the boundary.
    right = expit((ours.max(axis=1) - theirs.max(axis=1)) / 2)
    slopes = net.planes[ours.argmax(axis=1)] - net.planes[theirs.argmax(axis=1)]
    cells = (right * (1 - right) * weights / weights.sum())[:, None] * slopes**2 / 4
    curves, ramp, share = Boxes.on(net.curves, X, net.space.moves.half_at(X))
    parts = cells * (1 - share), cells * share
    return np.column_stack([np.bincount(ramp.ravel(), p.ravel(), len(curves.start)) for p in parts])


def _merged(
    knots: np.ndarray, levels: np.ndarray, stiffness: np.ndarray, first: int, end: int
) -> list[tuple[float, float, float]]:
    """Few ramps for knots[first:end], which are starts and stops in turn (Douglas and Peucker)."""
    x, rise = knots[first:end], levels[first:end] - levels[first]
    shares = np.clip((knots - x[0]) / (x[-1] - x[0]), 0, 1)
    # Without its rise, these knots and all later ones would be lower. The biases can follow.
    fall = np.clip(levels - levels[first], 0, rise[-1])
    fall -= stiffness @ fall / max(stiffness.sum(), 1e-300)
    if stiffness @ fall**2 < RAMP_WORTH:
        return []
    errors = stiffness[first:end] * (rise - rise[-1] * shares[first:end]) ** 2
    if errors.sum() < RAMP_WORTH or end - first == 2:
        return [(x[0], x[-1], rise[-1])]
    cut = first + 2 + 2 * int((errors[1:-1:2] + errors[2:-1:2]).argmax())
    return _merged(knots, levels, stiffness, first, cut) + _merged(
        knots, levels, stiffness, cut, end
    )


def calibrated(net: CurvedNet, examples: Examples, tested: HeldOut) -> CurvedNet:
    """Scale the scores so that the held-out answers are as sure as they were right."""
    answered = tested.labels < net.k
    if not answered.any():
        return net
    X, y, weights, _, _ = (part[tested.rows[answered]] for part in examples)
    # Half a row more of each kind keeps this below 1.
    right = weights @ (tested.labels[answered] == y) + weights.mean() / 2
    precision = right / (weights.sum() + weights.mean())
    firsts = np.searchsorted(net.labels, np.arange(net.k))
    scores = np.maximum.reduceat(_scores(net, X), firsts, axis=1)

    def excess(factor: float) -> float:
        sure = softmax(factor * scores, axis=1).max(axis=1)
        return float(np.average(sure, weights=weights) - precision)

    least, most = 1 / 16, 4.0
    factor = (
        least if excess(least) > 0 else most if excess(most) < 0 else brentq(excess, least, most)
    )
    planes, biases = (to_grid(factor * part, net.space.dtype) for part in (net.planes, net.biases))
    return replace(net, planes=planes, biases=biases)


def rounded(net: CurvedNet) -> CurvedNet:
    """Exact in the file's type. What all the vertices share is taken out, as it only adds error."""
    dtype, curves = net.space.dtype, net.curves
    start, stop = to_grid(curves.start, dtype), to_grid(curves.stop, dtype)
    height = to_grid(curves.height / curves.top[curves.feature], dtype)
    return replace(
        net,
        curves=Curves(curves.feature, start, stop, height),
        planes=to_grid((net.planes - net.planes.mean(axis=0)) * curves.top, dtype),
        biases=to_grid(net.biases - net.biases.mean(), dtype),
    )


def _scores(net: CurvedNet, X: np.ndarray) -> np.ndarray:
    return np.asarray(centres_and_halves(net, X)[0] @ net.planes.T + net.biases)
