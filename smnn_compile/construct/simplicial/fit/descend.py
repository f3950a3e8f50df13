"""Place a given number of vertices: k-means by class, then gradient descent on the margins."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2

from smnn_compile.construct.simplicial.fit.margins import Objective, Vertices, margins
from smnn_compile.construct.training.adam import Adam
from smnn_compile.construct.training.rows import Batches
from smnn_compile.geometry.neighbours import distinct_rows
from smnn_compile.progress import track

BATCH, AT_ONCE = 256, 8  # several batches are drawn at once, which is faster
# As shares of the typical margin: the step, and the loss's temperature at the start and the end.
RATE, HOT, COLD = 0.12, 0.3, 0.09
SOFTNESS = 0.1  # as a share of the temperature


class Goal(NamedTuple):
    target: float  # r/2
    norm: float

    def at(self, temperature: float) -> Objective:
        return Objective(self.norm, self.target, temperature, SOFTNESS * temperature)


def shares(y: np.ndarray, n: int) -> np.ndarray:
    """n vertices among the classes: one each, and the rest by the root of a class's size."""
    counts = np.bincount(y)
    ideal = np.cumsum(np.sqrt(counts)) / np.sqrt(counts).sum() * (n - len(counts))
    return np.asarray(1 + np.diff(np.rint(ideal).astype(int), prepend=0))


def k_means(Z: np.ndarray, y: np.ndarray, n: int, rng: np.random.Generator) -> Vertices:
    centres = []
    for label, count in enumerate(shares(y, n)):
        A = Z[rng.permutation(np.flatnonzero(y == label))[: 40 * count + 200]]
        C = A[np.sort(distinct_rows(A)[0])[:count]]
        # A cluster that empties keeps its centre, and is revived or dropped later.
        with warnings.catch_warnings(action="ignore"):
            centres.append(kmeans2(A, C, 5, minit="matrix", check_finite=False)[0])
    labels = np.repeat(np.arange(len(centres)), [len(C) for C in centres])
    return Vertices(np.concatenate(centres), labels)


def typical_margin(vertices: Vertices, batches: Batches, goal: Goal) -> float:
    sizes = np.abs(margins(vertices, *batches.draw(2000, jitter=0), goal.norm)[0])
    sizes = sizes[sizes > 0]
    return max(float(np.median(sizes)) if len(sizes) else 1.0, goal.target)


def descend(vertices: Vertices, batches: Batches, goal: Goal, steps: int, doing: str) -> float:
    """Move the vertices in place. Returns the typical margin, which set the scale."""
    scale = typical_margin(vertices, batches, goal)
    optimizer = Adam([vertices.points], RATE * scale, steps, by_row=True)
    revivals = {steps * tenth // 10 for tenth in range(1, 7)}
    for step in track(range(steps), doing):
        if step % AT_ONCE == 0:
            drawn = zip(
                *(np.split(a, AT_ONCE) for a in batches.draw(AT_ONCE * BATCH, 1)), strict=True
            )
        objective = goal.at(scale * HOT * (COLD / HOT) ** (step / steps))
        gradient, _ = objective.gradient(vertices, *next(drawn))
        optimizer.step([gradient])
        if step in revivals:
            _revive(vertices, batches, goal)
    return scale


def _revive(vertices: Vertices, batches: Batches, goal: Goal) -> None:
    """Move each idle vertex halfway from a lost row of its class to that row's own vertex."""
    count = min(len(batches.y), 20 * len(vertices.labels) + 2000)
    rows = batches.rng.permutation(len(batches.y))[:count]
    Z, y = batches.Z[rows], batches.y[rows]
    margin, p = margins(vertices, Z, y, goal.norm)
    idle = np.bincount(p, margin > goal.target, len(vertices.labels)) < 2
    # A class's only busy vertex, or its only hope, stays.
    idle &= np.bincount(vertices.labels, ~idle)[vertices.labels] > 0
    for label in np.unique(vertices.labels[idle]):
        lost = np.flatnonzero((y == label) & (margin <= goal.target))
        moved = np.flatnonzero(idle & (vertices.labels == label))[: len(lost)]
        lost = lost[: len(moved)]
        vertices.points[moved] = (vertices.points[p[lost]] + Z[lost]) / 2


def without_idle(vertices: Vertices, Z: np.ndarray, y: np.ndarray, norm: float) -> Vertices:
    """Drop each vertex that wins no row, for it can only lose some. Every class keeps one."""
    margin, p = margins(vertices, Z, y, norm)
    wins = np.bincount(p, margin > 0, len(vertices.labels))
    kept = wins > 0
    busiest_first = np.lexsort((-wins, vertices.labels))
    kept[busiest_first[np.unique(vertices.labels, return_index=True)[1]]] = True
    return Vertices(vertices.points[kept], vertices.labels[kept])
