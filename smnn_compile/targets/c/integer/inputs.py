"""The codes that integer C takes for the user's readings, and a kernel that reads them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from smnn_compile.geometry.space import Space
from smnn_compile.targets.c.readings import INVALID, zeros_for
from smnn_compile.targets.c.steps import Steps

# A code may be this far from (value − offset)/step. docs/integers.md shares out the sixteenth.
ROUNDING = 0.5 + 1 / 16
# A margin counts this many steps to each of the ruler's half bands.
MARGIN_STEPS = 256
MOST_MARGIN = 2**30


class Kernel(NamedTuple):
    """A net's C, and what the header must say of it."""

    space: Space
    k: int
    body: str
    array_bytes: int  # on the stack
    steps: Steps
    margin_step: float
    cost: float  # the share of the file's answers that it withholds, roughly
    labels_of: Callable[[np.ndarray], np.ndarray]


def steps_of(space: Space, steps: np.ndarray, whole: np.ndarray, bits: int = 16) -> Steps:
    """From a step for each feature, and whether each numeric column holds whole numbers."""
    sizes = space.columns.sizes * space.used if space.columns else np.zeros(space.d, int)
    whole = (whole & space.used) | (sizes > 0)
    low, high = space.column_ends
    offsets = space.centre
    if bits == 32:
        # Such an x is the reading itself. Half of its room is left for a round offset.
        units = 10.0 ** np.ceil(np.log10(2 * steps))
        offsets, steps = zeros_for(offsets, steps * INVALID, units), units
    return Steps(
        np.where(whole, 0.0, space.by_column(offsets, 0)),
        np.where(whole, 1.0, space.by_column(steps, 1)),
        whole,
        np.where(sizes > 0, 0, low),
        np.where(sizes > 0, sizes - 1, high),
        space.used,
        bits,
    )


def in_steps(margin: float, step: float) -> int:
    """As the code gives a margin: rounded down."""
    return int(min(max(margin, 0) // step, MOST_MARGIN)) if step else 0
