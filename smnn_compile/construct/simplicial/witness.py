"""Calibrate the witness complex's shares on some rows."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from smnn_compile.geometry.neighbours import distance_keys, row_blocks
from smnn_compile.nets.simplicial.net import SimplicialNet
from smnn_compile.rounding.floats import to_grid

TAUS = 1 + 2.0 ** np.arange(-4, 4.5, 0.5)
SAMPLE_ROWS = 2000
# A class that scores 0 would make the log loss infinite, so count it as one in this many.
FLOOR = 1e-3
# Label smoothing: the vertices were fitted to these rows, and would seem too sure of them.
SMOOTHING = 0.01
# Beyond this the exponents could leave float32's range.
MOST_SHARPNESS = 1e30


def with_tau(net: SimplicialNet, X: np.ndarray, y: np.ndarray, seed: int) -> SimplicialNet:
    """The τ of least log loss. Its scores give a row that is a vertex wholly to its own class."""
    squares, own = _class_squares(net, X, y, seed)
    ratios = squares / squares.min(axis=1, keepdims=True)

    def loss(tau: float) -> float:
        scores = np.maximum(tau - ratios, 0)
        return float(-np.log((scores * own).sum(axis=1) / scores.sum(axis=1) + FLOOR).sum())

    return replace(net, tau=float(min(TAUS, key=loss)))


def with_sharpness(net: SimplicialNet, X: np.ndarray, y: np.ndarray, seed: int) -> SimplicialNet:
    """The softmin of least log loss. No share is ever 0, so they rank the rows."""
    squares, own = _class_squares(net, X, y, seed)
    lags = squares - squares.min(axis=1, keepdims=True)
    if not lags.any():
        return replace(net, sharpness=1.0)
    second = np.arange(len(lags))[:, None], np.argpartition(lags, 1, axis=1)[:, 1:2]
    usual = float(np.median(lags[second]) or lags.max())
    # An outlier says no more than a row that is plainly in its class.
    lags = np.minimum(lags / usual, 10)

    def loss(exponent: float) -> float:
        logs = log_softmax(-np.exp(exponent) * lags, axis=1)
        return float(-(1 - SMOOTHING) * logs[own].sum() - SMOOTHING * logs[second].sum())

    best = minimize_scalar(loss, bounds=(-2, 4), method="bounded", options={"xatol": 0.05}).x
    return replace(net, sharpness=float(np.float32(min(np.exp(best) / usual, MOST_SHARPNESS))))


def _class_squares(
    net: SimplicialNet, X: np.ndarray, y: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """d(c)² for some rows, and which c is each row's own. A vertex is measured without itself."""
    space, order = net.space, np.argsort(net.labels, kind="stable")
    V = space.place(net.vertices[order])
    classes, starts = np.unique(net.labels[order], return_index=True)
    count = min(SAMPLE_ROWS, int(2e10 / V.size) + 100, 10**6 // len(classes))
    rows = np.random.default_rng(seed).permutation(len(X))[:count]
    found = []
    for block in row_blocks(len(rows), len(V)):
        z = space.place(to_grid(X[rows[block]], space.dtype))
        squares = distance_keys(z, V) + np.einsum("ij,ij->i", z, z)[:, None]
        nearest = squares.argmin(axis=1)
        itself = np.flatnonzero((V[nearest] == z).all(axis=1) & (len(V) > 1))
        squares[itself, nearest[itself]] = np.inf
        found.append(np.maximum(np.minimum.reduceat(squares, starts, axis=1), 1e-100))
    return np.concatenate(found), classes == y[rows, None]
