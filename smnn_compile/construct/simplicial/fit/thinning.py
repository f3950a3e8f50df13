"""Take from a fit the vertices that it misses least.

Those that remain are where the labels need them, which k-means cannot know.
"""

import numpy as np
from scipy.special import expit

from smnn_compile.construct.simplicial.fit.margins import (
    FAR,
    PERSISTENCE,
    LabelledVertices,
    TrainingBand,
    pair_margins,
)
from smnn_compile.construct.training.rows import Batches
from smnn_compile.geometry.neighbours import distance_keys, row_blocks

LEAST_ROWS, ROWS_PER_VERTEX = 3000, 4  # on which the costs are measured
TEMPERATURE = 0.2  # as a share of the typical margin
ROUND = 0.15  # the share of the vertices that go before the costs are measured again


def thinned(
    vertices: LabelledVertices, count: int, batches: Batches, band: TrainingBand, scale: float
) -> LabelledVertices:
    """At most `count` of the vertices, with one or more of each class. `scale` is their margin."""
    rows = batches.pick(max(LEAST_ROWS, ROWS_PER_VERTEX * len(vertices.labels)))
    Z, y = batches.jittered(rows, band.jitter)
    while (excess := len(vertices.labels) - count) > 0:
        neighbours = _neighbours(vertices, Z, y)
        costs = _costs(vertices.points, neighbours, Z, band.at(rows), TEMPERATURE * scale)
        most = min(excess, max(1, int(ROUND * len(costs))))
        kept = _without_cheapest(most, costs, vertices.labels, *neighbours[:2])
        vertices = LabelledVertices(vertices.points[kept], vertices.labels[kept])
    return vertices


def _neighbours(vertices: LabelledVertices, Z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """[4, N]: each row's two nearest vertices of its own class, and its two nearest rivals."""
    found = np.empty((4, len(y)), np.int64)
    for block in row_blocks(len(y), len(vertices.labels)):
        keys, own = distance_keys(Z[block], vertices.points), vertices.labels == y[block, None]
        ours, theirs = np.where(own, keys, FAR), np.where(own, FAR, keys)
        for i, left in enumerate((ours, ours, theirs, theirs)):
            found[i, block] = left.argmin(axis=1)
            left[np.arange(len(left)), found[i, block]] = FAR / 2
    return found


def _costs(
    P: np.ndarray, neighbours: np.ndarray, Z: np.ndarray, band: TrainingBand, temperature: float
) -> np.ndarray:
    """What the loss would gain without each vertex, if the next nearest stood in for it."""

    def losses(p: np.ndarray, q: np.ndarray) -> np.ndarray:
        lag = -pair_margins(P[p], P[q], Z, band)[0] / temperature
        return np.asarray(expit(lag) + PERSISTENCE * np.logaddexp(0, lag))

    p, next_p, q, next_q = neighbours
    now = losses(p, q)
    # A farther rival may be worse than q, but then it is so with q too.
    relief = np.maximum(now - losses(p, next_q), 0)
    return np.bincount(p, losses(next_p, q) - now, len(P)) - np.bincount(q, relief, len(P))


def _without_cheapest(
    most: int, costs: np.ndarray, labels: np.ndarray, p: np.ndarray, next_p: np.ndarray
) -> np.ndarray:
    """Which vertices stay. Twins are each cheap, so one that stands in for another must stay."""
    kept, needed = np.ones(len(costs), bool), np.zeros(len(costs), bool)
    left = np.bincount(labels)
    for j in np.argsort(costs, kind="stable"):
        if needed[j] or left[labels[j]] == 1:
            continue
        kept[j] = False
        left[labels[j]] -= 1
        if len(stand_ins := next_p[p == j]):
            needed[np.bincount(stand_ins).argmax()] = True
        if left.sum() == len(costs) - most:
            break
    return kept
