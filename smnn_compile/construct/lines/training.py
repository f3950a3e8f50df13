"""Train a line net: in the ordinary way at radius 0, and for its Lipschitz bound above."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from smnn_compile.construct.lines import losses
from smnn_compile.construct.lines.backprop import Network, Tile
from smnn_compile.construct.lines.shape import Shape
from smnn_compile.construct.training.adam import Adam
from smnn_compile.construct.training.rows import Batches
from smnn_compile.cores import allowed_cores
from smnn_compile.errors import InputError
from smnn_compile.nets.lines import plane
from smnn_compile.nets.lines.stack import Stack
from smnn_compile.progress import track

BATCH = 256
MOST_THREADS = 4
JITTER = 0.6
# The margin loss's temperature starts at a share of the data's size, and ends at a share of the
# gap between the classes.
HOT, COLD = 0.04, 0.013


class Recipe(NamedTuple):
    rate: float  # over the root of a layer's size
    last_rate: float
    jitter: float
    coldest: float = 0.0  # the least temperature, as a share of the distance to certify
    power: float = 0.0


ORDINARY = Recipe(0.15, 0.15, JITTER)
# The bound keeps one piece from fitting noise, so it needs less jitter.
ONE_PIECE = Recipe(0.35, 0.35, 0.2, coldest=0.25, power=0.4)
# The families' nets are wide enough to fit noise, so they need more.
FAMILIES = ONE_PIECE._replace(jitter=0.5)
# Pieces have far to go, and the layers below them start well.
PIECES = Recipe(0.2, 1.4, 0.6, coldest=0.35, power=0.55)


class Weights(NamedTuple):
    lines: Stack
    heads: dict[str, Stack]
    offset: np.ndarray


def batch_size(rows: int) -> int:
    return min(BATCH, 2 * rows)


def initial_weights(shape: Shape, placement: np.ndarray, rng: np.random.Generator) -> Weights:
    """Orthogonal blocks, for features of about unit size."""
    stacks: list[Stack] = []
    for nets, inputs, units, outputs in shape.stacks:
        inner = rng.standard_normal((nets, units, inputs))
        outer = rng.standard_normal((nets, outputs, units))
        if not stacks:
            inner *= (plane.features_on_lines(placement) != plane.MISSING)[:, None]
        outer = outer * 0.1 / np.sqrt(units) if stacks else nearest_orthogonal(outer)
        bias = rng.normal(0, 0.3 * min(1, np.sqrt(inputs / units)), (nets, units, 1))
        stacks.append(Stack(nearest_orthogonal(inner), bias, outer).astype("float32"))
    heads = dict(zip(shape.heads, stacks[1:], strict=True))
    return Weights(stacks[0], heads, np.zeros(shape.k, np.float32))


def train(
    weights: Weights,
    placement: np.ndarray,
    batches: Batches,
    steps: int,
    target: float,
    start: float,
    pieces: int,
) -> Weights:
    """`target` is the Euclidean distance to certify, or 0 for ordinary training.

    The weights change in place, and training can be taken up again from a later `start`, in 0..1.
    """
    threads = min(MOST_THREADS, allowed_cores())
    # The products are too small for BLAS to share out, so whole tiles go to threads instead.
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        network = Network(placement, weights.lines, weights.heads)
        network.each = pool.map if len(network.heads) >= MOST_THREADS else map
        trainer = _Trainer(network, weights, batches, steps, target, 1 - start, pieces)
        for step in track(range(steps), "training"):
            if not np.isfinite(trainer.step(start + (1 - start) * step / steps)):
                raise InputError(
                    f"Training diverged at step {step + 1}. Remove outliers, or try --scale "
                    "standard or another --seed."
                )
    if target:
        # Training keeps the blocks only near orthogonal, and the worst would set the bound.
        inners = [head.inner for head in weights.heads.values()]
        for matrices in (weights.lines.inner, weights.lines.outer, *inners):
            for _ in range(6):
                _towards_orthogonal(matrices)
    heads = {head: stack.scaled(trainer.gain) for head, stack in weights.heads.items()}
    return Weights(weights.lines, heads, trainer.offset(trainer.gram()))


def _recipe(weights: Weights, target: float, pieces: int) -> Recipe:
    if not target:
        return ORDINARY
    if pieces > 1:
        return PIECES
    return ONE_PIECE if plane.POINTS in weights.heads else FAMILIES


class _Trainer:
    def __init__(
        self,
        network: Network,
        weights: Weights,
        batches: Batches,
        steps: int,
        target: float,
        pace: float,
        pieces: int,
    ) -> None:
        self.pieces = pieces
        self.recipe = _recipe(weights, target, pieces)
        self.network, self.weights, self.batches, self.target = network, weights, batches, target
        P, heads = weights.lines.inner.shape[2], weights.heads
        outputs = sum(len(stack.inner) for stack in heads.values())
        readers = plane.readers(heads, P)
        # K(i, j) for orthogonal blocks, over the distance between rows of the last layer.
        self.stretch = float(np.sqrt((P + 1) * readers))
        self.gain = float(outputs**-0.75 / (np.sqrt(readers) if target else 1))
        # A piece scores a·h − ‖a‖²/2, so a step moves it as a centre among the hidden values h.
        self.coupling = self.gain if pieces > 1 else 0.0
        self.cold = max(COLD * batches.spread(), self.recipe.coldest * target)
        self.hot = max(HOT * batches.Z.shape[1] ** 0.5, self.cold)
        self.pairs = np.zeros((len(weights.offset),) * 2, np.float32)
        rate = pace * self.recipe.rate
        self.optimizers = {}
        for tile in network.lines + network.heads:
            rates = rate, rate, pace * self.recipe.last_rate if tile.is_head else rate
            self.optimizers[tile] = [
                Adam([a], each / np.sqrt(max(a.shape[1:])), steps)
                for a, each in zip(tile.stack.arrays, rates, strict=True)
            ]
        self.offset_optimizer = Adam([weights.offset], rate / 4, steps)

    def gram(self) -> np.ndarray:
        """The products of the last layer's rows."""
        rows = np.hstack([outer for head in self.weights.heads.values() for outer in head.outer])
        return np.asarray(rows @ rows.T)

    def offset(self, gram: np.ndarray) -> np.ndarray:
        return np.asarray(self.weights.offset - self.coupling * np.diag(gram) / 2)

    def step(self, progress: float) -> float:
        Z, y = self.batches.draw(batch_size(len(self.batches.y)), self.recipe.jitter)
        with np.errstate(over="ignore", invalid="ignore"):
            outputs = self.gain * self.network.forward(Z)
            if self.target:
                scale, gram = (self.gain * self.stretch) ** 2, self.gram()
                temperature = self.hot * (self.cold / self.hot) ** progress
                # Letting rows go too early would leave a net that gives all of them one class.
                power = self.recipe.power * (progress + 0.01)
                scores = outputs + self.offset(gram)
                loss, slope, pairs = losses.margin_loss(
                    scores, scale * gram, y, self.pieces, self.target, temperature, power
                )
                self.pairs = scale * pairs - np.diag(self.coupling * slope.sum(axis=0))
            else:
                loss, slope = losses.cross_entropy(outputs + self.weights.offset, y)
        if np.isfinite(loss):
            self.network.backward(self.gain * slope, self._update)
            self.offset_optimizer.step([slope.sum(axis=0)])
        return loss

    def _update(self, tile: Tile, gradients: list[np.ndarray]) -> None:
        orthogonal = [bool(self.target), False, bool(self.target) and not tile.is_head]
        if self.target and tile.is_head:
            gradients[2] += self.pairs @ tile.stack.outer
        for array, gradient, optimizer, kept in zip(
            tile.stack.arrays, gradients, self.optimizers[tile], orthogonal, strict=True
        ):
            optimizer.step([_along_orthogonal(array, gradient) if kept else gradient])
            if kept:
                _towards_orthogonal(array)


def nearest_orthogonal(matrices: np.ndarray) -> np.ndarray:
    U, sizes, Vt = np.linalg.svd(matrices, full_matrices=False)
    return np.asarray((U * (sizes > 1e-9)[:, None]) @ Vt * (matrices != 0))


def _wide(matrices: np.ndarray) -> np.ndarray:
    return matrices if matrices.shape[1] <= matrices.shape[2] else matrices.mT


def _along_orthogonal(matrices: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """Remove the part of a gradient that would only change singular values."""
    W, G = _wide(matrices), _wide(gradient)
    overlap = G @ W.mT
    G -= (0.5 * (overlap + overlap.mT)) @ W
    return gradient


def _towards_orthogonal(matrices: np.ndarray) -> None:
    """One Newton–Schulz step, in place: each singular value s becomes s(3 − s²)/2."""
    W = _wide(matrices)
    gram = W @ W.mT.copy()
    # The step converges only for s² < 3, and s⁴ − s² is at most this excess.
    excess = np.linalg.norm(gram @ gram - gram, axis=(1, 2), keepdims=True)
    shrink = np.minimum(1, 2 / (0.5 + np.sqrt(0.25 + excess)))
    W[...] = (np.sqrt(shrink) * (1.5 * np.eye(W.shape[1], dtype=W.dtype) - 0.5 * shrink * gram)) @ W
