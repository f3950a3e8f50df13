"""Place a given number of vertices: k-means by class, then gradient descent on the margins."""

from typing import NamedTuple

import numpy as np

from smnn_compile.construct.simplicial.fit.margins import (
    LabelledVertices,
    Objective,
    TrainingBand,
    margins,
)
from smnn_compile.construct.training.adam import Adam
from smnn_compile.construct.training.centres import busiest
from smnn_compile.construct.training.rows import Batches
from smnn_compile.progress import track

BATCH, AT_ONCE = 256, 8  # several batches are drawn at once, which is faster
# As shares of the typical margin: the step, and the loss's temperature at the start and the end.
RATE, HOT, COLD = 0.26, 0.4, 0.09
BRISK_STEPS, SLOWEST = 1200, 0.3  # a longer descent slows down, at most to this share
SOFTNESS = 0.1  # as a share of the temperature
# Colder than this share of the labels' noise, only the few rows on a boundary would place it. The
# noise is measured five times in a descent, but no oftener than every so many steps.
NOISE_SHARE, NOISE_STEPS = 0.5, 40
# A row is drawn by its recent slopes, plus this share of their mean. With fewer rows than
# UNFOCUSED_ROWS that hardly counts, since a few batches see them all.
EVEN_SHARE, UNFOCUSED_ROWS, FOCUS_STEPS, FIRST_SLOPE = 0.5, 1000, 40, 0.1
# Over this share of the descent the band grows to its full width, and the loss turns from convex
# to bounded. Otherwise a wide band would leave every row hopeless from the start.
RAMP = 0.3
# The share of the band's width that the loss sees. To the loss, unknown is as bad as wrong, so it
# may push a wide band right past a class. One that sees little of it leaves it between the classes.
WHOLE_BAND, CENTRED = 1.0, 0.25
AWAKE = 1 / 3  # under dropout, the share of the vertices that take part in a step


class Stage(NamedTuple):
    """A part of the descent, from and to these shares of the way from hot and convex to cold."""

    start: float
    rate: float  # as a share of the full one


WHOLE, POLISH = Stage(0.0, 1.0), Stage(0.8, 0.3)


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
    doing: str,
    dropout: bool = False,
) -> None:
    """Move the vertices in place. `scale` is the typical margin."""
    # A long descent has time for shorter steps, unless most go on keeping p − q sparse.
    patience = np.clip((BRISK_STEPS / steps) ** 0.5, SLOWEST, 1) if band.is_round else 1
    rate = RATE * float(patience) * stage.rate * scale
    optimizer = Adam([vertices.points], rate, steps, by_row=True)
    slopes = np.full(len(batches.y), FIRST_SLOPE, np.float32)
    for step in track(range(steps), doing):
        if step % FOCUS_STEPS == 0:
            focused = _focused(batches, slopes)
        if step % max(steps // 5, NOISE_STEPS) == 0:
            coldest = NOISE_SHARE * _noise(vertices, batches, band, scale)
        if step % AT_ONCE == 0:
            rows = focused.pick(AT_ONCE * BATCH)
            Z, y = batches.jittered(rows, band.jitter)
            Z = Z if band.box is None else np.clip(Z, band.box.low, band.box.high)
            progress = stage.start + (1 - stage.start) * step / steps
            temperature = max(scale * HOT * (COLD / HOT) ** progress, coldest)
            growing = band.at(rows).times(min(1.0, (progress + 0.01) / RAMP))
            bounded = min(1.0, progress / RAMP)
        batch = slice(step % AT_ONCE, None, AT_ONCE)
        objective = Objective(growing.at(batch), temperature, SOFTNESS * temperature, bounded)
        if dropout:
            awake = _awake(vertices.labels, batches.rng)
            some = LabelledVertices(vertices.points[awake], vertices.labels[awake])
            gradient = np.zeros_like(vertices.points)
            gradient[awake], won = objective.gradient(some, Z[batch], y[batch])
        else:
            gradient, won = objective.gradient(vertices, Z[batch], y[batch])
        optimizer.step([gradient])
        slopes[rows[batch]] = (slopes[rows[batch]] + objective.slope(won)) / 2


def _focused(batches: Batches, slopes: np.ndarray) -> Batches:
    """Most rows are soon won for good, or hopeless. Drawing the others halves the steps needed."""
    even = EVEN_SHARE + (UNFOCUSED_ROWS / len(batches.drawable)) ** 2
    return batches.favouring(slopes + even * slopes[batches.drawable].mean())


def _awake(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The positions of a random share of the vertices, with at least one of each class."""
    lots = rng.random(len(labels))
    firsts = np.flatnonzero(np.diff(labels, prepend=-1))
    lots[rng.integers(firsts, np.append(firsts[1:], len(labels)))] = 0
    return np.flatnonzero(lots < AWAKE)


def _noise(vertices: LabelledVertices, batches: Batches, band: TrainingBand, scale: float) -> float:
    """The temperature at which a logistic curve of the margins best explains the labels."""
    margin = margins(vertices, *batches.draw(1000, jitter=0), band.closed)[0] / scale
    temperatures = np.geomspace(COLD, 3, 24)
    losses = np.logaddexp(0, -margin.clip(-3, 3) / temperatures[:, None]).sum(axis=1)
    return float(scale * temperatures[losses.argmin()])


def without_idle(
    vertices: LabelledVertices, Z: np.ndarray, y: np.ndarray, band: TrainingBand
) -> LabelledVertices:
    """Drop each vertex that wins no row, for it can only lose some. Every class keeps one."""
    margin, p = margins(vertices, Z, y, band.closed)
    wins = np.bincount(p, margin > 0, len(vertices.labels))
    kept = wins > 0
    kept[busiest(vertices.labels, wins)] = True
    return LabelledVertices(vertices.points[kept], vertices.labels[kept])
