"""The kernels of one model, in the order in which the rules add them."""

from typing import NamedTuple

import numpy as np

from smnn_compile.targets.c.program import require
from smnn_compile.targets.c.source import Source

# For saved registers, return addresses and scalars, along the deepest chain of calls.
FRAME_BYTES = 320

# A search keeps a float on the stack for each vertex, if there are no more than this.
MOST_KEPT = 128


class Function(NamedTuple):
    """A C function of a row, and of what a search found for it. It gives a class or a margin.

    No shares are computed. Shares, squares and scores are lowered to the class that leads in them.
    """

    name: str
    search: str  # the call that fills `found`
    k: int


class Code(Source):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.kernels: dict[str, str] = {}
        self.stack_bytes = FRAME_BYTES
        self.stored = np.empty((0, 0))  # the one table of vertices, each followed by its label
        self.estimated = False  # whether their search starts from estimates

    def add(self, kernel: str, **constants: object) -> None:
        """An op's own kernel. Its symbols have fixed names, so there can be only one."""
        require(kernel not in self.kernels, f"a second {kernel}")
        self.kernels[kernel] = self.render(f"floating/kernels/{kernel}.c", **constants)

    def add_helper(self, kernel: str, **constants: object) -> None:
        """Functions that several kernels call. Their constants depend only on the space."""
        if kernel not in self.kernels:
            self.add(kernel, **constants)
