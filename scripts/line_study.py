"""Does the line net's structure alone resist attack, and is there a sweet spot in width?

FOLDER holds mnist-train.npz and mnist-test.npz. It prints the table of docs/line-study.md.
"""

import itertools
from pathlib import Path

import click
import numpy as np
from scipy import sparse

import smnn_compile
from benchmarks.datasets import Source, Split
from benchmarks.lines import small_nets
from benchmarks.measure import heading, row
from smnn_compile.construct.lines import losses, training
from smnn_compile.construct.lines.shape import shape_for
from smnn_compile.construct.training.adam import Adam
from smnn_compile.construct.training.rows import Batches
from smnn_compile.contract.options import Options
from smnn_compile.geometry import norms
from smnn_compile.nets.lines.stack import Stack

WIDTHS = (1, 2, 4, 8, 16)
EPOCHS, ATTACKED_ROWS, STEPS = 2, 500, 20
# On the 0..1 pixel scale, which every network here takes.
DISTANCES, PIXELS = (0.5, 1.0, 1.58), (5, 10)


class Lines:
    """A line net as `build` trains it at radius 0, with the gradient for its input."""

    def __init__(self, split: Split, width: int) -> None:
        model = smnn_compile.build(
            split.X, split.y, radius=0, net="lines", width=width, epochs=EPOCHS
        )
        self.net = model.definition.net
        self.size = shape_for(
            60_000, 784, 10, Options(0, net="lines", width=width), banded=False
        ).parameters

    def outputs(self, X: np.ndarray) -> np.ndarray:
        """[points, k, rows]"""
        net = self.net
        features = np.vstack([net.space.place(X).T, np.zeros(len(X))]).astype(np.float32)
        self.on_lines = features[net.features_on_lines]
        values = small_nets(net.lines, self.on_lines)[net.heads[0][1]]
        self.at_points = values.reshape(len(values), -1, len(X))
        return small_nets(net.points, self.at_points)

    def forward(self, X: np.ndarray) -> np.ndarray:
        return self.outputs(X).sum(axis=0).T + self.net.offset

    def backward(self, slope: np.ndarray) -> np.ndarray:
        net, rows = self.net, len(slope)
        at_values = _scatter(_back(net.points, self.at_points, slope.T), net.heads[0][1])
        at_lines = _back(net.lines, self.on_lines, at_values.reshape(-1, net.width, rows))
        return _scatter(at_lines, net.features_on_lines % 785)[:784].T * net.space.weights


def _back(stack: Stack, inputs: np.ndarray, slope: np.ndarray) -> np.ndarray:
    half, at_hidden = stack.folded, stack.outer.mT @ slope
    at_hidden[:, :half] *= np.sign(stack.inner[:, :half] @ inputs + stack.bias[:, :half])
    return stack.inner.mT @ at_hidden


def _scatter(gradient: np.ndarray, reads: np.ndarray) -> np.ndarray:
    """Add up the gradients of everything that read each source."""
    readers = sparse.csr_array(
        (np.ones(reads.size, np.float32), (reads.ravel(), range(reads.size)))
    )
    return readers @ gradient.reshape(reads.size, -1)


class Dense:
    """Two hidden layers of ReLUs, trained on the same jittered batches for as long."""

    def __init__(self, split: Split, size: int) -> None:
        rng, self.mean = np.random.default_rng(0), split.X.mean(axis=0)
        units = round(np.sqrt(size + 398**2) - 398)
        shapes = itertools.pairwise([784, units, units, 10])
        # The last row of each matrix is its bias.
        self.layers = [np.float32(rng.normal(0, np.sqrt(2 / a), (a + 1, b))) for a, b in shapes]
        self.size = sum(layer.size for layer in self.layers)
        steps, batches = EPOCHS * len(split.y) // training.BATCH, Batches(split.X, split.y, rng)
        optimizer = Adam(self.layers, 0.002, steps)
        for _ in range(steps):
            X, y = batches.draw(training.BATCH, training.JITTER)
            self.backward(losses.cross_entropy(self.forward(X), y)[1])
            optimizer.step(self.gradients)

    def forward(self, X: np.ndarray) -> np.ndarray:
        self.inputs, values = [], np.float32(X - self.mean)
        for layer in self.layers:
            values = np.maximum(values, 0) if self.inputs else values
            self.inputs.append(np.pad(values, [(0, 0), (0, 1)], constant_values=1))
            values = self.inputs[-1] @ layer
        return values

    def backward(self, slope: np.ndarray) -> np.ndarray:
        self.gradients = []
        for layer, inputs in zip(self.layers[::-1], self.inputs[::-1], strict=True):
            self.gradients.insert(0, inputs.T @ slope)
            slope = slope @ layer[:-1].T
            slope *= 1 if layer is self.layers[0] else inputs[:, :-1] > 0
        return slope


def ascent(net: Lines | Dense, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are right, and the gradient of the best other class's lead."""
    evidence, classes = net.forward(X), np.eye(10, dtype=np.float32)
    rival = np.where(classes[y], -np.inf, evidence).argmax(axis=1)
    return evidence.argmax(axis=1) == y, net.backward(classes[rival] - classes[y])


def gradient_attack(net: Lines | Dense, X: np.ndarray, y: np.ndarray, distance: float) -> float:
    """Projected gradient ascent within a Euclidean distance and the pixels' range."""
    moved, alive = X.copy(), np.arange(len(y))
    for _ in range(STEPS + 1):
        right, gradient = ascent(net, moved[alive], y[alive])
        # A pixel at the end of its range cannot follow the gradient out.
        gradient *= np.where(gradient > 0, moved[alive] < 1, moved[alive] > 0)
        change = moved[alive] - X[alive] + norms.steepest(gradient, 2) * distance / 5
        change *= distance / np.maximum(norms.length(change, 2), distance)[:, None]
        moved[alive] = np.clip(X[alive] + change, 0, 1)
        if not len(alive := alive[right]):
            break
    return len(alive) / len(y)


def pixel_attack(net: Lines | Dense, X: np.ndarray, y: np.ndarray) -> list[float]:
    """Again and again, set the most harmful pixel to black or white."""
    moved, alive, shares = X.copy(), np.ones(len(y), bool), []
    for _ in range(max(PIXELS) + 1):
        right, gradient = ascent(net, moved, y)
        alive &= right
        shares.append(alive.mean())
        at = np.arange(len(y)), (gradient * ((gradient > 0) - moved)).argmax(axis=1)
        moved[at] = gradient[at] > 0
    return [shares[count] for count in PIXELS]


def correlation(outputs: np.ndarray) -> float:
    """The mean correlation between two points' votes, over rows and classes."""
    votes = outputs - outputs.mean(axis=1, keepdims=True)
    table = np.corrcoef((votes - votes.mean(axis=2, keepdims=True)).reshape(len(votes), -1))
    return float(table[np.triu_indices(len(table), 1)].mean())


def report(name: str, net: Lines | Dense, split: Split) -> None:
    X, y = split.X_test[:ATTACKED_ROWS], split.y_test[:ATTACKED_ROWS]
    labels = np.concatenate(
        [net.forward(rows).argmax(axis=1) for rows in np.array_split(split.X_test, 40)]
    )
    agreement = f"{correlation(net.outputs(X)):.2f}" if isinstance(net, Lines) else "–"
    attacked = [*(gradient_attack(net, X, y, d) for d in DISTANCES), *pixel_attack(net, X, y)]
    plain, *rest = (f"{100 * share:.1f}" for share in (np.mean(labels == split.y_test), *attacked))
    row(name, net.size, plain, agreement, *rest)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    split = Source(folder, {}).mnist()
    split = split._replace(X=split.X / np.float32(255), X_test=split.X_test / np.float32(255))
    attacks = [f"Distance {d}" for d in DISTANCES] + [f"{count} pixels" for count in PIXELS]
    heading("Right %", "Net", "Weights", "No attack", "Correlation", *attacks)
    for width in WIDTHS:
        report(f"lines, width {width}", Lines(split, width), split)
    default_size = shape_for(60_000, 784, 10, Options(0, net="lines"), banded=False).parameters
    report("dense", Dense(split, default_size), split)


if __name__ == "__main__":
    main()
