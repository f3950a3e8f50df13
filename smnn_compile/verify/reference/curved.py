"""The curved net in float64, straight from its definition."""

import numpy as np

from smnn_compile.nets.curved.net import CurvedNet


def through_curves(net: CurvedNet, X: np.ndarray) -> np.ndarray:
    curves, F = net.curves, np.empty(X.shape)
    for j in range(X.shape[1]):
        own = curves.feature == j
        tops = np.cumsum(curves.height[own])
        knots = np.column_stack([curves.start[own], curves.stop[own]]).ravel()
        F[:, j] = np.interp(X[:, j], knots, np.append(0, np.repeat(tops, 2)[:-1]))
    return F


def box(net: CurvedNet, X: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the half-widths, for true values within this reach of the rows."""
    low, high = through_curves(net, X - reach), through_curves(net, X + reach)
    return (low + high) / 2, (high - low) / 2


def least_leads(net: CurvedNet, p: int, centre: np.ndarray, half: np.ndarray) -> np.ndarray:
    """[N, n]: p's least lead over each vertex on the box. Over its own class it is infinite."""
    v = net.planes[p] - net.planes
    leads = centre @ v.T + (net.biases[p] - net.biases) - half @ np.abs(v).T
    return np.where(net.labels == net.labels[p], np.inf, leads)
