"""The definition of a curved net."""

from dataclasses import dataclass

import numpy as np

from smnn_compile.geometry.curves import Curves
from smnn_compile.geometry.space import Space


@dataclass(frozen=True, eq=False)
class CurvedNet:
    """Vertex q scores planes[q]·f + biases[q], where f is the features through their curves.

    The true value is within `Moves.half_at` of a reading, so f is in a box. The net answers the
    class of a vertex that beats each of its rivals on that whole box. The scores are logits.
    """

    space: Space
    k: int
    curves: Curves
    planes: np.ndarray  # [n, d], exact in the file's type
    biases: np.ndarray  # [n], exact in the file's type
    labels: np.ndarray  # [n] ascending, with every class
    # With many vertices, each rival first gets a cheaper test, that the lead at the box's centre is
    # above ‖planes[p] − planes[q]‖₂·‖half-widths‖₂. Only this many may fail that and be retested.
    retested: int | None = None
    explains: bool = False  # the file gives `guess` and `margin`

    @property
    def vertices(self) -> int:
        return len(self.labels)
