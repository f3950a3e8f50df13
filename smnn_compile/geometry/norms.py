"""The norms 1, 2 and infinity."""

import math

import numpy as np

DUAL = {1.0: math.inf, 2.0: 2.0, math.inf: 1.0}
SCIPY_METRIC = {1.0: "cityblock", 2.0: "euclidean", math.inf: "chebyshev"}


def length(vectors: np.ndarray, norm: float) -> np.ndarray:
    return np.asarray(np.linalg.norm(vectors, ord=norm, axis=-1))


def between(A: np.ndarray, B: np.ndarray, norm: float) -> np.ndarray:
    """The distance from each row of A to each of B."""
    from scipy.spatial.distance import cdist  # late, as `evaluate` needs a space but no SciPy

    return np.asarray(cdist(A, B, SCIPY_METRIC[norm]))


def longest(axes: np.ndarray, norm: float) -> float:
    """The greatest Euclidean length in the ball with these semi-axes."""
    return float(length(axes, 2) if norm == math.inf else axes.max())


def steepest(vectors: np.ndarray, norm: float) -> np.ndarray:
    """For each row v, a unit vector u with u·v = ‖v‖∗. It is also the gradient of ‖v‖∗."""
    if norm == 2:
        size = length(vectors, 2)[:, None]
        return vectors / np.where(size > 0, size, 1)
    if norm == math.inf:
        return np.sign(vectors)
    longest = np.abs(vectors).argmax(axis=1)[:, None]
    return np.sign(vectors) * (np.arange(vectors.shape[1]) == longest)


def inscribed_box(axes: np.ndarray, norm: float) -> np.ndarray:
    """The half-sides of a box whose corners are on the ball with these semi-axes."""
    return np.asarray(axes / len(axes) ** (1 / norm))
