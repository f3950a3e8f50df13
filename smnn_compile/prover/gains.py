"""Bound the gradients of a linear map plus absolute values, v ↦ L·v + O·|W·v + c|.

A mixture m of its outputs has the gradient g = Lᵀm + Wᵀ(s ⊙ Oᵀm), with every |s| ≤ 1. Take any λ
with G = λI − WᵀW ⪰ 0, and any Y, and let R = L − Y·G. As [Wᵀ, √G] has the norm √λ,

    ‖g‖ ≤ √(mᵀQm) + ‖Rᵀm‖,    Q = λ·(O·Oᵀ + Y·G·Yᵀ).

Eigenvectors and the search for λ are only hints. What they miss is measured and added.
"""

from collections.abc import Callable

import numpy as np

from smnn_compile.prover.known import own_error

_UNDERFLOW = 2.0**-990  # more than any of these sums of products can lose near 0


def lengths(vectors: np.ndarray, axes: int | tuple[int, ...] | None = -1) -> np.ndarray:
    """At least the Euclidean lengths."""
    squares = np.square(vectors).sum(axis=axes) + _UNDERFLOW
    return np.asarray(np.sqrt(squares) * own_error(vectors.size // squares.size))


def spectral_norms(matrices: np.ndarray) -> np.ndarray:
    """At least the norm of each of [blocks, m, n]."""
    wide = matrices if matrices.shape[1] <= matrices.shape[2] else _turned(matrices)
    top = _spectrum(wide @ _turned(wide))[2] + _slip(wide.shape[2]) * lengths(wide, (1, 2)) ** 2
    return np.asarray(np.sqrt(top) * own_error(0))


def bounding_form(
    squares: np.ndarray,
    L: np.ndarray,
    outer: np.ndarray,
    terms: int,
    cost: Callable[[np.ndarray], np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """Q and the lengths of R's rows, for each block, at the λ that makes `cost(Q)` least.

    `squares` is WᵀW, from sums of up to this many terms. A single cost gives all blocks one λ.
    """
    values, vectors, top = _spectrum(squares)
    slip = _slip(terms + squares.shape[1] + outer.shape[2])
    trace = np.trace(squares, axis1=1, axis2=2)
    top = (top + slip * trace)[:, None, None]
    along, folded = L @ vectors, outer @ _turned(outer)

    def weights(exponent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lam = (top if exponent.ndim else top.max()) * (1 + np.exp(exponent).reshape(-1, 1, 1))
        return lam, along / (lam - values[:, None])

    def estimate(exponent: np.ndarray) -> np.ndarray:
        lam, solved = weights(exponent)
        return cost(lam * (folded + solved @ _turned(along)))

    lam, solved = weights(_least(estimate, cost(folded).shape))
    Y = solved @ _turned(vectors)
    YG = lam * Y - Y @ squares
    doubt = slip * (lam[:, 0] + trace[:, None]) * lengths(Y)
    # A matrix with entries up to aᵢaⱼ is below the diagonal of n·aᵢ².
    n = L.shape[1]
    diagonal = 2 * n * (doubt * lengths(Y) + slip * lengths(outer) ** 2) + _UNDERFLOW
    Q = lam * (folded + YG @ _turned(Y) + diagonal[:, :, None] * np.eye(n))
    return (Q + _turned(Q)) / 2 + _UNDERFLOW * np.eye(n), lengths(L - YG) + doubt


def _spectrum(symmetric: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rough eigenvalues and vectors, and a sure bound on each matrix's norm."""
    values, V = np.linalg.eigh(symmetric)
    n = symmetric.shape[1]
    slip = _slip(n) * lengths(V, (1, 2)) ** 2
    stretch = 1 + lengths(_turned(V) @ V - np.eye(n), (1, 2)) + 2 * slip
    missed = lengths(symmetric - (V * values[:, None]) @ _turned(V), (1, 2))
    return values, V, (np.abs(values).max(axis=1) * stretch + missed) * own_error(0)


def _least(cost: Callable[[np.ndarray], np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """Where each cost is least, if it first falls and then rises."""
    low, high = np.full(shape, -20.0), np.full(shape, 20.0)
    for _ in range(26):
        left, right = 0.55 * low + 0.45 * high, 0.45 * low + 0.55 * high
        rises = cost(left) < cost(right)
        low, high = np.where(rises, low, left), np.where(rises, right, high)
    return high


def _slip(terms: int) -> float:
    """Twice the prover's own error in a sum of this many terms, as a share of their sizes."""
    return 2 * (own_error(terms) - 1)


def _turned(matrices: np.ndarray) -> np.ndarray:
    return matrices.swapaxes(1, 2)
