"""The class that a simplicial net's row is nearest to getting instead, and the way there."""

import numpy as np
from scipy.spatial.distance import cdist

from smnn_compile.geometry.neighbours import row_blocks
from smnn_compile.nets.net import RivalFinder, Rivalry
from smnn_compile.nets.simplicial.net import SimplicialNet


def rivals(net: SimplicialNet) -> RivalFinder:
    space, (vertices, labels) = net.space, net.candidates
    V = space.place(vertices)

    def find(Z: np.ndarray, guess: np.ndarray) -> Rivalry:
        rival, slopes = np.full(len(Z), net.k), np.zeros(Z.shape)
        if (labels == labels[0]).all():
            return Rivalry(rival, slopes)
        for rows in row_blocks(len(Z), len(V)):
            squares = cdist(Z[rows], V, "sqeuclidean")
            own = labels == guess[rows, None]
            p = np.where(own, squares, np.inf).argmin(axis=1)
            leads = squares - np.take_along_axis(squares, p[:, None], axis=1)
            distinct, which = np.unique(p, return_inverse=True)
            # Rivals that no allowed move brings nearer come last, in the order of their leads.
            spans = space.spans_between(V[distinct], V, space.unit_moves)[which]
            q = np.where(own, np.inf, leads / np.maximum(spans, 1e-280)).argmin(axis=1)
            rival[rows], slopes[rows] = labels[q], V[q] - V[p]
        return Rivalry(rival, slopes)

    return find
