"""What the checks need to know of a net, whatever its kind."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from smnn_compile.geometry.space import Space
from smnn_compile.verify.exact.rational import Tested


class Expectation(NamedTuple):
    """The reference's outputs for some rows, and how far rounding may take a file from them."""

    probabilities: np.ndarray  # [N, k+1]
    low: np.ndarray  # [N, k+1] bounds on the probabilities, if the row is answered
    high: np.ndarray
    must_answer: np.ndarray  # [N]
    may_answer: np.ndarray  # [N]
    evidence: np.ndarray | None = None  # [N, k], for the line net
    evidence_error: np.ndarray | None = None
    may_be_inside: np.ndarray | bool = True  # [N] the domain, where that is taken into account
    may_be_outside: np.ndarray | bool = False


class Oracle(NamedTuple):
    space: Space
    k: int
    # The reference, on finite rows in working coordinates, ignoring the domain.
    expect: Callable[[np.ndarray], Expectation]
    # Tests in exact arithmetic that features keep their classes through moves of these lengths.
    prove: Callable[[np.ndarray, np.ndarray, np.ndarray], Tested]
    # About this many points, in working coordinates, where a mistake would show.
    landmarks: Callable[[np.random.Generator, int], np.ndarray]
    # Pairs of points on either side of a band, where it is likely to be narrowest.
    crossings: Callable[[np.random.Generator, int], tuple[np.ndarray, np.ndarray]]
    # Whether the band is wide enough to give every answered row a margin of half the radius.
    explains: bool
