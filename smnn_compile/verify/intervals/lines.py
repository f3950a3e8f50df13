"""The line net's answers, with the room that rounding leaves a file around them."""

from collections.abc import Callable

import numpy as np

from smnn_compile.geometry import norms
from smnn_compile.nets.lines import lipschitz
from smnn_compile.nets.lines.net import LineNet
from smnn_compile.targets.onnx.schedule.lines.rounding import evidence_error, guess_error
from smnn_compile.verify.oracle import Expectation
from smnn_compile.verify.reference import lines as reference


def expectations(net: LineNet) -> Callable[[np.ndarray], Expectation]:
    """The bounds take SVDs, so they are found once for all rows."""
    k, K, width, bound = (
        net.k,
        lipschitz.lipschitz(net),
        lipschitz.band_width(net),
        evidence_error(net),
    )

    tie, drift = guess_error(net) if net.explains else (np.zeros((2, 1)), 0.0)

    def expect(Z: np.ndarray) -> Expectation:
        scores = reference.scores(net, Z)
        by_class = scores.reshape(len(Z), k, net.pieces)
        evidence = by_class.max(axis=2)
        shares = reference.softmax(evidence)
        # The reference rounds too, by no more than a float64 file would.
        own_share = float(np.finfo(np.float64).eps / np.finfo(net.space.dtype).eps)
        fixed = bound[0].reshape(k, net.pieces).max(axis=1)
        error = (fixed + bound[1].max() * norms.length(Z, 2)[:, None]) * (1 + own_share)
        worst = error.max(axis=1, keepdims=True)
        noise = net.space.softmax_error(k)
        factor = np.exp(np.minimum(2 * worst, 700))
        low, high = (
            np.pad(p, [(0, 0), (0, 1)]) for p in (shares / factor - noise, shares * factor + noise)
        )
        probabilities = np.pad(shares, [(0, 0), (0, 1)])
        must, may = np.ones((2, len(Z)), bool)
        if net.has_band:
            margins = reference.band_margins(scores, net.pieces, K, width)
            rows, leader = np.arange(len(Z)), evidence.argmax(axis=1)
            own = by_class[rows, leader]
            probabilities[margins[rows, own.argmax(axis=1)] <= 0] = np.eye(1, k + 1, k)
            # A file may test any piece that rounding can put first.
            tested = own >= own.max(axis=1, keepdims=True) - 2 * worst
            margin = margins.min(axis=1, where=tested, initial=np.inf)
            widest = K.reshape(k, -1).max(axis=1)[leader] * width
            untied = 2 * (tie[0].max() + tie[1].max() * norms.length(Z, 2)) + drift * width
            must = margin - untied > 5 * worst[:, 0] + net.space.gamma(16) * widest + 4 * noise
            may = margins.max(axis=1, where=tested, initial=-np.inf) > -2 * own_share * worst[:, 0]
        return Expectation(probabilities, low, high, must, may, evidence, error)

    return expect
