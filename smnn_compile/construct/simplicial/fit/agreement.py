"""A Delaunay net answers only where its scores agree with the band, so fit those too."""

import numpy as np
from scipy.spatial import Delaunay
from scipy.special import expit

from smnn_compile.construct.simplicial.fit.descend import COLD, RATE, SOFTNESS
from smnn_compile.construct.simplicial.fit.margins import Band, Objective, Vertices, margins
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

    def __init__(self, space: Space, vertices: Vertices) -> None:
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
    space: Space, vertices: Vertices, batches: Batches, band: Band, scale: float, rounds: int
) -> Vertices:
    """Descend on the band's loss and the scores' together, and return the best vertices met."""
    Z, y = batches.draw(4 * BATCH, jitter=0)
    steps, objective = (
        rounds * STEPS_PER_TRIANGULATION,
        Objective(band, COLD * scale, SOFTNESS * COLD * scale),
    )
    optimizer = Adam([vertices.points], RATE * scale, steps, by_row=True)
    best, most = vertices, -1.0
    for round_ in range(rounds + 1):
        scores = Scores(space, vertices)
        clear = margins(vertices, Z, y, band)[0] > 0
        if (right := float(np.mean(clear & (scores.leads(Z, y) > 0)))) > most:
            best, most = Vertices(vertices.points.copy(), vertices.labels), right
        if round_ == rounds or (round_ == 0 and right >= np.mean(clear) - 0.001):
            break
        for _ in range(STEPS_PER_TRIANGULATION):
            batch = batches.draw(BATCH, jitter=1)
            # At radius 0 there is no band, and the scores alone decide.
            gradient, cleared = objective.gradient(vertices, *batch)
            gradient += scores.gradient(*batch, cleared if band.axes.any() else np.ones(BATCH))
            optimizer.step([gradient])
    return best
