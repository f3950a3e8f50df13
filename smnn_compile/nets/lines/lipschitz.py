"""The Lipschitz bound that the plane's geometry gives."""

import numpy as np
from scipy.spatial.distance import cdist

from smnn_compile.geometry import norms
from smnn_compile.nets.lines import plane
from smnn_compile.nets.lines.net import LineNet

# Covers this module's own float64 arithmetic: SVDs, and sums of up to 10⁸ positive terms.
OWN_ERROR = 1 + 1e-7


def spectral_norms(matrices: np.ndarray) -> np.ndarray:
    """From a full SVD. Power iteration would give a lower bound, which proves nothing."""
    return np.asarray(np.linalg.svd(matrices.astype(float), compute_uv=False)[:, 0])


def lipschitz(net: LineNet) -> np.ndarray:
    """For each two pieces, K(p, q) = a·√((P+1)·readers)·‖c‖₂, for the Euclidean norm.

    A feature is on P+1 lines, and each line is read by that many output nets.
    """
    a = (spectral_norms(net.lines.inner) * spectral_norms(net.lines.outer)).max()
    # c for net b is ‖inner[b]‖·‖outer[b, p] − outer[b, q]‖, so ‖c‖₂ is a distance between rows.
    scaled = (stack.outer * spectral_norms(stack.inner)[:, None, None] for stack, _ in net.heads)
    rows = np.hstack([outer.swapaxes(0, 1).reshape(len(net.offset), -1) for outer in scaled])
    factor = a * np.sqrt((net.order + 1) * plane.readers(net.stacks, net.order))
    # Rounding `scaled` moves each row a little, which matters where two rows nearly cancel.
    sizes = norms.length(rows, 2) * np.finfo(float).eps
    return np.asarray(OWN_ERROR * factor * (cdist(rows, rows) + sizes + sizes[:, None]))


def band_width(net: LineNet) -> float:
    """The Euclidean length of the longest move, with the rounding of both its ends."""
    space = net.space
    return norms.longest(space.allowed, space.norm) + 2 * float(norms.length(space.input_error, 2))
