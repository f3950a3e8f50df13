"""The space in which the promise is made: its metric, its enclosure and its precision."""

import math
from dataclasses import dataclass

import numpy as np

from smnn_compile.errors import InputError
from smnn_compile.robust import rounding
from smnn_compile.robust.neighbours import row_blocks


@dataclass(frozen=True, eq=False)
class Space:
    """The distance between x and x′ is ‖(x − x′)·scale‖.

    Nets compute in *working coordinates*, (x − centre)·scale·unit. The unit is a power of two
    that gives the enclosure a radius in [1, 2), so that squares neither overflow nor vanish.
    The centre and the scale are exact in `dtype`.
    """

    centre: np.ndarray  # [d]
    scale: np.ndarray  # [d]
    enclosure: float  # its Euclidean radius, after scaling
    radius: float
    norm: float
    dtype: str

    @classmethod
    def around(cls, X: np.ndarray, scaling: str, radius: float, norm: float, dtype: str) -> "Space":
        _require_range(np.array([X.min(), X.max()]), dtype, least=0.0)
        centre = rounding.to_grid(np.clip(X.mean(axis=0), X.min(axis=0), X.max(axis=0)), dtype)
        spread = column_spread(X, scaling)
        # Rounded down, so that no distance is longer than under the exact scale.
        error = rounding.gamma(4, dtype) + rounding.gamma(len(X) + 8, "float64")
        shrink = 1.0 if scaling == "none" else 1 - error
        scale = rounding.to_grid(shrink / _require_range(spread, dtype), dtype)
        widest = (np.ptp(X, axis=0) * scale).max()
        enclosure = 1.0
        if widest > 0:
            _require_range(widest / scale, dtype)
            offsets = (rounding.to_grid(X[rows], dtype) - centre for rows in row_blocks(*X.shape))
            farthest = max(np.linalg.norm(offset * scale, axis=1).max() for offset in offsets)
            enclosure = 2 * float(farthest or widest)
        return cls(centre, scale, enclosure, radius, norm, dtype)

    @property
    def d(self) -> int:
        return len(self.centre)

    @property
    def unit(self) -> float:
        return math.ldexp(1.0, 1 - math.frexp(self.enclosure)[1])

    @property
    def weights(self) -> np.ndarray:
        return self.scale * self.unit

    @property
    def reach(self) -> float:
        """The enclosure's radius in working coordinates."""
        return self.enclosure * self.unit

    @property
    def r(self) -> float:
        """The promise's radius in working coordinates."""
        return self.radius * self.unit

    def place(self, X: np.ndarray) -> np.ndarray:
        """Raw rows → working coordinates, in float64."""
        Z = np.subtract(X, self.centre, dtype=np.float64)
        Z *= self.weights
        return Z

    def unplace(self, Z: np.ndarray) -> np.ndarray:
        """Working coordinates → the nearest raw rows that the file can take."""
        return rounding.to_grid(Z / self.weights + self.centre, self.dtype)

    def gamma(self, operations: int) -> float:
        return rounding.gamma(operations, self.dtype)

    @property
    def underflow(self) -> float:
        """The most that underflow can take from a sum of d squares of working coordinates."""
        return 64 * self.d * rounding.underflow(self.dtype) * max(1.0, float(self.weights.max()))


def column_spread(X: np.ndarray, scaling: str) -> np.ndarray:
    """What `--scale` divides each column by. A constant column is left alone."""
    span = np.ptp(X, axis=0)
    if scaling == "none":
        return np.ones_like(span)
    if scaling == "minmax":
        return np.where(span > 0, span, 1.0)
    return np.where(span > 0, X.std(axis=0), 1.0)


def _require_range(values: np.ndarray, dtype: str, least: float | None = None) -> np.ndarray:
    """Refuse sizes that would leave no room for the enclosing simplex and for products."""
    most = 1e30 if dtype == "float32" else 1e120
    sizes = np.abs(values)
    outside = sizes[(sizes > most) | (sizes < (1 / most if least is None else least))]
    if outside.size:
        way_out = "Use --dtype float64." if dtype == "float32" else "Change the data's units."
        raise InputError(f"The data has sizes near {outside[0]:.0e}, beyond {dtype}. {way_out}")
    return values
