"""The output nets' linear units add up to one affine map of the lines' values."""

from typing import NamedTuple

import numpy as np

from smnn_compile.nets.lines.net import LineNet


class Shortcut(NamedTuple):
    weights: np.ndarray  # [lines, k·pieces, width]
    bias: np.ndarray  # [k·pieces]


def shortcut(net: LineNet, sizes: bool = False) -> Shortcut:
    """With `sizes`, the same sums of the terms' absolute values, which bound their rounding."""
    take = np.abs if sizes else np.asarray
    weights = np.zeros((len(net.lines.inner), len(net.offset), net.width))
    bias = take(net.offset).astype(float)
    for stack, reads in net.heads:
        half = stack.folded
        inner, outer = take(stack.inner[:, half:]), take(stack.outer[:, :, half:]).astype(float)
        by_line = (outer @ inner).reshape(len(reads), len(net.offset), reads.shape[1], net.width)
        np.add.at(weights, reads, by_line.swapaxes(1, 2))
        bias = bias + (outer @ take(stack.bias[:, half:])).sum(axis=0)[:, 0]
    return Shortcut(weights, bias)
