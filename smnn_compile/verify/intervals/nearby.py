"""Spare the reference the simplices and vertices that are plainly too far from a row to matter."""

from collections.abc import Callable, Iterator

import numpy as np

from smnn_compile.geometry import norms
from smnn_compile.nets.simplicial.net import SimplicialNet
from smnn_compile.rounding.floats import BLUR
from smnn_compile.verify.reference import simplicial as reference

# Takes some rows and some items, and returns the items that can matter to those rows.
Filter = Callable[[np.ndarray, np.ndarray], np.ndarray]

GROUP_PAIRS = 1 << 14
MOST_DIMENSIONS = 8  # beyond, almost nothing can be left out
# Rounding may pick a simplex that a point lies outside, by less than this share of its size.
MARGIN = 0.25


def groups(Z: np.ndarray, count: int, near: Filter) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Small groups of rows that lie together, each with its items."""
    prune = Z.shape[1] <= MOST_DIMENSIONS
    stack = [(np.arange(len(Z)), np.arange(count))] if len(Z) else []
    while stack:
        rows, items = stack.pop()
        items = near(Z[rows], items) if prune else items
        if len(rows) == 1 or len(rows) * len(items) <= GROUP_PAIRS * (1 if prune else 64):
            yield rows, items
        else:
            rows = rows[np.argsort(Z[rows, np.ptp(Z[rows], axis=0).argmax()])]
            stack += [(half, items) for half in np.array_split(rows, 2)]


class Simplices:
    def __init__(self, points: np.ndarray, simplices: np.ndarray) -> None:
        self.points, self.simplices = points, simplices
        corners = [points.take(corner, axis=0) for corner in simplices.T]
        low, high = np.minimum.reduce(corners), np.maximum.reduce(corners)
        margin = (high - low) * MARGIN + BLUR
        self.walls = np.hstack([low - margin, -(high + margin)]).T.copy()
        self.gradients = np.empty((*simplices.shape, points.shape[1]))
        self.known = np.zeros(len(simplices), bool)

    def geometry(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The corners and the gradients, which are found on first use."""
        corners, new = self.points.take(self.simplices[items], axis=0), ~self.known[items]
        self.gradients[items[new]] = reference.gradients(corners[new])
        self.known[items] = True
        return corners, self.gradients.take(items, axis=0)

    def near(self, Z: np.ndarray, items: np.ndarray) -> np.ndarray:
        low, high = Z.min(axis=0), Z.max(axis=0)
        for wall, limit in zip(self.walls, np.append(high, -low), strict=True):
            items = items[wall.take(items) <= limit]
        if len(items) > GROUP_PAIRS // 2:
            return items
        # A long, thin simplex misses most of its own bounding box.
        corners, gradients = self.geometry(items)
        greatest = reference.coordinates((low + high)[None] / 2, corners, gradients)[:, :, 0]
        greatest += np.einsum("sij,j->is", np.abs(gradients), (high - low) / 2 + BLUR)
        return np.asarray(items[greatest.min(axis=0) >= -MARGIN])


def vertices_near(net: SimplicialNet, V: np.ndarray) -> Filter:
    """A vertex a band's width farther than p cannot fail the band, nor one beyond √τ·d₁ score."""
    step = net.space.widest
    # A softmin gives a class this much farther less than e⁻⁵⁰.
    faint = np.sqrt(50 / net.sharpness) if net.sharpness else 0.0
    # A product's error is absolute, so it can also bring in a vertex that is a little farther.
    blur = BLUR + net.by_product * 16 * np.sqrt(net.space.errors.product)

    def near(Z: np.ndarray, items: np.ndarray) -> np.ndarray:
        middle = Z.mean(axis=0)
        spread = norms.length(Z - middle, 2).max()
        away = np.sqrt(reference.squared_distances(middle[None], V.take(items, axis=0))[0])
        reach = (away.min() + spread) * np.sqrt(net.tau) + step + faint
        return np.asarray(items[away <= 1.001 * (reach + spread) + blur])

    return near
