"""The standard model of rounding (Higham, Accuracy and Stability of Numerical Algorithms)."""

import numpy as np

# References place points in float64, so they too see each a little off, in working units.
BLUR = 16 * float(np.finfo(np.float64).eps)
# Most languages read a decimal as a float64 first, and so round it twice.
BY_WAY_OF_FLOAT64 = 1 + 2.0**-28


def input_error(sizes: np.ndarray, dtype: str) -> np.ndarray:
    """How far a real number can be from the float of this size that it rounds to."""
    return np.asarray(sizes * float(np.finfo(dtype).eps) / 2 * BY_WAY_OF_FLOAT64 + underflow(dtype))


def half_step(sizes: np.ndarray, dtype: str) -> np.ndarray:
    """The same for every float up to this size, which gains from the steps being powers of two."""
    return input_error(np.ldexp(0.5, np.frexp(sizes)[1]), dtype)


def underflow(dtype: str) -> float:
    """The most that one operation can lose near zero, even where subnormals are flushed."""
    return float(np.finfo(dtype).smallest_normal)


def tiny(dtype: str) -> float:
    """A positive number that vanishes in a sum, yet can safely be scaled and divided by."""
    return underflow(dtype) * 2.0**26


def to_grid(values: np.ndarray, dtype: str) -> np.ndarray:
    """The nearest numbers of the given type, as float64. Beyond its range, infinity."""
    with np.errstate(over="ignore"):
        # Adding 0 turns -0 into 0, so that equal points have equal bytes.
        return np.asarray(values).astype(dtype).astype(np.float64) + 0.0
