"""Many small nets of one shape."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Stack:
    """Net b maps x to outer[b]·σ(inner[b]·x + bias[b]).

    σ takes the absolute value of the first half of the units and passes the rest. It keeps the
    length of every gradient, which is what lets a Lipschitz bound be close.
    """

    inner: np.ndarray  # [blocks, hidden, inputs]
    bias: np.ndarray  # [blocks, hidden, 1]
    outer: np.ndarray  # [blocks, outputs, hidden]

    @property
    def folded(self) -> int:
        """How many units take the absolute value."""
        return self.inner.shape[1] // 2

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.inner, self.bias, self.outer

    def part(self, blocks: slice) -> "Stack":
        return Stack(*(array[blocks] for array in self.arrays))

    def tiles(self, values: int) -> list[slice]:
        """Runs of nets with about this many values a row in their widest layer."""
        blocks, hidden, inputs = self.inner.shape
        step = max(1, values // max(hidden, inputs))
        return [slice(start, min(start + step, blocks)) for start in range(0, blocks, step)]

    def scaled(self, factor: float) -> "Stack":
        return Stack(self.inner, self.bias, self.outer * factor)

    def astype(self, dtype: str) -> "Stack":
        return Stack(*(array.astype(dtype) for array in self.arrays))
