"""The class that a line net's row is nearest to getting instead, and the way there."""

from collections.abc import Callable

import numpy as np

from smnn_compile.geometry.neighbours import row_blocks
from smnn_compile.nets.lines.lipschitz import lipschitz
from smnn_compile.nets.lines.net import LineNet
from smnn_compile.nets.lines.stack import Stack
from smnn_compile.nets.net import RivalFinder, Rivalry


def rivals(net: LineNet) -> RivalFinder:
    K = np.maximum(lipschitz(net), np.finfo(np.float32).tiny)
    width = sum(
        stack.bias.size + reads.size * net.width + len(reads) * len(K) for stack, reads in net.heads
    )

    def find(Z: np.ndarray, guess: np.ndarray) -> Rivalry:
        rival, slopes = np.full(len(Z), net.k), np.zeros(Z.shape)
        for rows in row_blocks(len(Z), width) if net.k > 1 else ():
            rival[rows], slopes[rows] = _rivalry(net, K, Z[rows], guess[rows])
        return Rivalry(rival, slopes)

    return find


def _rivalry(net: LineNet, K: np.ndarray, Z: np.ndarray, guess: np.ndarray) -> Rivalry:
    # A point with no feature reads the last row, which is 0.
    features, N = np.vstack([Z.T, np.zeros(len(Z))]), len(Z)
    values, through_lines = _forward(net.lines, features[net.features_on_lines])
    heads = [_forward(s, values[reads].reshape(len(reads), -1, N)) for s, reads in net.heads]
    scores = net.offset + sum(outputs.sum(axis=0) for outputs, _ in heads).T  # type: ignore[union-attr]
    own = net.classes == guess[:, None]
    best = np.where(own, scores, -np.inf).argmax(axis=1)
    leads = np.take_along_axis(scores, best[:, None], axis=1) - scores
    rival = np.where(own, np.inf, leads / K[best]).argmin(axis=1)

    of_values, of_features = np.zeros(values.shape), np.zeros(features.shape)
    for (_, back), (_, reads) in zip(heads, net.heads, strict=True):
        slopes = back(np.eye(len(K))[:, rival] - np.eye(len(K))[:, best])
        np.add.at(of_values, reads, slopes.reshape(*reads.shape, net.width, N))
    np.add.at(of_features, net.features_on_lines, through_lines(of_values))
    return Rivalry(net.classes[rival], of_features[:-1].T)


def _forward(
    stack: Stack, inputs: np.ndarray
) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """The outputs, and the map from a slope in those to the slope in the inputs."""
    hidden = stack.inner @ inputs + stack.bias
    signs = np.sign(hidden)
    signs[:, stack.folded :] = 1
    return stack.outer @ (signs * hidden), lambda g: stack.inner.mT @ (signs * (stack.outer.mT @ g))
