"""What the compiler and the verifier need from any kind of net."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from smnn_compile.ir import Graph
from smnn_compile.robust.space import Space

# A protocol buffer, and so an ONNX file, ends at 2 GiB.
MAX_FILE_BYTES = 1_800_000_000


class Expectation(NamedTuple):
    """The reference's outputs for some rows, and how far rounding may take a file from them."""

    probabilities: np.ndarray  # [N, k+1]
    low: np.ndarray  # [N, k+1] bounds on the probabilities, if the row is answered
    high: np.ndarray
    must_answer: np.ndarray  # [N]
    may_answer: np.ndarray  # [N]
    evidence: np.ndarray | None = None  # [N, k], for the line net
    evidence_error: np.ndarray | None = None


class Net(Protocol):
    @property
    def space(self) -> Space: ...

    @property
    def k(self) -> int:
        """The number of classes. It is also the label that means unknown."""

    def lower(self) -> Graph: ...

    def expect(self, Z: np.ndarray) -> Expectation:
        """The reference, on finite rows in working coordinates, ignoring the enclosure."""

    def landmarks(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """About `count` points, in working coordinates, where a mistake would show."""

    def crossings(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of points on either side of a band, where it is likely to be narrowest."""


class Construction(NamedTuple):
    net: Net
    facts: dict[str, Any]  # for the file's metadata
    reasons: list[str]  # what was chosen and why, for the report
    keeps_labels: bool = False  # every row must come out right, unless the type is too coarse
