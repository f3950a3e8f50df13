"""A Delaunay net answers only where its scores agree with the band, so fit those too."""

import numpy as np
from scipy.spatial import Delaunay
from scipy.special import expit

from smnn_compile.construct.simplicial.fit.descend import COLD, RATE, SOFTNESS
from smnn_compile.construct.simplicial.fit.margins import (
    LabelledVertices,
    Objective,
    TrainingBand,
    margins,
)
from smnn_compile.construct.training.adam import Adam
from smnn_compile.construct.training.rows import Batches
from smnn_compile.geometry.meshes.delaunay import enclosing_simplex
from smnn_compile.geometry.meshes.mesh import gradients_of
from smnn_compile.geometry.space import Space

BATCH = 1024
STEPS_PER_TRIANGULATION = 6
# A row's own score should lead by a few times this.
LEAD = 0.06


class Scores:
    """The simplicial map of a triangulation of the vertices, as they are now."""

    def __init__(self, space: Space, vertices: LabelledVertices) -> None:
        self.vertices = vertices
        self.corners = enclosing_simplex(space, vertices.points)
        self.labels = np.append(vertices.labels, [vertices.labels[-1] + 1] * len(self.corners))
        points = np.vstack([vertices.points, self.corners])
        self.triangulation = Delaunay(points, qhull_options="QJ Qbb")

    def leads(self, Z: np.ndarray, y: np.ndarray) -> np.ndarray:
        """By how much each row's own class outscores every other."""
        return self._trace(Z, y)[0]

    def gradient(self, Z: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Of the weighted sum of the losses sigmoid(−lead/LEAD)."""
        lead, simplices, coordinates, slope = self._trace(Z, y)
        won = expit(lead / LEAD)
        # Moving corner j by v changes the map as moving x by −λⱼv does.
        pull = (weights * won * (1 - won) / LEAD)[:, None] * slope
        gradient = np.zeros((len(self.labels), Z.shape[1]))
        np.add.at(gradient, simplices, coordinates[:, :, None] * pull[:, None])
        return gradient[: len(self.vertices.points)]

    def _trace(self, Z: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each row's lead, its simplex, its barycentric coordinates, and the lead's gradient."""
        simplices = self.triangulation.simplices[self.triangulation.find_simplex(Z, tol=1e-6)]
        corners = np.vstack([self.vertices.points, self.corners])[simplices]
        slopes = np.nan_to_num(gradients_of(corners[:, 1:] - corners[:, :1]), posinf=0)
        coordinates = np.einsum("nij,nj->ni", slopes, Z - corners[:, 0])
        coordinates[:, 0] += 1
        labels = self.labels[simplices]
        own = labels == y[:, None]
        totals = np.einsum("nij,nj->ni", labels[:, :, None] == labels[:, None], coordinates)
        rival = np.take_along_axis(labels, np.where(own, -1, totals).argmax(axis=1)[:, None], 1)
        signs = np.where(own, 1.0, -1.0 * (labels == rival))
        slope = np.einsum("ni,nij->nj", signs, slopes)
        return (signs * coordinates).sum(axis=1), simplices, coordinates, slope


def reconcile(
    space: Space,
    vertices: LabelledVertices,
    batches: Batches,
    band: TrainingBand,
    scale: float,
    rounds: int,
) -> LabelledVertices:
    """Descend on the band's loss and the scores' together, and return the best vertices met."""
    Z, y = batches.draw(4 * BATCH, jitter=0)
    steps = rounds * STEPS_PER_TRIANGULATION
    objective = Objective(band, COLD * scale, SOFTNESS * COLD * scale)
    optimizer = Adam([vertices.points], RATE * scale, steps, by_row=True)
    best, most_right = vertices, -1.0
    for round_ in range(rounds + 1):
        scores = Scores(space, vertices)
        clear = margins(vertices, Z, y, band)[0] > 0
        right = float(np.mean(clear & (scores.leads(Z, y) > 0)))
        if right > most_right:
            best, most_right = vertices.copy(), right
        agreed_from_the_start = round_ == 0 and right >= np.mean(clear) - 0.001
        if agreed_from_the_start or round_ == rounds:
            break
        for _ in range(STEPS_PER_TRIANGULATION):
            batch = batches.draw(BATCH, jitter=1)
            gradient, cleared = objective.gradient(vertices, *batch)
            # At radius 0 there is no band, and the scores alone decide.
            gradient += scores.gradient(*batch, cleared if band.axes.any() else np.ones(BATCH))
            optimizer.step([gradient])
    return best
