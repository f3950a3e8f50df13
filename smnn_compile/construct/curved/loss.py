"""A loss on each row's least lead over its box, and what a net answers."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from smnn_compile.construct.curved.boxes import Boxes
from smnn_compile.geometry.neighbours import row_blocks
from smnn_compile.nets.curved.net import CurvedNet

CONVEX_SHARE = 0.02  # this much of the logistic loss remains, so a hopeless row is still ranked
BARRED = np.float32(-1e9)


class Gradient(NamedTuple):
    planes: np.ndarray  # [n, d]
    biases: np.ndarray  # [n]
    ends: np.ndarray  # [2, N, d]


class Loss(NamedTuple):
    """The mean of (1 − P^boundedness)/boundedness, where P is the sigmoid of a row's lead.

    That is the soft maximum of its class's scores, less that of its rivals'. Each rival's is raised
    by the most that the box can take from the lead of the class's best vertex.
    """

    band: float  # the share of each box's width that counts
    boundedness: float  # 0 gives the logistic loss
    hardness: float  # of the maxima

    def gradient(
        self, planes: np.ndarray, biases: np.ndarray, ends: np.ndarray, own: np.ndarray
    ) -> Gradient:
        """`own` is [n, N]: whether each vertex has each row's class."""
        (n, d), rows = planes.shape, np.arange(own.shape[1])
        centre, half = (ends[0] + ends[1]) / 2, (ends[1] - ends[0]) * (self.band / 2)
        scores = planes @ centre.T + biases[:, None]
        ours = np.where(own, scores, BARRED)
        best = ours.argmax(axis=0)
        differences = planes[:, None] - planes
        sizes = np.abs(differences).reshape(n * n, d)
        spans = (half @ sizes.T).reshape(-1, n, n)[rows, best].T
        our_top, our_shares = self._soft_maximum(ours)
        their_top, their_shares = self._soft_maximum(np.where(own, BARRED, scores + spans))

        right = expit(np.clip(our_top - their_top, -20, 20))
        pull = (1 - right) * (right**self.boundedness + CONVEX_SHARE)
        pull *= (1 + self.boundedness) / len(rows)
        by_span = their_shares * pull
        by_score = by_span - our_shares * pull
        by_pair = np.zeros((len(rows), n, n), planes.dtype)
        by_pair[rows, best] = by_span.T
        pairs = by_pair.reshape(-1, n * n)
        by_difference = (pairs.T @ half).reshape(n, n, d) * np.sign(differences)
        by_centre, by_half = by_score.T @ planes / 2, pairs @ sizes * (self.band / 2)
        return Gradient(
            by_score @ centre + by_difference.sum(axis=1) - by_difference.sum(axis=0),
            by_score.sum(axis=1),
            np.stack([by_centre - by_half, by_centre + by_half]),
        )

    def _soft_maximum(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        top = scores.max(axis=0)
        # The floor keeps subnormal numbers, which are slow, out of the products.
        shares = np.exp(np.maximum(self.hardness * (scores - top), -30))
        total = shares.sum(axis=0)
        return top + np.log(total) / self.hardness, shares / total


def centres_and_halves(net: CurvedNet, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = Boxes.on(net.curves, X, net.space.moves.half_at(X)).ends(net.curves.height)
    return (low + high) / 2, (high - low) / 2


def answers(net: CurvedNet, X: np.ndarray) -> np.ndarray:
    """The label of each row, with k for unknown."""
    labels = np.full(len(X), net.k)
    for rows in row_blocks(*X.shape):
        centre, half = centres_and_halves(net, X[rows])
        scores = centre @ net.planes.T + net.biases
        for p, label in enumerate(net.labels):
            rivals = net.labels != label
            spans = half @ np.abs(net.planes[p] - net.planes[rivals]).T
            labels[rows][(scores[:, [p]] - scores[:, rivals] > spans).all(axis=1)] = label
    return labels
