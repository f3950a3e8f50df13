"""Estimates of squared distances, by one product. docs/rounding.md derives their doubt."""

from typing import NamedTuple

import numpy as np

from smnn_compile.geometry.space import Space
from smnn_compile.rounding.floats import to_grid, underflow
from smnn_compile.targets.c.floating.code import MOST_KEPT

# These concern only speed and stack. Estimates save little on a short row or a few vertices, and
# one that is in much doubt rules nothing out.
LEAST_FEATURES = 8
VERTICES = range(16, MOST_KEPT + 1)
MOST_DOUBT = 2.0**-10  # as a share of the enclosure's square


class Estimates(NamedTuple):
    biases: np.ndarray  # [blocks, lanes]
    doubt: float  # the most by which the difference of two estimates is off


def estimates_for(space: Space, vertices: np.ndarray, lanes: int) -> Estimates | None:
    """None where differences alone serve better."""
    if space.d < LEAST_FEATURES or len(vertices) not in VERTICES:
        return None
    raw, centre, weights = (
        to_grid(part, "float32").astype(float) for part in (vertices, space.centre, space.weights)
    )
    biases = (((raw - centre) * weights) ** 2).sum(axis=1) / 2
    reach = space.outer_reach
    sizes = biases + reach * np.linalg.norm(raw * weights, axis=1)
    flushed = 4 * underflow("float32") * (1 + reach) * (1 + np.abs(raw)) @ (1 + weights) ** 2
    doubt = 2 * float((space.errors.product * sizes + flushed).max() + space.underflow)
    if doubt > MOST_DOUBT * reach**2:
        return None
    return Estimates(np.pad(biases, (0, -len(raw) % lanes)).reshape(-1, lanes), doubt)
