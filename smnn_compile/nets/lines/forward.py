"""A line net's scores in float64, and their slopes."""

from collections.abc import Callable

import numpy as np

from smnn_compile.nets.lines.net import LineNet
from smnn_compile.nets.lines.stack import Stack

Slopes = Callable[[np.ndarray], np.ndarray]  # from a slope in the outputs to that in the inputs


def scores_and_slopes(net: LineNet, Z: np.ndarray) -> tuple[np.ndarray, Slopes]:
    # A point with no feature reads the last row, which is 0.
    features, N = np.vstack([Z.T, np.zeros(len(Z))]), len(Z)
    values, through_lines = _forward(net.lines, features[net.features_on_lines])
    heads = [_forward(s, values[reads].reshape(len(reads), -1, N)) for s, reads in net.heads]

    def slopes(of_scores: np.ndarray) -> np.ndarray:
        of_values, of_features = np.zeros(values.shape), np.zeros(features.shape)
        for (_, back), (_, reads) in zip(heads, net.heads, strict=True):
            np.add.at(of_values, reads, back(of_scores.T).reshape(*reads.shape, net.width, N))
        np.add.at(of_features, net.features_on_lines, through_lines(of_values))
        return of_features[:-1].T

    return net.offset + np.vstack([outputs for outputs, _ in heads]).sum(axis=0).T, slopes


def _forward(stack: Stack, inputs: np.ndarray) -> tuple[np.ndarray, Slopes]:
    hidden = stack.inner @ inputs + stack.bias
    signs = np.sign(hidden)
    signs[:, stack.folded :] = 1
    return stack.outer @ (signs * hidden), lambda g: stack.inner.mT @ (signs * (stack.outer.mT @ g))
