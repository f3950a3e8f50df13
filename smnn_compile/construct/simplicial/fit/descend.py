"""Place a given number of vertices: k-means by class, then gradient descent on the margins."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from smnn_compile.construct.simplicial.fit.margins import (
    MOST_RETESTED,
    LabelledVertices,
    Objective,
    TrainingBand,
    margins,
)
from smnn_compile.construct.training.adam import Adam
from smnn_compile.construct.training.centres import centres
from smnn_compile.construct.training.rows import Batches
from smnn_compile.progress import track

BATCH, AT_ONCE = 256, 8  # several batches are drawn at once, which is faster
# As shares of the typical margin: the step, and the loss's temperature at the start and the end.
RATE, HOT, COLD = 0.2, 0.3, 0.09
BRISK_STEPS, SLOWEST = 2000, 0.6
REVIVAL_STEPS, LAST_REVIVAL = 40, 0.7
SOFTNESS = 0.1  # as a share of the temperature
# Colder than this share of the labels' noise, only the few rows on a boundary would place it.
NOISE_SHARE = 0.5
# The band grows to its full width, and the loss turns from convex to bounded, by these shares.
RAMP, CONVEX = 0.3, 0.3


class Style(NamedTuple):
    jitter: float
    pace: float
    band_share: float = 1.0  # how much of the band's width the loss sees


# Jitter smooths a small table, but blurs one whose columns have long tails.
CAUTIOUS, BOLD = Style(1.0, 1.0), Style(0.4, 1.8)
# To the loss, unknown is as bad as wrong, so it may push a wide band right past a class.
# A loss that sees little of the band leaves it between the classes.
CENTRED = Style(1.0, 1.0, band_share=0.25)


class Stage(NamedTuple):
    """A part of the descent, from and to these shares of the way from hot and convex to cold."""

    start: float
    rate: float  # as a share of the full one


FIRST, RESTART, POLISH = Stage(0.0, 1.0), Stage(0.4, 0.7), Stage(0.8, 0.3)


def shares(y: np.ndarray, n: int) -> np.ndarray:
    """n vertices among the classes: one each, and the rest by the root of a class's size."""
    counts = np.bincount(y)
    ideal = np.cumsum(np.sqrt(counts)) / np.sqrt(counts).sum() * (n - len(counts))
    return np.asarray(1 + np.diff(np.rint(ideal).astype(int), prepend=0))


def k_means(Z: np.ndarray, y: np.ndarray, n: int, rng: np.random.Generator) -> LabelledVertices:
    found = [centres(Z[y == label], count, rng) for label, count in enumerate(shares(y, n))]
    labels = np.repeat(np.arange(len(found)), [len(part) for part in found])
    return LabelledVertices(np.concatenate(found), labels)


def typical_margin(vertices: LabelledVertices, batches: Batches, band: TrainingBand) -> float:
    """The usual distance from a row to its bisector, or the band's half width if that is more."""
    Z, y = batches.draw(2000, jitter=0)
    sizes = np.abs(margins(vertices, Z, y, band.closed)[0])
    sizes = sizes[sizes > 0]
    width = float(np.sqrt(np.mean(band.axes**2)))
    return max(float(np.median(sizes)) if len(sizes) else 1.0, width)


def descend(
    vertices: LabelledVertices,
    batches: Batches,
    band: TrainingBand,
    scale: float,
    steps: int,
    stage: Stage,
    style: Style,
    doing: str,
) -> None:
    """Move the vertices in place. `scale` is the typical margin."""
    band = replace(band, axes=band.axes * style.band_share)
    # A long descent has time for shorter steps, unless most go on keeping p − q sparse.
    patience = np.clip((BRISK_STEPS / steps) ** 0.5, SLOWEST, 1) if band.is_round else 1
    rate = RATE * float(patience) * stage.rate * style.pace * scale
    # Jitter takes rows off the bounds that narrow their band.
    jitter = style.jitter if band.box is None else style.jitter / 2
    optimizer = Adam([vertices.points], rate, steps, by_row=True)
    # A vertex that is moved late has no time to settle.
    period = max(steps // 10, REVIVAL_STEPS)
    revivals = range(
        period, int(steps * (LAST_REVIVAL - stage.start) / (1 - stage.start)) + 1, period
    )
    coldest = NOISE_SHARE * _noise(vertices, batches, band, scale)
    for step in track(range(steps), doing):
        if step % AT_ONCE == 0:
            Z, y = batches.draw(AT_ONCE * BATCH, jitter)
            Z = Z if band.box is None else np.clip(Z, band.box.low, band.box.high)
            drawn = iter([(Z[i::AT_ONCE], y[i::AT_ONCE]) for i in range(AT_ONCE)])
            progress = stage.start + (1 - stage.start) * step / steps
            temperature = max(scale * HOT * (COLD / HOT) ** progress, coldest)
            # A wide band from the start would leave every row hopeless.
            growing = replace(band, axes=band.axes * min(1.0, (progress + 0.01) / RAMP))
            bounded = min(1.0, progress / CONVEX)
            objective = Objective(growing, temperature, SOFTNESS * temperature, bounded)
        optimizer.step([objective.gradient(vertices, *next(drawn))[0]])
        if step in revivals:
            _revive(vertices, batches, growing)
            coldest = NOISE_SHARE * _noise(vertices, batches, band, scale)


def _noise(vertices: LabelledVertices, batches: Batches, band: TrainingBand, scale: float) -> float:
    """The temperature at which a logistic curve of the margins best explains the labels."""
    margin = margins(vertices, *batches.draw(1000, jitter=0), band.closed)[0] / scale
    temperatures = np.geomspace(COLD, 3, 24)
    losses = np.logaddexp(0, -margin.clip(-3, 3) / temperatures[:, None]).sum(axis=1)
    return float(scale * temperatures[losses.argmin()])


def _revive(vertices: LabelledVertices, batches: Batches, band: TrainingBand) -> None:
    """Move each idle vertex halfway from a lost row of its class to that row's own vertex."""
    rows = batches.rng.permutation(batches.drawable)[: 12 * len(vertices.labels) + 2000]
    Z, y = batches.Z[rows], batches.y[rows]
    margin, p = margins(vertices, Z, y, band, MOST_RETESTED)
    idle = np.bincount(p, margin > 0, len(vertices.labels)) < 2
    # A class's only busy vertex, or its only hope, stays.
    idle &= np.bincount(vertices.labels, ~idle)[vertices.labels] > 0
    for label in np.unique(vertices.labels[idle]):
        lost = np.flatnonzero((y == label) & (margin <= 0))
        moved = np.flatnonzero(idle & (vertices.labels == label))[: len(lost)]
        lost = lost[: len(moved)]
        vertices.points[moved] = (vertices.points[p[lost]] + Z[lost]) / 2


def without_idle(
    vertices: LabelledVertices, Z: np.ndarray, y: np.ndarray, band: TrainingBand
) -> LabelledVertices:
    """Drop each vertex that wins no row, for it can only lose some. Every class keeps one."""
    margin, p = margins(vertices, Z, y, band.closed)
    wins = np.bincount(p, margin > 0, len(vertices.labels))
    kept = wins > 0
    busiest_first = np.lexsort((-wins, vertices.labels))
    kept[busiest_first[np.unique(vertices.labels, return_index=True)[1]]] = True
    return LabelledVertices(vertices.points[kept], vertices.labels[kept])
