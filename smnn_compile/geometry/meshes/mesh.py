"""A simplicial complex with labelled points, and the barycentric coordinates of its simplices."""

from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from smnn_compile.geometry.space import Space
from smnn_compile.rounding.floats import underflow


@dataclass(frozen=True, eq=False)
class Mesh:
    points: np.ndarray  # [m, d] raw, exact in the file's type
    labels: np.ndarray  # [m] the vertex map; k is unknown
    simplices: np.ndarray  # [S, d+1] indices of points; the first is the simplex's anchor


class Charts(NamedTuple):
    """For each simplex, λ(z) = gradients·(z − anchor) + (1, 0, …, 0), in working coordinates."""

    gradients: np.ndarray  # [S, d+1, d]
    anchors: np.ndarray  # [S, d]
    # [S] Bounds the rounding error of each λ, over ‖λ‖₁, when computed as one affine map of z.
    error: np.ndarray

    @property
    def allowance(self) -> np.ndarray:
        """[S]: how negative a computed coordinate may be for a point that is in the simplex."""
        return np.minimum(self.error, 1.0)

    def affine_maps(self) -> np.ndarray:
        """[S, d+1, d+1]: λ = map·(z, 1)."""
        bias = -np.einsum("sij,sj->si", self.gradients, self.anchors)
        bias[:, 0] += 1
        return np.concatenate([self.gradients, bias[:, :, None]], axis=2)


def edge_vectors(space: Space, points: np.ndarray, simplices: np.ndarray) -> np.ndarray:
    """[S, d, d]: the other corners minus the anchor, subtracted raw to keep their digits."""
    return (points[simplices[:, 1:]] - points[simplices[:, :1]]) * space.weights


def gradients_of(edges: np.ndarray) -> np.ndarray:
    """[S, d+1, d]: the gradient of each barycentric coordinate. Infinite for a flat simplex."""
    d = edges.shape[1]
    # Cramer's rule, on whole columns at a time, is several times faster than LAPACK on each.
    if d == 2:
        adjugate = edges[:, ::-1, ::-1] * [[1, -1], [-1, 1]]
    elif d == 3:
        adjugate = np.cross(np.roll(edges, -1, axis=1), np.roll(edges, -2, axis=1))
    else:
        flat = np.linalg.det(edges) == 0
        rest = np.linalg.inv(np.where(flat[:, None, None], np.eye(d), edges)).swapaxes(1, 2)
        rest[flat] = np.inf
    with np.errstate(divide="ignore", invalid="ignore"):
        if d in (2, 3):
            rest = adjugate / np.einsum("sj,sj->s", adjugate[:, 0], edges[:, 0])[:, None, None]
        gradients = np.concatenate([-np.einsum("sij->sj", rest)[:, None], rest], axis=1)
    return np.where(np.isfinite(gradients), gradients, np.inf)


_CHARTS: WeakKeyDictionary[Mesh, tuple[Space, Charts]] = WeakKeyDictionary()


def charts_of(space: Space, mesh: Mesh) -> Charts:
    """Kept for as long as the mesh is, since construction and each target all need them."""
    if mesh not in _CHARTS or _CHARTS[mesh][0] is not space:
        _CHARTS[mesh] = space, simplex_charts(space, mesh.points, mesh.simplices)
    return _CHARTS[mesh][1]


def simplex_charts(space: Space, points: np.ndarray, simplices: np.ndarray) -> Charts:
    edges = edge_vectors(space, points, simplices)
    gradients = gradients_of(edges)
    anchors = space.place(points[simplices[:, 0]])
    # z = Σλᵢzᵢ, so on each axis |z| ≤ ‖λ‖₁·extent. The map's bias is at most |gradient|·extent + 1.
    sizes = np.abs(space.place(points))
    extent = np.maximum.reduce([sizes[corner] for corner in simplices.T])
    with np.errstate(invalid="ignore"):
        terms = 2 * np.einsum("sij,sj->is", np.abs(gradients), extent).max(axis=0) + 1
        # A cell, or its difference from the centre or the anchor, may be flushed to 0.
        flushed = np.einsum("sij,j->is", np.abs(gradients), 1 + space.weights).max(axis=0)
        flushed = 4 * underflow(space.dtype) * (flushed + space.d + 1)
        # The gradients are themselves computed. This measures how well they invert the edges.
        residual = gradients @ edges.swapaxes(1, 2)
        residual -= np.vstack([-np.ones(space.d), np.eye(space.d)])
        residual = np.sqrt(np.einsum("sij,sij->s", residual, residual))
    error = (space.errors.coordinate + _float64_error(space.d)) * terms + residual + flushed
    return Charts(gradients, anchors, np.where(np.isfinite(error), error, np.inf))


def _float64_error(d: int) -> float:
    """The relative error of the edges, the bias and the residual, which are found in float64."""
    return (2 * d + 8) * float(np.finfo(np.float64).eps)
