"""The definition of a simplicial-map net."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smnn_compile.geometry.meshes.mesh import Mesh
from smnn_compile.geometry.space import Space
from smnn_compile.nets.net import Skeleton

# With all rows as vertices, each keeps its label up to this share of the radius at which it would
# in exact arithmetic. The rest is what rounding may take.
KEPT_SHARE = 0.97


@dataclass(frozen=True, eq=False)
class SimplicialNet:
    space: Space
    k: int
    vertices: np.ndarray  # [n, d] raw, distinct, exact in the file's type
    labels: np.ndarray  # [n]; k marks a point whose labels tied
    mesh: Mesh | None = None  # None for the witness complex
    tau: float = 1.0  # the witness complex's reach
    subdivided: bool = False  # the mesh's vertex map keeps the promise, with no band
    form: str = "auto"
    # Distances may be expanded into one product. It is stored because the slack depends on it.
    by_product: bool = False
    # Up to this many rivals may fail the band, if each passes it once narrowed by the ranges.
    retested: int = 0
    explains: bool = False  # the file gives `guess` and `margin`
    # If above 0, the witness complex's shares are softmax(−sharpness·d(c)²), and τ plays no part.
    sharpness: float = 0.0

    @cached_property
    def has_band(self) -> bool:
        """A subdivided complex needs one only for the slack that proves its margins."""
        needed = self.explains or not self.subdivided
        return self.space.radius > 0 and needed and len(np.unique(self.labels)) > 1

    @property
    def candidates(self) -> tuple[np.ndarray, np.ndarray]:
        """The vertices that can give a guess, and their classes."""
        kept = self.labels < self.k
        if not kept.any():
            return self.vertices[:1], np.zeros(1, np.int64)
        return self.vertices[kept], self.labels[kept]

    @property
    def least_lead(self) -> float:
        """What the band asks beyond a span, so that a softmin as it rounds keeps p first."""
        if self.mesh is not None or not self.sharpness:
            return 0.0
        return 2 * self.space.errors.softmax(self.k) / self.sharpness

    @property
    def narrows(self) -> bool:
        """Whether the ranges narrow the band. Only the witness complex's can be."""
        boxed = self.space.domain.box is not None
        return self.retested > 0 and boxed and self.mesh is None and self.has_band


def skeleton(net: SimplicialNet) -> Skeleton:
    return Skeleton(net.vertices, net.labels, net.mesh)
