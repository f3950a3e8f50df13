"""Measure margins in the promise's own units, whatever its radius."""

from dataclasses import replace

import numpy as np

from smnn_compile.geometry import norms
from smnn_compile.geometry.space import NumberFormat, Space

# No margin is more than this many of the ruler's bands, so that none overflows.
MOST_BANDS = 2.0**50


def ruler(space: Space) -> Space:
    """The same moves, scaled to a greatest width of 1, with nothing for the inputs' rounding.

    A row that clears ρ of its bands has a margin of ρ·radius/2. Some column must be able to move.
    """
    moves = replace(space.moves, radius=1 / float(space.unit_moves.max()))
    return replace(space, moves=moves, number_format=NumberFormat(space.dtype))


def can_move(space: Space) -> bool:
    return bool(space.moves.units.any())


def most_margin(space: Space) -> float:
    """The cap on margins: about the promise's distance across the enclosure."""
    if not can_move(space):
        return 0.0
    across = space.moves.distance(2 * space.reach / space.weights * (space.moves.units > 0))
    most = min(MOST_BANDS * ruler(space).radius / 2, float(np.finfo(space.dtype).max) / 4)
    return min(float(across), most)


def rounding_distance(space: Space) -> float:
    """How far, in the promise's units, rounding can move an input that is in the enclosure."""
    moving = space.moves.units > 0
    return float(norms.length(space.half_steps[moving] / space.moves.units[moving], space.norm))


def covering_margins(space: Space) -> Space:
    """The same, with a band whose half proves a margin of half the radius, rounded up.

    That half must cover the rounding of two inputs, where the promise needs it to cover one.
    """
    if space.number_format.input_error is None:
        space = space.covering_inputs(np.full(space.d, np.inf))
    error = 2 * np.asarray(space.number_format.input_error)
    error += space.errors.placed_input * space.radius * space.moves.units
    return replace(space, number_format=NumberFormat(space.dtype, error))
