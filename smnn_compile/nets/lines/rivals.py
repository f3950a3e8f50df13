"""The class that a line net's row is nearest to getting instead, and the way there."""

import numpy as np

from smnn_compile.geometry.neighbours import row_blocks
from smnn_compile.nets.lines.forward import scores_and_slopes
from smnn_compile.nets.lines.lipschitz import lipschitz
from smnn_compile.nets.lines.net import LineNet
from smnn_compile.nets.net import RivalFinder, Rivalry


def rivals(net: LineNet) -> RivalFinder:
    K = np.maximum(lipschitz(net), np.finfo(np.float32).tiny)
    width = sum(
        stack.bias.size + reads.size * net.width + len(reads) * len(K) for stack, reads in net.heads
    )

    def find(Z: np.ndarray, guess: np.ndarray) -> Rivalry:
        rival, slopes = np.full(len(Z), net.k), np.zeros(Z.shape)
        if net.k == 1:
            return Rivalry(rival, slopes)
        for rows in row_blocks(len(Z), width):
            rival[rows], slopes[rows] = _rivalry(net, K, Z[rows], guess[rows])
        return Rivalry(rival, slopes)

    return find


def _rivalry(net: LineNet, K: np.ndarray, Z: np.ndarray, guess: np.ndarray) -> Rivalry:
    scores, slopes = scores_and_slopes(net, Z)
    own = net.classes == guess[:, None]
    best = np.where(own, scores, -np.inf).argmax(axis=1)
    leads = np.take_along_axis(scores, best[:, None], axis=1) - scores
    rival = np.where(own, np.inf, leads / K[best]).argmin(axis=1)
    pieces = np.eye(len(K))
    return Rivalry(net.classes[rival], slopes(pieces[rival] - pieces[best]))
