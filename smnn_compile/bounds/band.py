"""The band's slack: by differences, by one product, and once narrowed."""

import numpy as np

from smnn_compile.geometry.neighbours import RivalSearch, most_points
from smnn_compile.geometry.space import Space
from smnn_compile.nets.simplicial.net import KEPT_SHARE
from smnn_compile.rounding.floats import underflow

# Of the share of a gap that rounding may take, the product may have this much.
PRODUCT_SHARE = 5 / 6 * (1 - KEPT_SHARE)


def greatest_width(space: Space) -> float:
    """At least the band's, and above 0 even if only exact columns are used."""
    return max(float(space.widths.max()), underflow(space.dtype))


def span_weights(space: Space) -> tuple[np.ndarray, float]:
    """span(p − q) is at most ‖weights ⊙ (p − q)‖∗·width as it rounds, for raw p and q.

    The greatest width is multiplied in last, or a small one would underflow when squared.
    """
    width = greatest_width(space)
    weights = np.maximum(space.weights * (space.widths / width), underflow(space.dtype))
    return weights, width * (1 + space.errors.differences)


def square_loss(space: Space) -> float:
    """What underflow can take from two squares, or a narrowed span, and a span before its root."""
    return 2 * float(space.underflow + space.widths.max() * np.sqrt(space.underflow))


def span_blur(space: Space, V: np.ndarray) -> np.ndarray:
    """Each vertex's share of the error in a span that is found from stored working coordinates."""
    stored = space.errors.stored_vertex * space.spans(V)
    flushed = space.spans(np.full(space.d, underflow(space.dtype)))
    return np.asarray(2 * (stored + flushed))


def product_suffices(space: Space, vertices: np.ndarray, labels: np.ndarray, gap: float) -> bool:
    """Whether its slack lets each vertex keep its label. No two classes are nearer than `gap`."""
    V = space.place(vertices)
    squares = np.einsum("ij,ij->i", V, V)

    def affordable(sizes: np.ndarray, gaps: np.ndarray | float) -> bool:
        allowed = PRODUCT_SHARE * gaps * np.maximum(gaps, space.widths.min())
        return bool((16 * space.errors.product * sizes <= allowed).all())

    if affordable(squares, gap):
        return True
    sample = np.arange(0, len(V), -(-(len(V) ** 2) // most_points(space.d, 2) ** 2))
    rivals = RivalSearch(V, labels).of(sample)
    return affordable(np.maximum(squares[sample], squares[rivals.which]), rivals.distance)
