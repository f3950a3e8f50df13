"""Floats as exact numbers. Each is a whole number times a power of two."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np


class Tested(NamedTuple):
    rows: int  # how many were tested in rational arithmetic
    failed: int | None  # one that failed


def exact(values: np.ndarray) -> np.ndarray:
    """An array of Fractions."""
    return np.asarray(np.frompyfunc(Fraction, 1, 1)(np.asarray(values, float)))


def scaled(values: np.ndarray) -> tuple[np.ndarray, Fraction]:
    """Python integers and their common unit. They multiply much faster than Fractions."""
    mantissas, exponents = np.frexp(np.asarray(values, float))
    least = int(exponents.min())
    whole = np.ldexp(mantissas, 53).astype(np.int64).astype(object)
    return whole << (exponents - least).astype(object), Fraction(2) ** (least - 53)


def exceeds_root(value: Fraction, square: Fraction) -> bool:
    """value > √square"""
    return value > 0 and value * value > square


def rounding_cell(x: np.ndarray, dtype: str) -> np.ndarray:
    """How far the real numbers that round to each cell of x reach from it."""
    return np.asarray(np.spacing(np.abs(x).astype(dtype)), float) / 2
