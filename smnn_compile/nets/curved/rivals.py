"""The class that a curved net's row is nearest to getting instead, and the way there."""

import numpy as np

from smnn_compile.geometry.neighbours import row_blocks
from smnn_compile.nets.curved.net import CurvedNet
from smnn_compile.nets.net import RivalFinder, Rivalry

# A curve may be flat at the row. So its slope is taken over this share of its extent, or all the
# way to its end if that is steeper.
WINDOW = 1 / 8


def rivals(net: CurvedNet) -> RivalFinder:
    space, curves, W = net.space, net.curves, net.planes
    low, high = curves.start[curves.first], np.maximum.reduceat(curves.stop, curves.first)
    step = WINDOW * (high - low)

    def find(Z: np.ndarray, guess: np.ndarray) -> Rivalry:
        rival, slopes = np.full(len(Z), net.k), np.zeros(Z.shape)
        for rows in row_blocks(len(Z), W.size):
            X = Z[rows] / space.weights + space.centre
            f, own = curves(X), net.labels == guess[rows, None]
            scores = f @ W.T + net.biases
            p = np.where(own, scores, -np.inf).argmax(axis=1)
            up = np.maximum(
                (curves(X + step) - f) / step, (curves.top - f) / np.maximum(high - X, step)
            )
            down = np.maximum((f - curves(X - step)) / step, f / np.maximum(X - low, step))
            v = W - W[p, None]
            gains = v * np.where(v > 0, up[:, None], down[:, None])
            reach = (np.abs(gains) * space.moves.units_at(X)[:, None]).sum(axis=2)
            leads = np.take_along_axis(scores, p[:, None], axis=1) - scores
            # Rivals that no move brings nearer come last, in the order of their leads.
            q = np.where(own, np.inf, leads / np.maximum(reach, 1e-280)).argmin(axis=1)
            rival[rows], slopes[rows] = net.labels[q], gains[np.arange(len(q)), q] / space.weights
        return Rivalry(rival, slopes)

    return find
