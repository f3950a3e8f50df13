"""The definition of a line net."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smnn_compile.ir import Graph
from smnn_compile.lines import bound, lowering, plane, reference
from smnn_compile.lines.stack import Stack
from smnn_compile.robust import norms
from smnn_compile.robust.net import Expectation
from smnn_compile.robust.space import Space


@dataclass(frozen=True, eq=False)
class LineNet:
    """All weights act on working coordinates, and are exact in the file's type."""

    space: Space
    placement: np.ndarray  # [P²] the feature at each point
    lines: Stack  # P inputs → width values
    points: Stack  # (P+1)·width values → k outputs
    families: Stack | None  # P·width values → k outputs
    offset: np.ndarray  # [k] the sum of the outputs' biases

    @property
    def k(self) -> int:
        return len(self.offset)

    @property
    def order(self) -> int:
        return math.isqrt(len(self.placement))

    @property
    def width(self) -> int:
        return int(self.lines.outer.shape[1])

    @property
    def has_band(self) -> bool:
        return self.space.radius > 0 and self.k > 1

    @cached_property
    def features_on_lines(self) -> np.ndarray:
        return plane.features_on_lines(self.placement)

    @cached_property
    def heads(self) -> list[tuple[Stack, np.ndarray]]:
        """The stacks that give outputs, each with the lines that its nets read."""
        pairs = zip(
            (self.points, self.families), plane.lines_read_by_outputs(self.order), strict=True
        )
        return [(stack, reads) for stack, reads in pairs if stack is not None]

    @cached_property
    def lipschitz(self) -> np.ndarray:
        """[k, k]: K(i, j), for the Euclidean norm."""
        return bound.lipschitz(self)

    @property
    def band_width(self) -> float:
        """The Euclidean length of the longest move, with the rounding of both its ends."""
        space = self.space
        return norms.longest(space.allowed, space.norm) + 2 * float(
            np.linalg.norm(space.input_error)
        )

    @cached_property
    def error(self) -> np.ndarray:
        """[2, k]: the file's evidence is within error[0] + error[1]·‖z‖ of exact."""
        return bound.evidence_error(self)

    def lower(self) -> Graph:
        return lowering.lower(self)

    def expect(self, Z: np.ndarray) -> Expectation:
        k = self.k
        evidence = reference.evidence(self, Z)
        shares = reference.softmax(evidence)
        # The reference rounds too, by no more than a float64 file would.
        own_share = float(np.finfo(np.float64).eps / np.finfo(self.space.dtype).eps)
        error = (self.error[0] + self.error[1].max() * norms.length(Z, 2)[:, None]) * (
            1 + own_share
        )
        worst = error.max(axis=1, keepdims=True)
        # The standard fixes no accuracy for exp. Runtimes keep within a few last places.
        noise = self.space.gamma(k + 32)
        factor = np.exp(np.minimum(2 * worst, 700))
        low, high = (
            np.pad(p, [(0, 0), (0, 1)]) for p in (shares / factor - noise, shares * factor + noise)
        )
        probabilities = np.pad(shares, [(0, 0), (0, 1)])
        must, may = np.ones((2, len(Z)), bool)
        if self.has_band:
            margin = reference.band_margin(evidence, self.lipschitz, self.band_width)
            probabilities[margin <= 0] = np.eye(1, k + 1, k)
            widest = self.lipschitz[evidence.argmax(axis=1)].max(axis=1) * self.band_width
            must = margin > 5 * worst[:, 0] + self.space.gamma(16) * widest + 4 * noise
            may = margin > -2 * own_share * worst[:, 0]
        return Expectation(probabilities, low, high, must, may, evidence, error)

    def landmarks(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Points throughout the data's ball, and on the way from one class to another."""
        a, b = self.crossings(rng, count // 8)
        shares = rng.random((8, len(a), 1))
        return np.asarray((a * shares + b * (1 - shares)).reshape(-1, self.space.d))

    def crossings(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        directions = norms.steepest(rng.standard_normal((2 * count, self.space.d)), 2)
        points = directions * rng.random((2 * count, 1)) * self.space.reach * 0.7
        return points[:count], points[count:]
