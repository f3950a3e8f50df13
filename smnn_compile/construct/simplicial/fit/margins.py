"""A row's margin: its distance inside the worst bisector of its own class's nearest vertex."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import expit

from smnn_compile.geometry import norms
from smnn_compile.geometry.neighbours import row_blocks

FAR = 1e30
MOST_RIVALS = 12


class Vertices(NamedTuple):
    points: np.ndarray  # [n, d]
    labels: np.ndarray  # [n]


def margins(
    vertices: Vertices, Z: np.ndarray, y: np.ndarray, norm: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's margin and its p. The band answers it correctly if the margin is above r/2."""
    P = vertices.points
    least, own = np.empty(len(Z), P.dtype), np.empty(len(Z), np.int64)
    for block in row_blocks(len(Z), 4 * len(P)):
        own[block], doubled = _doubled_margins(vertices, Z[block], y[block], norm)
        least[block] = doubled.min(axis=1) / 2
    return least, own


class Objective(NamedTuple):
    """The loss of a row is sigmoid((target − margin)/temperature): bounded, so that rows that
    cannot be won are let go. Its margin is a soft minimum over the nearest few bisectors.
    """

    norm: float
    target: float
    temperature: float
    softness: float

    def gradient(
        self, vertices: Vertices, Z: np.ndarray, y: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The gradient of the summed loss, and 1 − each row's loss."""
        P = vertices.points
        own, doubled = _doubled_margins(vertices, Z, y, 2)
        row, q = self._nearest_bisectors(doubled)
        p = own[row]
        Pp, Pq = P[p], P[q]
        v = Pp - Pq
        steepest = norms.steepest(v, self.norm).astype(P.dtype, copy=False)
        span = np.einsum("ij,ij->i", v, steepest) + 1e-12
        margin = np.einsum("ij,ij->i", v, 2 * Z[row] - Pp - Pq) / (2 * span)

        starts = np.flatnonzero(np.diff(row, prepend=-1))
        least = np.minimum.reduceat(margin, starts)
        share = np.exp((least[row] - margin) / self.softness)
        share /= np.add.reduceat(share, starts)[row]
        # Clipped clear of subnormal numbers, on which arithmetic crawls.
        won = expit(np.clip((least - self.target) / self.temperature, -30, 30))
        weight = share * (won * (1 - won) / self.temperature)[row] / span

        # With f the foot of x on the bisector, ∂margin/∂p = (f − p)/span and ∂/∂q = (q − f)/span.
        feet = Z[row] - margin[:, None] * steepest
        ends = np.column_stack([q, p]).ravel(), np.arange(0, 2 * len(row) + 1, 2)
        signed = np.column_stack([weight, -weight]).ravel()
        gradient = sparse.csc_array((signed, *ends), (len(P), len(row))) @ feet
        gradient -= np.bincount(ends[0], signed, len(P)).astype(P.dtype)[:, None] * P
        return gradient, won

    def _nearest_bisectors(self, doubled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(row, vertex) pairs, at least one for each row. They are ranked in norm 2."""
        least = doubled.min(axis=1, keepdims=True)
        window = 6 * self.softness if self.norm == 2 else 6 * self.softness + np.abs(least)
        while len(pairs := np.flatnonzero(doubled <= least + window)) > MOST_RIVALS * len(least):
            if np.max(window) < self.softness / 64:
                return np.arange(len(least)), doubled.argmin(axis=1)
            window = window / 2
        return np.divmod(pairs, doubled.shape[1])


def _doubled_margins(
    vertices: Vertices, Z: np.ndarray, y: np.ndarray, norm: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's p, and twice its distance inside the bisector with each q. Labels ascend."""
    P, labels = vertices
    # (z, 1, ‖z‖²)·(−2q, ‖q‖², 1) = ‖z − q‖², in one product with no further pass.
    sizes, ones = np.einsum("ij,ij->i", P, P), np.ones(len(Z), P.dtype)
    lifted = np.vstack([-2 * P.T, sizes, np.ones_like(sizes)])
    gaps = np.column_stack([Z, ones]) @ lifted[:-1]
    # A row's own class is a run of columns. Index just those, padded with its last.
    first, last = np.searchsorted(labels, y), np.searchsorted(labels, y, "right") - 1
    rows = np.arange(len(Z))
    own = np.minimum(first[:, None] + np.arange((last - first).max() + 1), last[:, None])
    own += rows[:, None] * len(P)
    p = first + gaps.take(own).argmin(axis=1)
    if norm == 2:
        # Raised by its rounding bound, so that no square comes out negative.
        raised = sizes[p] * (1 + 4 * len(lifted) * np.finfo(P.dtype).eps) + 1e-20
        between = np.column_stack([P[p], ones, raised]) @ lifted
        np.sqrt(between, out=between)
    else:
        distinct, which = np.unique(p, return_inverse=True)
        spans = cdist(P[distinct], P, norms.SCIPY_METRIC[norms.DUAL[norm]])
        between = spans.astype(P.dtype)[which] + 1e-12
    gaps -= gaps[rows, p][:, None]
    gaps /= between
    gaps.put(own, FAR)
    return p, gaps
