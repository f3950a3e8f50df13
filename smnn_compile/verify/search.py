"""Look for the closest two inputs that a file gives different classes. It sees only labels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from smnn_compile.geometry import norms
from smnn_compile.geometry.space import Space
from smnn_compile.progress import track
from smnn_compile.rounding.floats import to_grid
from smnn_compile.verify.oracle import Oracle

# It takes features, and only those that some row has.
Classifier = Callable[[np.ndarray], np.ndarray]
HALVINGS = 14


class Pair(NamedTuple):
    distance: float
    inputs: np.ndarray  # [2, d]
    labels: tuple[int, int]


def closest_pair(
    oracle: Oracle,
    classify: Classifier,
    rows: np.ndarray,
    count: int,
    rounds: int,
    rng: np.random.Generator,
) -> Pair | None:
    """Shrink `count` pairs to the band's edges, then keep shaking the best and shrinking again."""
    space = oracle.space
    a, b = (space.rows_at(ends) for ends in oracle.crossings(rng, count))
    rows = rows[np.isfinite(rows).all(axis=1)]
    rows = rows[classify(rows) != oracle.k] if len(rows) else rows
    if len(rows):
        a, b = (np.vstack([ends, rows[rng.integers(len(rows), size=count)]]) for ends in (a, b))
    best = np.empty((2, 0, space.d))
    for _ in track(range(rounds), "searching for a broken promise"):
        best = np.concatenate([best, _shrink(space, classify, oracle.k, a, b)], axis=1)
        if not best.shape[1]:
            return None
        best = best[:, np.argsort(_distance(space, best))[: count // 4 + 1]]
        a, b = _shake(space, best[:, rng.integers(best.shape[1], size=count)], rng)
    first, second = classify(best[:, 0])
    return Pair(float(_distance(space, best)[0]), best[:, 0], (int(first), int(second)))


def _distance(space: Space, pairs: np.ndarray) -> np.ndarray:
    return space.moves.distance(pairs[0] - pairs[1])


def _shrink(space: Space, classify: Classifier, k: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The pairs with two classes, each end moved towards the other as far as its class lasts."""
    # The promise says nothing of rows that differ in an exact column.
    b = space.settle(np.where(space.moves.units > 0, b, a))
    pairs = np.stack([a, b])
    labels = np.stack([classify(a), classify(b)])
    opposed = (labels[0] != labels[1]) & (labels != k).all(axis=0)
    pairs, labels = pairs[:, opposed], labels[:, opposed]
    if not opposed.any():
        return pairs
    for end in (0, 1):
        beyond = pairs[1 - end].copy()
        for _ in range(HALVINGS):
            middle = to_grid((pairs[end] + beyond) / 2, space.dtype)
            found = classify(middle)
            same = found == labels[end]
            # Any other class on the way is a closer partner.
            partner = ~same & (found != k)
            pairs[end, same], beyond[~same] = middle[same], middle[~same]
            pairs[1 - end, partner], labels[1 - end, partner] = middle[partner], found[partner]
    return pairs


def _shake(
    space: Space, pairs: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Slide, turn and stretch each pair a little."""
    a, b = space.place(pairs)
    # In these units the moves fill a ball. An exact column slides, but does not turn.
    shape = space.moves.units * space.weights
    shape = shape / shape.max()
    middle, half = (a + b) / 2, (a - b) / 2 / np.where(shape > 0, shape, 1)
    size = norms.length(half, 2)[:, None] * 10 ** rng.uniform(-2, 0, (len(a), 1))
    slide, turn = rng.standard_normal((2, *a.shape)) * size / np.sqrt(space.d)
    half = half + turn * (shape > 0)
    # In norms 1 and inf the shortest crossings run along an axis or a diagonal.
    corner = norms.steepest(half, space.norm) * norms.length(half, space.norm)[:, None]
    half = np.where(rng.random((len(a), 1)) < 0.3, corner, half) * 1.3 * shape
    middle += slide * np.where(shape > 0, shape, shape[shape > 0].min())
    return space.rows_at(middle + half), space.rows_at(middle - half)
