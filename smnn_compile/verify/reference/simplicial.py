"""The simplicial-map net in float64, straight from its definition. It shares no code with the
lowering. All points are in working coordinates.
"""

import numpy as np
from scipy.spatial.distance import cdist

_DUAL_METRIC = {1.0: "chebyshev", 2.0: "euclidean", np.inf: "cityblock"}


def squared_distances(Z: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    return np.asarray(cdist(Z, vertices, "sqeuclidean"))


def band(
    squares: np.ndarray,
    p: np.ndarray,
    V: np.ndarray,
    labels: np.ndarray,
    widths: np.ndarray,
    norm: float,
) -> tuple[np.ndarray, np.ndarray]:
    """[N, n] each: the spans ‖widths ⊙ (p − q)‖∗, and margins that are all positive in G(p)."""
    distinct, which = np.unique(p, return_inverse=True)
    spans = cdist(V[distinct] * widths, V * widths, _DUAL_METRIC[norm])[which]
    margins = squares - np.take_along_axis(squares, p[:, None], axis=1) - spans
    return spans, np.where(labels[p, None] == labels, np.inf, margins)


def narrowed_spans(
    v: np.ndarray, rooms: np.ndarray, near: np.ndarray, free: np.ndarray, norm: float
) -> np.ndarray:
    """2·Σ|v|·room over the columns whose end is near, plus ‖free ⊙ v‖∗ for the others' widths."""
    cramped = 2 * (np.abs(v) * np.where(near, rooms, 0)).sum(axis=1)
    rest = cdist(v * free, np.zeros((1, v.shape[1])), _DUAL_METRIC[norm])[:, 0]
    return np.asarray(cramped + rest)


def class_squares(squares: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    """[N, k+1]: d(c)²."""
    least = np.full((len(squares), k + 1), np.inf)
    for c in np.unique(labels):
        least[:, c] = squares[:, labels == c].min(axis=1)
    return least


def witness_scores(class_squares: np.ndarray, tau: float) -> np.ndarray:
    nearest = class_squares.min(axis=1, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        scores = np.maximum(tau - np.where(class_squares == nearest, 1, class_squares / nearest), 0)
    return np.asarray(scores / scores.sum(axis=1, keepdims=True))


def softmin(class_squares: np.ndarray, sharpness: float) -> np.ndarray:
    powers = np.exp(sharpness * (class_squares.min(axis=1, keepdims=True) - class_squares))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def gradients(corners: np.ndarray) -> np.ndarray:
    """[S, d+1, d] corners → the gradient of each one's barycentric coordinate."""
    # A computed inverse is accurate on one side only, and on slivers the side matters.
    rest = np.linalg.inv(corners[:, 1:] - corners[:, :1]).swapaxes(1, 2)
    return np.concatenate([-rest.sum(axis=1, keepdims=True), rest], axis=1)


def coordinates(Z: np.ndarray, corners: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """[d+1, S, N]: each point's barycentric coordinates in every simplex."""
    weights = (gradients @ (Z.T - corners[:, 0, :, None])).swapaxes(0, 1)
    weights[0] += 1
    return np.asarray(weights)


def simplicial_map(coordinates: np.ndarray, corner_labels: np.ndarray, k: int) -> np.ndarray:
    """[N, k+1]: the coordinates in the simplex that holds each point, summed by label."""
    rows = np.arange(coordinates.shape[2])
    holder = coordinates.min(axis=0).argmax(axis=0)
    scores = np.zeros((len(rows), k + 1))
    np.add.at(scores, (rows, corner_labels[holder].T), np.maximum(coordinates[:, holder, rows], 0))
    return np.asarray(scores / scores.sum(axis=1, keepdims=True))
