"""Nudge fitted vertices, and add a few, until the band answers every row correctly.

Only rows that lack room pull, so the rest of the fit is disturbed as little as it can be.
"""

import numpy as np

from smnn_compile.progress import track
from smnn_compile.robust import norms
from smnn_compile.simplicial.fit.descend import COLD, Goal
from smnn_compile.simplicial.fit.margins import Vertices, margins

ROUNDS, STEPS, MOST_PULLING = 150, 10, 2048
# As shares of the typical margin: the room that a row must have, the room at which it stops
# pulling, a step's length, and about the most room that a step takes from a row.
NEEDED, WANTED, STEP, DRIFT = 0.01, 0.06, 0.07, 0.03
SHRINKING = 0.97  # each round works at a finer scale, as the rows that remain have less room
# Winning a row back takes about this many measures of a vertex against each row that a round takes.
FORECAST = 6
PATIENCE = 7  # a row that is lost in this many rounds earns a vertex


def insist(
    vertices: Vertices, Z: np.ndarray, y: np.ndarray, goal: Goal, scale: float, pairs: float
) -> Vertices | None:
    """Vertices with which every row keeps its label.

    None if they would be more than a third as many as the rows, or if finding them would take
    measuring more than this many pairs of a row and a vertex.
    """
    waited = np.zeros(len(y), int)
    for _ in track(range(ROUNDS), "keeping every label"):
        margin, p = margins(vertices, Z, y, goal.norm)
        lost = margin <= goal.target + NEEDED * scale
        if not lost.any():
            return vertices
        waited += lost
        due = lost & (waited % PATIENCE == 0)
        vertices = _with_twins(vertices, p[due], Z[due])
        watched = margin < goal.target + (WANTED + STEPS * DRIFT) * scale
        measured = len(y) + STEPS * watched.sum()
        pairs -= measured * len(vertices.labels)
        if pairs < measured * lost.sum() * FORECAST or 3 * len(vertices.labels) > len(y):
            break
        _nudge(vertices, Z[watched], y[watched], margin[watched] - goal.target, goal, scale)
        scale *= SHRINKING
    return None


def _nudge(
    vertices: Vertices, Z: np.ndarray, y: np.ndarray, room: np.ndarray, goal: Goal, scale: float
) -> None:
    # So warm that the loss is linear: it pulls even on rows that the fit let go.
    objective = goal.at(COLD * scale)._replace(temperature=100 * scale)
    motion = np.zeros_like(vertices.points)
    for step in range(STEPS):
        # Measuring is the cost, so a row is left alone until its room may have run out.
        room -= DRIFT * scale
        doubtful = room < WANTED * scale
        room[doubtful] = margins(vertices, Z[doubtful], y[doubtful], goal.norm)[0] - goal.target
        pulling = np.flatnonzero(room < WANTED * scale)
        if not len(pulling):
            return
        turns = -(-len(pulling) // MOST_PULLING)
        pulling = pulling[step % turns :: turns]
        gradient = objective.gradient(vertices, Z[pulling], y[pulling])[0]
        motion = (motion + norms.steepest(gradient, 2)) / 2
        vertices.points[:] -= STEP * scale * motion


def _with_twins(vertices: Vertices, p: np.ndarray, Z: np.ndarray) -> Vertices:
    """Give each of these vertices a twin, a little nearer to one of the rows that it loses."""
    points, labels = vertices
    p, first = np.unique(p, return_index=True)
    twins = points[p] + (Z[first] - points[p]) / 4
    return Vertices(np.insert(points, p, twins, axis=0), np.insert(labels, p, labels[p]))
