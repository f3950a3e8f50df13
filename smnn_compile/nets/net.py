"""What every kind of net has."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from smnn_compile.geometry.meshes.mesh import Mesh
from smnn_compile.geometry.space import NumberFormat, Space


class Net(Protocol):
    @property
    def space(self) -> Space: ...

    @property
    def k(self) -> int:
        """The number of classes. It is also the label that means unknown."""

    @property
    def explains(self) -> bool:
        """Whether its file gives `guess` and `margin`."""


class Rivalry(NamedTuple):
    rival: np.ndarray  # [N] the class that is nearest to being the guess instead; k for none
    slopes: np.ndarray  # [N, d] the direction in which it gains, in working coordinates


# It takes rows in working coordinates, and their guesses.
RivalFinder = Callable[[np.ndarray, np.ndarray], Rivalry]


class Skeleton(NamedTuple):
    """What a plot shows of a net, beside its answers."""

    vertices: np.ndarray
    labels: np.ndarray
    mesh: Mesh | None


def on_exact_inputs(net: Net, radius: float) -> Net:
    """The same net at this radius, with a band that leaves the inputs' rounding out."""
    moves, exact = replace(net.space.moves, radius=radius), NumberFormat(net.space.dtype)
    return in_space(net, replace(net.space, moves=moves, number_format=exact))


def in_space(net: Net, space: Space) -> Net:
    return replace(net, space=space)  # type: ignore[type-var]
