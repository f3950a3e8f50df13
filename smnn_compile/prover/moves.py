"""One ball that holds every allowed move, and the rounding of the rows at both its ends."""

import math

import numpy as np

from smnn_compile.prover.known import Arithmetic, own_error
from smnn_compile.prover.rows import Row

DUAL = {1.0: math.inf, 2.0: 2.0, math.inf: 1.0}


class Moves:
    """The ball's semi-axes are `shape`, in the coordinates z, times a factor that `multiple` knows.

    A real input is within u·|x| of its float x. For any points p and q,
    |x| ≤ min(|p|, |q|) + max(|x − p|, |x − q|). The ball holds the first part, and each kind of
    score allows for the second.
    """

    def __init__(
        self, row: Row, norm: float, sizes: np.ndarray, varied: np.ndarray, arithmetic: Arithmetic
    ) -> None:
        """`sizes` bounds the first part. Only the `varied` features move any score."""
        matters = (row.allowed > 0) & varied
        self.norm = norm
        self.allowed = np.where(matters, row.allowed * row.weights + 5e-324, 0)
        self.box = np.where(matters, 2 * rounding_box(row, sizes, arithmetic) + 5e-324, 0)
        # Any shape is sound. This one is tight whichever of the two parts is the larger.
        spread = np.linalg.norm(self.box / self.box.max(), norm) if matters.any() else 1
        self.shape = self.allowed + self.box * spread

    def within(self, weights: np.ndarray, power: float) -> float:
        """The greatest f with f·‖shape ⊙ v‖∗ ≤ ‖weights ⊙ v‖, in the norm of this power."""
        moving = self.shape > 0
        exponent = 1 / DUAL[self.norm] - 1 / power
        ratios = self.shape[moving] / weights[moving]
        most = ratios.max(initial=0)
        if exponent > 0 and 0 < most < math.inf:
            most *= np.linalg.norm(ratios / most, 1 / exponent)  # Hölder's inequality
        return float(1 / most / own_error(len(ratios)))

    def multiple(self, factor: float) -> float:
        """The multiple of the allowed moves that fits, with the rounding, in factor·shape."""
        moving = self.shape > 0
        if not moving.any():
            return math.inf if factor >= 0 else 0.0
        allowed = self.allowed[moving] / self.shape[moving]
        box = self.box[moving] / self.shape[moving]
        factor /= own_error(len(box))
        if self.norm == math.inf:
            return max(0.0, float(((factor - box) / allowed).min()))
        return max(0.0, float((factor - np.linalg.norm(box, self.norm)) / allowed.max()))


def rounding_box(row: Row, sizes: np.ndarray, arithmetic: Arithmetic) -> np.ndarray:
    """[d], in z: u times these raw sizes, or half the type's step in the enclosure if less."""
    farthest = (np.abs(row.centre) + row.reach / row.weights) * own_error(0)
    binade = np.ldexp(0.5, np.frexp(farthest)[1])
    error = arithmetic.input_u * np.minimum(sizes, binade) + arithmetic.eta
    return np.asarray(error * row.weights)


def contested(points: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """[d]: the most that min(|p|, |q|) can be, for points of different classes."""
    _, numbers = np.unique(classes, return_inverse=True)
    largest = np.zeros((numbers.max() + 2, points.shape[1]))
    np.maximum.at(largest, numbers, np.abs(points))
    return np.asarray(np.sort(largest, axis=0)[-2])
