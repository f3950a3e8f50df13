"""Rows on which a mistake in a file is most likely to show."""

import numpy as np

from smnn_compile.geometry import norms
from smnn_compile.geometry.space import Space
from smnn_compile.rounding.floats import to_grid, underflow
from smnn_compile.verify.oracle import Oracle


def probes(oracle: Oracle, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """About `count` raw rows, some near these features, shuffled so that good and bad mix."""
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
    # A row outside a range tests only the range, so few are left there.
    confined = space.confine(finite)
    finite = space.decode(np.where(rng.random((len(finite), 1)) < 0.9, confined, finite))
    rows = space.decode(to_grid(rows, space.dtype))
    on, beyond = at_bounds(space, space.decode(rng.choice(confined, count // 8)), rng)

    largest = np.finfo(space.dtype).max
    spoilt = np.repeat(finite[:3], 5, axis=0)
    cells = np.arange(len(spoilt)), rng.integers(space.inputs, size=len(spoilt))
    spoilt[cells] = np.resize([np.nan, np.inf, -np.inf, largest, -largest], len(spoilt))
    odd = odd_cells(space, np.vstack([rows, finite[:16]]), count // 8, rng)
    return rng.permutation(np.vstack([finite, on, beyond, spoilt, rows, odd]))


def odd_cells(space: Space, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Raw rows with one cell changed: to a gap, to some category, or to nearly an index."""
    if space.columns is None or not len(rows):
        return rows[:0]
    special = np.flatnonzero(space.columns.gaps | (space.columns.sizes > 0) | ~space.used)
    changed, which = rows[rng.integers(len(rows), size=count)], rng.choice(special, count)
    sizes = space.columns.sizes[which]
    index = rng.integers(np.maximum(sizes, 1))
    above = np.maximum(index * (1 + np.finfo(space.dtype).eps), underflow(space.dtype))
    values = np.broadcast_arrays(np.nan, -1, sizes, index + 0.5, above, np.inf, -np.inf, index)
    changed[np.arange(count), which] = np.choose(np.arange(count) % len(values), values)
    return to_grid(changed, space.dtype)


def at_bounds(
    space: Space, rows: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Raw rows with one cell moved to an end of its range, and to the first float beyond it."""
    ends = np.stack(space.column_ends)
    sides, columns = np.nonzero(np.abs(ends) < np.finfo(space.dtype).max)
    if not len(sides):
        return rows[:0], rows[:0]
    which = rng.integers(len(sides), size=len(rows))
    end, outwards = ends[sides, columns][which], 2.0 * sides[which] - 1
    beyond = np.nextafter(end.astype(space.dtype), (outwards * np.inf).astype(space.dtype))
    # Some runtimes read a subnormal number as 0.
    least = underflow(space.dtype)
    beyond = np.where(np.abs(beyond) < least, outwards * least, beyond)
    moved = np.arange(rows.shape[1]) == columns[which, None]
    return np.where(moved, end[:, None], rows), np.where(moved, beyond[:, None], rows)
