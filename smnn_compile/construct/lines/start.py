"""Where a net with several pieces a class starts: as the nearest of some centres of its rows.

From random weights one piece of each class would take all its rows, and the rest never learn.
"""

import numpy as np

from smnn_compile.construct.lines.backprop import Network
from smnn_compile.construct.lines.shape import Shape
from smnn_compile.construct.lines.training import Weights, nearest_orthogonal
from smnn_compile.construct.training.centres import centres
from smnn_compile.nets.lines import plane
from smnn_compile.nets.lines.stack import Stack

# Enough to give every unit a gradient, and little enough to leave the bound nearly attained.
NOISE = 0.03
BIAS = 0.3


def around_centres(
    shape: Shape, placement: np.ndarray, Z: np.ndarray, y: np.ndarray, rng: np.random.Generator
) -> Weights:
    """The lines pass their features on, and every output net takes the same view of them."""
    d, features = Z.shape[1], plane.features_on_lines(placement)
    lines = _passing(shape, features, rng)
    # [lines, width, d]: the values' slopes in the features.
    slopes = (lines.outer @ lines.inner) @ np.eye(d + 1, d)[features]
    view = nearest_orthogonal(rng.standard_normal((1, shape.head_units, d)))
    bias = rng.normal(0, BIAS * min(1, np.sqrt(d / shape.head_units)), (shape.head_units, 1))
    heads = {}
    for head in shape.heads:
        reads = plane.lines_read_by(head, shape.order)
        inner = view @ nearest_orthogonal(slopes[reads].reshape(len(reads), -1, d)).mT
        inner = nearest_orthogonal(inner + rng.normal(0, NOISE / d**0.5, inner.shape))
        outer = np.zeros((len(reads), shape.k * shape.pieces, shape.head_units))
        heads[head] = Stack(inner, np.tile(bias, (len(reads), 1, 1)), outer).astype("float32")

    network = Network(placement, lines, heads)
    network.forward(_centres(Z, y, shape, rng))
    for tile in network.heads:
        tile.stack.outer[...] = tile.hidden.mT
    return Weights(lines, heads, np.zeros(shape.k * shape.pieces, np.float32))


def _passing(shape: Shape, features: np.ndarray, rng: np.random.Generator) -> Stack:
    nets, inputs, units, width = shape.stacks[0]
    linear = np.where(np.arange(units) < units // 2, NOISE, 1)[:, None]
    present = (features != plane.MISSING)[:, None]
    inner = nearest_orthogonal(rng.standard_normal((nets, units, inputs)) * linear * present)
    outer = np.eye(width, inputs) @ inner.mT + rng.normal(0, NOISE / 4, (nets, width, units))
    bias = rng.normal(0, NOISE / 4, (nets, units, 1))
    return Stack(inner, bias, nearest_orthogonal(outer)).astype("float32")


def _centres(Z: np.ndarray, y: np.ndarray, shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """[k·pieces, d]. A class with few distinct rows repeats them."""
    classes = (Z[y == label] for label in range(shape.k))
    found = (centres(A, shape.pieces, rng) for A in classes)
    return np.vstack([np.resize(C, (shape.pieces, Z.shape[1])) for C in found], dtype=np.float32)
