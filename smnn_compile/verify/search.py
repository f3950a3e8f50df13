"""Look for the closest two inputs that a file gives different classes. It sees only labels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from smnn_compile.geometry import norms
from smnn_compile.progress import track
from smnn_compile.prover.promise import Promise
from smnn_compile.rounding.floats import to_grid
from smnn_compile.verify.oracle import Oracle

Classifier = Callable[[np.ndarray], np.ndarray]
HALVINGS = 16
MOST_KEPT, MOST_CELLS = 32, 2**21


def closest_pair(
    oracle: Oracle,
    classify: Classifier,
    rows: np.ndarray,
    count: int,
    rounds: int,
    rng: np.random.Generator,
) -> np.ndarray | None:
    """Two rows of features. It starts from these, and from where the band should be narrowest."""
    space = oracle.space
    parts = space.moves.parts
    promise = Promise(space.radius * parts.fixed, parts.share, space.norm, oracle.k, *space.ends)
    search = Search(classify, promise, space.dtype, count, rng)
    best = np.stack([space.rows_at(ends) for ends in oracle.crossings(rng, count)])
    best[1] = np.where(promise.moving, best[1], best[0])
    seeds = np.vstack([rows[np.isfinite(rows).all(axis=1)], *best])
    for _ in track(range(rounds), "searching for a broken promise"):
        seeds, best = search.improved(seeds, best)
    return space.settle(best[:, 0]) if best.size else None


class Search(NamedTuple):
    """Pairs are arrays [2, n, columns]."""

    classify: Classifier
    promise: Promise
    dtype: str
    draws: int  # the new pairs of each round
    rng: np.random.Generator

    def improved(self, seeds: np.ndarray, best: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One round. It adds answered rows to the seeds, and gives the closest pairs so far."""
        drawn = self.around(seeds)
        rows = np.vstack([*drawn])
        seeds = np.vstack([seeds[: self.draws], rows[self.labels(rows) != self.promise.unknown]])
        best = self.closest(self.shrunk(np.concatenate([best, drawn], axis=1)))
        return seeds, self.closest(np.concatenate([best, self.shrunk(self.turned(best))], axis=1))

    def labels(self, rows: np.ndarray) -> np.ndarray:
        return self.classify(to_grid(rows, self.dtype)) if len(rows) else np.zeros(0, int)

    def distance(self, pairs: np.ndarray) -> np.ndarray:
        """In multiples of the promise. It is infinite if an exact column differs."""
        move = pairs[0] - pairs[1]
        with np.errstate(all="ignore"):
            steps = np.where(move == 0, 0, move / self.promise.between(*pairs))
            return norms.length(steps, self.promise.norm)

    def opposed(self, labels: np.ndarray) -> np.ndarray:
        classes = (labels >= 0) & (labels < self.promise.unknown)
        return np.asarray((labels[0] != labels[1]) & classes.all(axis=0))

    def closest(self, pairs: np.ndarray) -> np.ndarray:
        return pairs[:, np.argsort(self.distance(pairs))[:MOST_KEPT]]

    def confined(self, rows: np.ndarray) -> np.ndarray:
        return to_grid(np.clip(rows, self.promise.low, self.promise.high), self.dtype)

    def around(self, seeds: np.ndarray) -> np.ndarray:
        """Pairs of seeds, shaken by a few allowed moves or by very many."""
        rng = self.rng
        a, b = seeds[rng.integers(len(seeds), size=(2, self.draws))]
        pairs = np.stack([a, np.where(self.promise.moving, b, a)])
        allowed = self.promise.between(*self.confined(pairs))
        sizes = 10 ** rng.uniform(-1.5, 2.5, (self.draws, 1))
        return self.confined(pairs + rng.standard_normal(pairs.shape) * sizes * allowed)

    def shrunk(self, pairs: np.ndarray) -> np.ndarray:
        """Those with two classes, each end moved towards the other as far as its class lasts."""
        pairs = pairs[:, self.opposed(np.stack([self.labels(rows) for rows in pairs]))]
        for end in (0, 1):
            move = pairs[1 - end] - pairs[end]
            pairs[end] = to_grid(pairs[end] + self.lasts(pairs[end], move) * move, self.dtype)
        return pairs

    def lasts(self, rows: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """[n, 1]: a share of each move at which its row still has its label, found by halving."""
        labels, share = self.labels(rows), np.zeros((len(rows), 1))
        for step in 0.5 ** np.arange(1, HALVINGS + 1):
            share[self.labels(rows + (share + step) * moves) == labels] += step
        return share

    def turned(self, pairs: np.ndarray) -> np.ndarray:
        """The pairs, turned about their middles to cross the band where it is thinnest."""
        d = pairs.shape[2]
        # A turn takes two rows for each column, so fewer wide pairs get one.
        a, b = pairs = pairs[:, : min(4 * self.draws // d, MOST_CELLS // d**2)]
        if not len(a):
            return pairs
        size = self.distance(pairs)[:, None]
        allowed = self.promise.between(a, b)
        # Seen from just inside an edge, its normal is the reciprocals of its intercepts.
        inside = np.repeat(a + (a - b) / (30 * d), 2 * d, axis=0)
        axes = (size * allowed)[:, None] * np.vstack([np.eye(d), -np.eye(d)])
        intercepts = self.lasts(inside, axes.reshape(-1, d)).reshape(-1, 2, d) + 0.5**HALVINGS
        normal = 1 / intercepts[:, 0] - 1 / intercepts[:, 1]
        half = 0.6 * size * norms.steepest(normal, self.promise.norm) * allowed
        return self.confined((a + b) / 2 + np.stack([-half, half]))
