"""The lines' nets with fewer units, and an activation that is one op.

As |h| = 2·relu(h) − h, a net is 2·outer·relu(h) over its folded units, plus one affine map of its
inputs. That map needs only a unit for each value.
"""

import numpy as np

from smnn_compile.nets.lines.stack import Stack


def affine_part(lines: Stack, sizes: bool = False) -> np.ndarray:
    """[lines, width, P + 1] in float64, with the biases last.

    With `sizes`, the same sums of the terms' absolute values, which bound their rounding.
    """
    take = np.abs if sizes else np.asarray
    signs = np.where(np.arange(lines.inner.shape[1]) < lines.folded, -1.0, 1.0)
    return np.asarray(take(lines.outer * signs) @ take(np.dstack([lines.inner, lines.bias])))


def rectified(lines: Stack) -> tuple[np.ndarray, np.ndarray]:
    """The two layers. The first has the biases last, and its folded units take a relu."""
    half, (nets, width, _) = lines.folded, lines.outer.shape
    inner = np.hstack([np.dstack([lines.inner, lines.bias])[:, :half], affine_part(lines)])
    return inner, np.dstack([2 * lines.outer[:, :, :half], np.tile(np.eye(width), (nets, 1, 1))])
