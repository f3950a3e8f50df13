"""Rows on which a mistake in a file is most likely to show."""

import numpy as np

from smnn_compile.geometry import norms
from smnn_compile.geometry.rounding import to_grid
from smnn_compile.verify.oracle import Oracle


def probes(oracle: Oracle, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """About `count` raw rows, shuffled so that good and bad rows share batches."""
    space = oracle.space
    marks = oracle.landmarks(rng, count * 2 // 3)
    seeds = np.vstack([marks, space.place(rows)])
    seeds = seeds[rng.integers(len(seeds), size=count // 5)]
    directions = norms.steepest(rng.standard_normal(seeds.shape), 2)
    nearby = seeds + directions * space.reach * 10 ** rng.uniform(-5, -0.5, (len(seeds), 1))
    # From well inside the enclosure, across its edge, to far outside.
    sizes = rng.choice([0.3, 0.6, 0.9, 0.999, 1, 1.001, 2, 1e3, 1e12], (count // 10, 1))
    far = directions[: len(sizes)] * sizes * space.reach
    finite = space.unplace(np.vstack([marks, nearby, far]))

    largest = np.finfo(space.dtype).max
    spoilt = np.repeat(finite[:3], 5, axis=0)
    cells = np.arange(len(spoilt)), rng.integers(space.d, size=len(spoilt))
    spoilt[cells] = np.resize([np.nan, np.inf, -np.inf, largest, -largest], len(spoilt))
    return rng.permutation(np.vstack([finite, spoilt, to_grid(rows, space.dtype)]))
