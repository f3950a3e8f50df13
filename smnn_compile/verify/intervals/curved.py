"""The curved net's answers, with the room that rounding leaves a file around them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from smnn_compile.bounds.curves import curve_error, outer_ramps, score_error
from smnn_compile.geometry import norms
from smnn_compile.ir import ops
from smnn_compile.nets.curved.net import CurvedNet
from smnn_compile.rounding.counts import in_float64
from smnn_compile.verify.oracle import Expectation
from smnn_compile.verify.reference import curved as reference


def expectations(net: CurvedNet) -> Callable[[np.ndarray], Expectation]:
    space, k, W = net.space, net.k, net.planes
    bend = ops.Bend(ops.ReadColumns(space), net.curves, net.explains)
    error = score_error(ops.PlaneScores(bend, W, net.biases, net.labels, k), net.retested is None)
    lower, upper = outer_ramps(bend)
    blur = sum(curve_error(replace(bend, curves=curves)) for curves in (lower, upper))
    # Each of the file's scores is this near its own, even where it is lowered by its slack.
    doubt = 4 * error + np.abs(W) @ blur
    own_share = min(1.0, in_float64(0) / space.errors.ramp)  # the reference rounds too
    noise = space.errors.softmax(k)
    firsts = np.searchsorted(net.labels, np.arange(k))

    def expect(Z: np.ndarray) -> Expectation:
        X = Z / space.weights + space.centre
        centre, half = reference.box(net, X, space.moves.half_at(X))
        # The file's box is wider by its ramps' padding, and by their chords where t has a corner.
        wide = (upper(X) - lower(X)) / 2
        scores = centre @ W.T + net.biases
        doubts = doubt + 2 * np.abs(wide - half) @ np.abs(W).T
        may_be_best = scores + doubts >= (scores - doubts).max(axis=1, keepdims=True)
        # Few vertices are all tried. Of many, any that rounding can put first must do.
        tried = may_be_best | (net.retested is None)
        may, must = np.zeros(len(X), bool), np.full(len(X), net.retested is not None)
        for p in np.flatnonzero(tried.any(axis=0)).tolist():
            rows = np.flatnonzero(tried[:, p])
            leads = reference.least_leads(net, p, centre[rows], half[rows])
            room = 2 * (doubts[rows] + doubts[rows, p, None]) + 4 * noise
            may[rows] |= (leads > -own_share * (doubt + doubt[p])).all(axis=1)
            sure = (leads > room).all(axis=1)
            if net.retested is None:
                must[rows] |= sure
            else:
                leads = scores[rows, p, None] - scores[rows] - room
                must[rows] &= sure & (_failures(net, p, leads, wide[rows] + blur) <= net.retested)

        shares = softmax(np.maximum.reduceat(scores, firsts, axis=1), axis=1)
        factor = np.exp(np.minimum(2 * doubts.max(axis=1, keepdims=True), 700))
        bounds = shares, shares / factor - noise, shares * factor + noise
        probabilities, low, high = (np.pad(part, [(0, 0), (0, 1)]) for part in bounds)
        probabilities[~may] = np.eye(1, k + 1, k)
        return Expectation(probabilities, low, high, must, may)

    return expect


def _failures(net: CurvedNet, p: int, leads: np.ndarray, half: np.ndarray) -> np.ndarray:
    """The most rivals that can fail the cheap test, whose table of distances is raised."""
    g, W = net.space.errors.product, net.planes
    sizes = np.einsum("ij,ij->i", W, W)
    squares = np.square(W - W[p]).sum(axis=1) + 4 * g * (sizes + sizes[p])
    spans = (1 + 4 * g) * np.outer(norms.length(half, 2), np.sqrt(squares))
    return np.asarray(((leads <= spans) & (net.labels != net.labels[p])).sum(axis=1))
