"""The affine plane of prime order P.

Point (x, y) has the number xP + y. The line y = mx + c has the number mP + c, and the upright
line x = c the number P² + c. So lines come in P + 1 families of P parallels.
"""

import itertools
import math
from collections.abc import Iterable

import numpy as np

MISSING = -1
# The heads: a net has an output net for each point, for each family, or for each of both.
POINTS, FAMILIES = "points", "families"


def order_for(d: int) -> int:
    """The least prime P with P² > d."""
    candidates = itertools.count(max(2, math.isqrt(d) + 1))
    return next(P for P in candidates if all(P % f for f in range(2, math.isqrt(P) + 1)))


def place_features(d: int, rng: np.random.Generator) -> np.ndarray:
    """[P²]: the feature at each point, or `MISSING`."""
    shuffled = rng.permutation(order_for(d) ** 2)
    return np.where(shuffled < d, shuffled, MISSING)


def points_on_lines(P: int) -> np.ndarray:
    """[P² + P, P]"""
    m, c, x = np.indices((P, P, P))
    sloping = (x * P + (m * x + c) % P).reshape(P * P, P)
    return np.vstack([sloping, np.arange(P * P).reshape(P, P)])


def lines_through_points(P: int) -> np.ndarray:
    """[P², P + 1], in order of slope."""
    return (np.argsort(points_on_lines(P), axis=None, kind="stable") // P).reshape(P * P, P + 1)


def lines_of_families(P: int) -> np.ndarray:
    """[P + 1, P]"""
    return np.arange(P * P + P).reshape(P + 1, P)


def features_on_lines(placement: np.ndarray) -> np.ndarray:
    """[P² + P, P]: the features that each line reads."""
    return np.asarray(placement[points_on_lines(math.isqrt(len(placement)))])


def lines_read_by(head: str, P: int) -> np.ndarray:
    """The lines that each of a head's nets reads."""
    return {POINTS: lines_through_points, FAMILIES: lines_of_families}[head](P)


def readers(heads: Iterable[str], P: int) -> int:
    """How many output nets read each line: it has P points, and is in one family."""
    return sum({POINTS: P, FAMILIES: 1}[head] for head in heads)
