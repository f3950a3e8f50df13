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
        self.arrays, self.rate, self.steps, self.by_row = arrays, rate, steps, by_row
        self.taken = 0
        self.means = [np.zeros_like(array) for array in arrays]
        self.squares = [np.zeros_like(array[..., :1] if by_row else array) for array in arrays]

    def step(self, gradients: Sequence[np.ndarray]) -> None:
        """The gradients are overwritten."""
        self.taken += 1
        warming = min(1, self.taken / min(WARM_UP, self.steps / 4))
        remaining = 1 - (self.taken - 1) / self.steps
        rate = self.rate * warming * remaining
        # The moments are kept as decayed sums. This turns them into means.
        rate *= (1 - MOMENTUM) * ((1 - MEMORY**self.taken) / (1 - MEMORY)) ** 0.5
        for array, mean, square, g in zip(
            self.arrays, self.means, self.squares, gradients, strict=True
        ):
            mean *= MOMENTUM
            mean += g
            square *= MEMORY
            if self.by_row:
                square += np.einsum("...i,...i", g, g)[..., None]
            else:
                square += np.square(g, out=g)
            if self.taken % 100 == 0:
                # What is left to decay would turn subnormal, and arithmetic on it would crawl.
                mean[np.abs(mean) < 1e-20] = 0
                square[square < 1e-30] = 0
            array -= np.multiply(mean, rate / (np.sqrt(square) + 1e-10), out=g)
