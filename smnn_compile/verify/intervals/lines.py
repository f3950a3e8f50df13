"""The line net's answers, with the room that rounding leaves a file around them."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from smnn_compile.bounds.lines import PROVABLE, evidence_error, guess_error
from smnn_compile.geometry import norms
from smnn_compile.nets.lines import lipschitz
from smnn_compile.nets.lines.net import LineNet
from smnn_compile.verify.oracle import Expectation
from smnn_compile.verify.reference import lines as reference


def expectations(net: LineNet) -> Callable[[np.ndarray], Expectation]:
    """The bounds take SVDs, so they are found once for all rows."""
    k = net.k
    K = lipschitz.lipschitz(net)
    width = lipschitz.band_width(net)
    bound = evidence_error(net)
    tie, drift = guess_error(net) if net.explains else (np.zeros((2, 1)), 0.0)

    def expect(Z: np.ndarray) -> Expectation:
        scores = reference.scores(net, Z)
        by_class = scores.reshape(len(Z), k, net.pieces)
        evidence = by_class.max(axis=2)
        shares = softmax(evidence, axis=1)
        # The reference rounds too, by no more than a float64 file would.
        own_share = float(np.finfo(np.float64).eps / np.finfo(net.space.dtype).eps)
        length = norms.length(Z, 2)[:, None]
        of_scores = (bound[0] + bound[1].max() * length) * (1 + own_share)
        errors = of_scores.reshape(by_class.shape)
        # The pieces that rounding can put first in their class.
        first = by_class + errors >= (by_class - errors).max(axis=2, keepdims=True)
        error = errors.max(axis=2, where=first, initial=0)
        worst = error.max(axis=1, keepdims=True)
        noise = net.space.errors.softmax(k)
        factor = np.exp(np.minimum(2 * worst, 700))
        bounds = shares, shares / factor - noise, shares * factor + noise
        probabilities, low, high = (np.pad(part, [(0, 0), (0, 1)]) for part in bounds)
        must, may = np.ones((2, len(Z)), bool)
        if net.has_band:
            margins = reference.band_margins(scores, net.pieces, K, width)
            rows, leader = np.arange(len(Z)), evidence.argmax(axis=1)
            best, tested = by_class[rows, leader].argmax(axis=1), first[rows, leader]
            probabilities[margins[rows, best] <= 0] = np.eye(1, k + 1, k)
            may = margins.max(axis=1, where=tested, initial=-np.inf) > -2 * own_share * worst[:, 0]
            # A file's score is off by its error, its test allows as much again, and that rounds.
            # It also adds to ‖z‖² what underflow may have taken.
            slope = max(bound[1].max(), tie[1].max()) * np.sqrt(net.space.underflow)
            room = 2.5 * of_scores + tie[0] + tie[1].max() * length + slope
            sure = reference.band_margins(scores, net.pieces, K * PROVABLE + drift, width, room)
            widest = K.reshape(k, -1).max(axis=1)[leader] * width
            rest = net.space.errors.ratio * widest + drift * width / 2 + 4 * noise
            must = sure.min(axis=1, where=tested, initial=np.inf) > rest
        return Expectation(probabilities, low, high, must, may, evidence, error)

    return expect
