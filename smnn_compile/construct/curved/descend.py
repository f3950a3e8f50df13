"""Learn the ramps' heights and the planes together: k-means by class, then gradient descent."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from smnn_compile.construct.curved.boxes import Boxes
from smnn_compile.construct.curved.loss import Loss
from smnn_compile.construct.problem import Examples
from smnn_compile.construct.training.adam import Adam
from smnn_compile.construct.training.centres import k_means
from smnn_compile.geometry.curves import Curves
from smnn_compile.geometry.space import Space
from smnn_compile.nets.curved.net import CurvedNet
from smnn_compile.progress import track

BATCH = 256
SAMPLE = 2000  # rows that stand for all, in means and covariances
RATE = 0.2
# The steps of a ramp's logarithm, and of its whole curve's, beside those of a plane.
RAMP_RATE, CURVE_RATE = 0.6, 0.3
FIRST_SLOPE = 4.0  # of the scores, for features whose variances sum to 1
RIDGE = 0.01  # whitening stretches no direction by more than this to the power −½
# A feature that moves the scores by s costs SPARSITY·log(1 + s/SLIGHT)·SLIGHT/√rows. That
# silences an idle one, and hardly holds back one that matters.
SPARSITY, SLIGHT = 0.6, 0.2
SMOOTHNESS = 1.0  # the cost, in rows, of a squared step between neighbouring ramps' logarithms
BOUNDEDNESS, HARDNESS = 0.7, 2.0
GROWING = 0.3  # over this share of the descent, the boxes and the penalty grow from nothing


class Stage(NamedTuple):
    start: float  # how far the loss has already come from its first, convex form
    rate: float  # as a share of the full one
    doing: str


def started(
    space: Space, curves: Curves, examples: Examples, count: int, rng: np.random.Generator
) -> CurvedNet:
    """The planes of the nearest of some centres, with the features in standard deviations."""
    X, y = examples.X, examples.y
    features = Boxes.on(curves, X, np.zeros(1)).ends(curves.height)[0]
    mean, deviation = features.mean(axis=0), _deviations(space, curves, features)
    points, labels = k_means((features - mean) / deviation, y, count, rng)
    slope = FIRST_SLOPE / np.sqrt(space.d)
    planes = slope * points / deviation
    biases = -slope * np.square(points).sum(axis=1) / 2 - planes @ mean
    return CurvedNet(space, int(y.max()) + 1, curves, planes, biases, labels)


def descend(
    net: CurvedNet, examples: Examples, steps: int, stage: Stage, rng: np.random.Generator
) -> CurvedNet:
    boxes = Boxes.on(net.curves, examples.X, net.space.moves.half_at(examples.X))
    own = net.labels[:, None] == examples.y
    totals = np.cumsum(examples.weights)
    size = min(BATCH, len(totals))

    def draw(count: int) -> np.ndarray:
        return np.asarray(totals.searchsorted(rng.random(count) * totals[-1]))

    weights = _Weights(net, boxes.take(draw(SAMPLE)), examples.state_count)
    optimizer = Adam(weights.free, RATE * stage.rate, steps)
    for step in track(range(steps), stage.doing):
        progress = stage.start + (1 - stage.start) * step / steps
        grown = min(1.0, progress / GROWING)
        loss = Loss(grown, BOUNDEDNESS * min(1.0, 2 * progress), 1 + (HARDNESS - 1) * progress)
        rows = draw(size)
        optimizer.step(weights.gradients(loss, boxes.take(rows), own.take(rows, axis=1)))
    return weights.net()


class _Weights:
    """A net as changes to the first: to its planes in whitened features, and to log heights.

    The features are centred throughout, so that a ramp's change leaves the biases as they are.
    """

    def __init__(self, net: CurvedNet, sample: Boxes, rows: int) -> None:
        self.first, self.curves, self.rows = net, net.curves, rows
        # How far up each ramp the rows are, on average, and how much that varies.
        self.mean = sample.pulled_back(np.full(sample.share.shape, 0.5 / SAMPLE)).clip(0, 1)
        self.spread = np.sqrt(self.mean * (1 - self.mean))
        origin = self._by_feature(net.curves.height * self.mean)
        ends = sample.ends(net.curves.height, origin)
        deviation = _deviations(net.space, net.curves, ends.mean(axis=0))
        self.first_heights = net.curves.height / deviation[net.curves.feature]
        self.first_planes = (net.planes * deviation).astype(np.float32)
        self.whitening = _whitening(ends / deviation, np.abs(net.planes).sum(axis=0) > 0)
        self.turns = np.zeros_like(self.first_planes)
        self.biases = (net.biases + net.planes @ origin).astype(np.float32)
        self.bends, self.stretches = np.zeros(len(self.mean)), np.zeros(len(origin))
        self.free = [self.turns, self.biases, self.bends, self.stretches]
        self.has_next = np.diff(net.curves.feature) == 0

    def net(self) -> CurvedNet:
        heights, planes = self._heights(), self._planes().astype(float)
        biases = self.biases - planes @ self._by_feature(heights * self.mean)
        curves = replace(self.curves, height=heights)
        return replace(self.first, curves=curves, planes=planes, biases=biases)

    def gradients(self, loss: Loss, boxes: Boxes, own: np.ndarray) -> list[np.ndarray]:
        heights, planes, feature = self._heights(), self._planes(), self.curves.feature
        ends = boxes.ends(heights, self._by_feature(heights * self.mean))
        by_plane, by_bias, by_end = loss.gradient(planes, self.biases, ends, own)
        by_height = boxes.pulled_back(by_end) - by_end.sum(axis=(0, 1))[feature] * self.mean

        centred = planes - planes.sum(axis=0) / len(planes)
        slopes = np.sqrt(np.square(centred).sum(axis=0) / len(planes)) + 1e-6
        spreads = self._by_feature(heights * self.spread)
        price = loss.band * SPARSITY / self.rows**0.5 / (1 + slopes * spreads / SLIGHT)
        by_plane += price * spreads / slopes / len(planes) * centred
        by_height += (price * slopes)[feature] * self.spread

        by_bend = by_height * heights
        by_stretch = self._by_feature(by_bend)
        kinks = np.diff(self.bends) * self.has_next * (RAMP_RATE * SMOOTHNESS / self.rows)
        by_bend[1:] += kinks
        by_bend[:-1] -= kinks
        return [by_plane @ self.whitening, by_bias, by_bend, by_stretch]

    def _heights(self) -> np.ndarray:
        logarithms = RAMP_RATE * self.bends + CURVE_RATE * self.stretches[self.curves.feature]
        return np.asarray(self.first_heights * np.exp(logarithms.clip(-12, 12)))

    def _planes(self) -> np.ndarray:
        return np.asarray(self.first_planes + self.turns @ self.whitening)

    def _by_feature(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.curves.first)


def _deviations(space: Space, curves: Curves, features: np.ndarray) -> np.ndarray:
    """A rare category is not stretched, nor without end a column that is nearly constant."""
    return np.asarray(
        np.maximum(features.std(axis=0), curves.top * np.where(space.indicators, 0.5, 0.02))
    )


def _whitening(ends: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Steps under which a small difference of two columns is learned as fast as their sum."""
    low, high = ends[..., used]
    centre, half = (low + high) / 2, (high - low) / 2
    covariance = centre.T @ centre / len(centre) + np.diag(np.square(half).mean(axis=0))
    variances, axes = np.linalg.eigh(covariance)
    whitening = np.zeros((len(used), len(used)), np.float32)
    whitening[np.ix_(used, used)] = axes / np.sqrt(variances + RIDGE) @ axes.T
    return whitening
