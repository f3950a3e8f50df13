"""Theorem 3, made sound: a vertex map on a subdivision that keeps the promise with no band.

A simplex is *certified* for class j if, enlarged by its rounding bound, it lies in one G(p) of
that class. A point is sent to j only if every simplex around it is certified for j.
"""

import math

import numpy as np
from scipy.spatial import cKDTree

from smnn_compile.errors import TooLargeError
from smnn_compile.geometry import norms
from smnn_compile.geometry.meshes import delaunay, subdivision
from smnn_compile.geometry.meshes.mesh import Mesh, simplex_charts
from smnn_compile.geometry.neighbours import row_blocks
from smnn_compile.geometry.space import Space
from smnn_compile.progress import track
from smnn_compile.rounding.floats import BLUR

MAX_SIMPLICES = 400_000
MAX_VERTICES = 5_000
MOST_ROUNDS = 1000
KEEP = 1e9  # the urgency of an uncertified simplex around a vertex that can keep its label
# Along the band's edges, simplices shrink in stages to this share of the gap between the classes,
# for as long as the mesh stays within its budget.
FINEST, BUDGET = 1 / 20, 100_000


def subdivide(space: Space, mesh: Mesh, k: int, rounds: int | None, most: int) -> Mesh:
    """The Delaunay mesh, subdivided uniformly `rounds` times or else where it is needed."""
    most, n = min(most, MAX_SIMPLICES), len(mesh.points) - space.d - 1
    certifier = _Certifier(space, mesh.points[:n], mesh.labels[:n], k)
    if rounds is None:
        points, simplices = _refine(certifier, mesh.points, mesh.simplices, most)
    else:
        _require_room(len(mesh.simplices), space.d, rounds, most)
        points, simplices = mesh.points, mesh.simplices
        for _ in range(rounds):
            points, simplices = subdivision.barycentric(space, points, simplices)
    unlabelled = Mesh(points, np.full(len(points), k), delaunay.anchored(space, points, simplices))
    simplices = delaunay.without_flats(space, unlabelled).simplices
    labels = _vertex_map(simplices, certifier.certify(points, simplices)[0], len(points), k)
    labels[n : n + space.d + 1] = k
    return Mesh(points, labels, simplices)


def _require_room(count: int, d: int, rounds: int, most: int) -> None:
    factor = math.factorial(d + 1)
    fitting = math.floor(math.log(most / count, factor))
    if rounds > fitting:
        fewer = f"--subdivisions {fitting}" if fitting >= 0 else "fewer --vertices"
        raise TooLargeError(
            f"Each subdivision multiplies the {count:,} simplices by {factor}, and the limit is "
            f"{most:,}. Use {fewer}, or leave out --subdivisions to split only where it is needed."
        )


def _vertex_map(simplices: np.ndarray, certified: np.ndarray, points: int, k: int) -> np.ndarray:
    least, greatest = np.full(points, k), np.zeros(points, np.int64)
    for corner in simplices.T:
        np.minimum.at(least, corner, certified)
        np.maximum.at(greatest, corner, certified)
    return np.where(least == greatest, least, k)


def _refine(
    certifier: "_Certifier", points: np.ndarray, simplices: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """First give each vertex a certified star, which it needs to keep its label. Then the rest."""
    space, n = certifier.space, len(certifier.labels)
    urgency, threshold = certifier.certify(points, simplices)[1], KEEP
    for _ in track(range(MOST_ROUNDS), "subdividing"):
        while threshold > FINEST and not (urgency >= threshold).any():
            threshold = max(min(threshold, urgency.max()) / 2, FINEST)
        wanted = urgency >= threshold
        if not wanted.any() or (threshold < KEEP and len(simplices) > min(BUDGET, most / 3)):
            # The last splits may have cut into a star.
            threshold, wanted = KEEP, urgency >= KEEP
            if not wanted.any():
                break
        # Only the wanted simplices' neighbours, and theirs, can be split with them.
        near = wanted
        for _ in range(2):
            touched = np.zeros(len(points), bool)
            touched[simplices[near]] = True
            near = touched[simplices].any(axis=1)
        points, split, halves = subdivision.split_longest_edges(
            space, points, simplices[near], wanted[near]
        )
        kept = np.ones(len(simplices), bool)
        kept[np.flatnonzero(near)[split]] = False
        simplices = np.vstack([simplices[kept], halves])
        if len(simplices) > most:
            raise TooLargeError(
                f"Subdividing for {n:,} vertices in {space.d} dimensions needs more than the limit "
                f"of {most:,} simplices. Use --vertices {max(n // 8, certifier.k)}, fewer "
                "features, or --complex auto, whose band keeps the same promise."
            )
        urgency = np.append(urgency[kept], certifier.certify(points, halves)[1])
    return points, simplices


class _Certifier:
    def __init__(self, space: Space, vertices: np.ndarray, labels: np.ndarray, k: int) -> None:
        self.space, self.labels, self.k = space, labels, k
        self.V = space.place(vertices)
        self.tree = cKDTree(self.V)
        own = self._depths(self.V[:, None], np.arange(len(labels)))[0][:, 0]
        # A vertex that the band answers should keep its label here too.
        self.keepable = (own > 0) & (labels != k)

    def certify(self, points: np.ndarray, simplices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each simplex's certified class, or k; and how urgently it needs splitting."""
        space, d = self.space, self.space.d
        corners = space.place(points[simplices])
        middle = corners.mean(axis=1, keepdims=True)
        # Where `contained` is true, each exact coordinate is above −3·error (docs/rounding.md).
        error = simplex_charts(space, points, simplices).error
        usable = error <= 1 / (8 * d)
        growth = 1 + 3 * (d + 1) * np.where(usable, error, 0)
        enlarged = middle + (corners - middle) * growth[:, None, None]

        away, p = self.tree.query(middle[:, 0])
        # A vertex's own G(p) holds all of a small enough star, where a neighbour's might not.
        first = simplices.min(axis=1)
        starred = first < len(self.labels)
        depths, gap = self._depths(enlarged, p)
        again = np.flatnonzero(starred & (first != p) & (depths.min(axis=1) <= 0))
        second = self._depths(enlarged[again], first[again])[0]
        better = second.min(axis=1) > 0
        p[again[better]], depths[again[better]] = first[again[better]], second[better]
        certified = usable & (depths.min(axis=1) > 0)

        size = 2 * norms.length(corners - middle, 2).max(axis=1)
        # Away from the vertices there are few rows to answer, so simplices may be larger.
        coarseness = size / np.maximum(np.maximum(space.widths.max(), gap), 3 * away)
        # Splitting is in vain far outside, or so deep in the band that no part can be clear.
        in_range = norms.length(middle[:, 0], 2) - size < space.reach
        hopeful = in_range & (depths.max(axis=1) > -size / 4)
        keeps = np.append(self.keepable, False)[np.minimum(simplices, len(self.labels))].any(axis=1)
        # Splitting only raises the rounding bound, so stop well before it is too large.
        urgency = np.where(keeps, KEEP, np.minimum(hopeful * coarseness, KEEP / 2))
        urgency *= ~certified & (error < 1 / (32 * d))
        return np.where(certified, self.labels[p], self.k), urgency

    def _depths(self, corners: np.ndarray, p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far inside G(p) each corner surely is, [S, corners]; and p's gap to a rival, [S]."""
        space, V = self.space, self.V
        depths, gaps = np.full(corners.shape[:2], np.inf), np.zeros(len(p))
        order = np.argsort(p, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(p[order])) + 1) if len(p) else ():
            v = V[self.labels != self.labels[p[group[0]]]] - V[p[group[0]]]
            if not len(v):
                continue
            lengths, spans = norms.length(v, 2), space.spans(v)
            # ‖x−q‖² − ‖x−p‖² − r‖p−q‖∗, as a distance, less what float64 may have got wrong.
            walls = (lengths**2 - spans) / (2 * lengths)
            walls -= BLUR * space.d * (8 * space.d * space.reach) ** 2 / lengths
            # The input's rounding takes up to 3u(‖x−p‖² + ‖x−q‖²) ≤ 9u‖x−p‖² + 6u‖p−q‖² more.
            walls -= space.errors.input_in_squares * lengths
            planes = np.vstack([v.T, np.full(len(v), space.errors.input_at_corner)]) / lengths
            for block in row_blocks(len(group), len(v) * corners.shape[1]):
                offsets = corners[group[block]] - V[p[group[0]]]
                lifted = np.dstack([offsets, np.square(offsets).sum(axis=2)])
                heights = lifted.reshape(-1, space.d + 1) @ planes
                depths[group[block]] = (walls - heights).min(axis=1).reshape(offsets.shape[:2])
            gaps[group] = lengths.min()
        return depths, gaps
