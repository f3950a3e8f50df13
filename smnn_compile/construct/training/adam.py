"""The optimizer that both nets train with (Kingma and Ba, 2015)."""

from collections.abc import Sequence

import numpy as np

MOMENTUM, MEMORY, WARM_UP = 0.9, 0.99, 50


class Adam:
    """Moves arrays in place, at a rate that warms up and then falls linearly to 0.

    With `by_row`, each row has one step size, so that the axes of its space are all alike.
    """

    def __init__(
        self, arrays: Sequence[np.ndarray], rate: float, steps: int, by_row: bool = False
    ) -> None:
        self.arrays, self.rate, self.steps, self.by_row, self.taken = arrays, rate, steps, by_row, 0
        self.means = [np.zeros_like(array) for array in arrays]
        self.squares = [np.zeros_like(array[..., :1] if by_row else array) for array in arrays]

    def step(self, gradients: Sequence[np.ndarray]) -> None:
        """It uses the gradients up as scratch space."""
        self.taken += 1
        rate = (
            self.rate
            * min(1, self.taken / min(WARM_UP, self.steps / 4))
            * (1 - (self.taken - 1) / self.steps)
        )
        rate *= (1 - MOMENTUM) * ((1 - MEMORY**self.taken) / (1 - MEMORY)) ** 0.5
        for array, mean, square, g in zip(
            self.arrays, self.means, self.squares, gradients, strict=True
        ):
            mean *= MOMENTUM
            mean += g
            square *= MEMORY
            square += (
                np.einsum("...i,...i", g, g)[..., None] if self.by_row else np.square(g, out=g)
            )
            if self.taken % 100 == 0:
                # What is left to decay would turn subnormal, and arithmetic on it would crawl.
                mean[np.abs(mean) < 1e-20], square[square < 1e-30] = 0, 0
            array -= np.multiply(mean, rate / (np.sqrt(square) + 1e-10), out=g)
