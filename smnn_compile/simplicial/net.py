"""The definition of a simplicial-map net."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smnn_compile.ir import Graph
from smnn_compile.robust import norms
from smnn_compile.robust.neighbours import nearest_rivals
from smnn_compile.robust.net import Expectation
from smnn_compile.robust.space import Space
from smnn_compile.simplicial import distances, expectation, lowering, vertex_lists
from smnn_compile.simplicial.mesh import Mesh

# Up to this many vertices, testing them all beats a descent.
FEW_VERTICES = 256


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
    by_product: bool = False  # distances to all vertices come from one product

    @cached_property
    def has_band(self) -> bool:
        return self.space.radius > 0 and not self.subdivided and len(np.unique(self.labels)) > 1

    @property
    def may_list_vertices(self) -> bool:
        listable = self.space.d in vertex_lists.WIDTHS and len(self.vertices) > FEW_VERTICES
        return listable and self.mesh is not None

    def needs_product(self) -> bool:
        """The right value of `by_product`, which is stored because the slack depends on it."""
        compares_all = self.mesh is None or (self.has_band and not self.may_list_vertices)
        return compares_all and distances.product_suffices(self.space, self.vertices, self.labels)

    def lower(self) -> Graph:
        return lowering.lower(self)

    def expect(self, Z: np.ndarray) -> Expectation:
        return expectation.expect(self, Z)

    def landmarks(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Vertices, points on faces of every dimension, and both sides of the band's edges."""
        share = count // 4
        points = [self.space.place(self.vertices[rng.permutation(len(self.vertices))[:share]])]
        if self.mesh is not None:
            simplices = self.mesh.simplices[rng.integers(len(self.mesh.simplices), size=share)]
            corners = self.mesh.points[simplices]
            weights = rng.random(simplices.shape) * (rng.random(simplices.shape) < 0.7)
            # The enclosing corners are far away, so only a little of them keeps a point in range.
            weights *= np.where(
                norms.length(self.space.place(corners), 2) > self.space.reach, 0.1, 1
            )
            weights[:, 0] += weights.sum(axis=1) == 0
            weights /= weights.sum(axis=1, keepdims=True)
            points.append(np.einsum("si,sij->sj", weights, self.space.place(corners)))
        middle, step = self._bisectors(rng, 2 * share)
        factors = rng.choice([0, 0.5, 0.99, 0.9999, 1, 1.0001, 1.01, 1.5], (len(step), 1))
        return np.vstack([*points, middle + step * factors * rng.choice([-1, 1], factors.shape)])

    def crossings(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        middle, step = self._bisectors(rng, count)
        step *= rng.choice([1.001, 1.05, 1.5, 3], (len(step), 1))
        return middle + step, middle - step

    def _bisectors(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Points midway between rival vertices, and the shortest steps to the band's edge."""
        V = self.space.place(self.vertices)
        p = rng.integers(len(V), size=count)
        # Climbing to a rival's rival finds pairs that face each other with nothing between.
        distinct, which = np.unique(p, return_inverse=True)
        p = nearest_rivals(V, self.labels, rows=distinct).which
        q = nearest_rivals(V, self.labels, rows=p).which
        a, b = V[p[which]], V[q[which]]
        space = self.space
        widths = space.widths if space.radius else norms.length(a - b, space.norm)[:, None] / 2
        return (a + b) / 2, norms.steepest((a - b) * widths, space.norm) * widths / 2
