"""What every kind of net has."""

from typing import NamedTuple, Protocol

import numpy as np

from smnn_compile.geometry.meshes.mesh import Mesh
from smnn_compile.geometry.space import Space


class Net(Protocol):
    @property
    def space(self) -> Space: ...

    @property
    def k(self) -> int:
        """The number of classes. It is also the label that means unknown."""


class Skeleton(NamedTuple):
    """What a plot shows of a net, beside its answers."""

    vertices: np.ndarray
    labels: np.ndarray
    mesh: Mesh | None
