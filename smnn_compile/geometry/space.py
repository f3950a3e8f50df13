"""The space in which a net works and makes its promise."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from smnn_compile.errors import InputError
from smnn_compile.geometry import norms
from smnn_compile.geometry.columns import Columns, Limits
from smnn_compile.geometry.moves import Moves, enclosing_ball
from smnn_compile.geometry.neighbours import row_blocks
from smnn_compile.rounding import floats
from smnn_compile.rounding.counts import Errors, in_float64

MOST_DRAG = 100  # of the mean from the bulk of a column, in multiples of that bulk's width


@dataclass(frozen=True, eq=False)
class Metric:
    """The net's own distance, ‖(x − x′)·scale‖₂. Both arrays are exact in the file's type."""

    centre: np.ndarray  # [d]
    scale: np.ndarray  # [d]


@dataclass(frozen=True, eq=False)
class Box:
    """Each column's range, ends included. They are exact in the file's type, or infinite."""

    low: np.ndarray  # [d]
    high: np.ndarray  # [d]


@dataclass(frozen=True, eq=False)
class Domain:
    """The rows that may be answered."""

    enclosure: float  # the greatest distance from the centre
    box: Box | None = None


@dataclass(frozen=True, eq=False)
class NumberFormat:
    dtype: str
    # [d] The part of an input's rounding that widens the band. docs/rounding.md has the rest.
    input_error: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Space:
    """Nets compute in *working coordinates*, (x − centre)·scale·unit. The unit is a power of two
    that gives the enclosure a radius in [1, 2), so that squares neither overflow nor vanish.

    Here x is a row of features. Only `encode` and `decode` know the user's own columns.
    """

    metric: Metric
    moves: Moves
    domain: Domain
    number_format: NumberFormat
    columns: Columns | None = None  # None if every column is a plain number, and is used

    @classmethod
    def around(cls, X: np.ndarray, scaling: str, radius: float, norm: float, dtype: str) -> "Space":
        """For a radius, in the metric that `--scale` gives."""
        return cls.of(X, Moves(norm, radius, radius_units(X, scaling, dtype)), dtype)

    @classmethod
    def of(
        cls,
        X: np.ndarray,
        moves: Moves,
        dtype: str,
        box: Box | None = None,
        columns: Columns | None = None,
    ) -> "Space":
        """In the promise's own metric. An exact column weighs as much as a typical other one, and
        an indicator's change as much as one standard deviation of that.
        """
        _require_size(np.array([X.min(), X.max()]), dtype, least=0.0)
        spread = moves.units
        if not (moving := spread > 0).all():
            deviations = column_spread(X, "standard")
            ratio = np.median((spread / deviations)[moving]) if moving.any() else 1.0
            deviations = np.where(columns.indicators, 1, deviations) if columns else deviations
            spread = np.where(moving, spread, ratio * deviations)
        metric, enclosure = _metric(X, spread, dtype)
        return cls(metric, moves, Domain(enclosure, box), NumberFormat(dtype), columns)

    def measured_in(self, spread: np.ndarray, X: np.ndarray) -> "Space":
        """The same promise, for a net whose own metric divides each column by its spread."""
        metric, enclosure = _metric(X, spread, self.dtype)
        return replace(self, metric=metric, domain=replace(self.domain, enclosure=enclosure))

    def keeping(self, used: np.ndarray, X: np.ndarray) -> "Space":
        """The same promise and metric, with the features of these columns alone.

        `used` marks some of the columns that are used now, and X has this space's features.
        """
        kept = used[self.source]
        columns = self.columns or Columns.plain(self.d)
        limits = Limits.of(used, np.stack(self.column_ends), self.dtype)
        typical = self.by_column(self.confine(self.centre), 0) * (columns.sizes == 0)
        fill = np.where(self.used & ~used, typical, columns.fill)
        low, high = (end[kept] for end in self.ends)
        fewer = Space(
            self.metric,
            self.moves.take(np.flatnonzero(kept), kept[kept]),
            replace(self.domain, box=Box(low, high) if np.isfinite([low, high]).any() else None),
            NumberFormat(self.dtype),
            replace(columns, fill=fill, unused=~used, limits=limits),
        )
        return fewer.measured_in(1 / self.metric.scale[kept], X[:, kept])

    def covering_inputs(self, sizes: np.ndarray) -> "Space":
        """The same, with a band that also covers the rounding of inputs of these sizes."""
        error = np.minimum(floats.input_error(sizes, self.dtype), self.half_steps)
        error *= (self.moves.units > 0) & (sizes > 0) & (self.radius > 0)
        return replace(self, number_format=NumberFormat(self.dtype, error))

    @property
    def d(self) -> int:
        return len(self.centre)

    @property
    def indicators(self) -> np.ndarray:
        """[d]: whether each feature stands for a category or a gap."""
        return self.columns.indicators if self.columns else np.zeros(self.d, bool)

    @property
    def source(self) -> np.ndarray:
        """[d]: the user's column that each feature comes from."""
        return self.columns.source if self.columns else np.arange(self.d)

    @property
    def inputs(self) -> int:
        """The number of the user's columns."""
        return len(self.used)

    @property
    def used(self) -> np.ndarray:
        """[inputs]: whether each column has a feature."""
        return self.columns.used if self.columns else np.ones(self.d, bool)

    def by_column(self, values: np.ndarray, otherwise: float | np.ndarray) -> np.ndarray:
        """Of a value for each feature, that of each column's first, which is a number's own."""
        found = np.full(self.inputs, otherwise, float)
        found[self.used] = values[np.unique(self.source, return_index=True)[1]]
        return found

    @property
    def column_ends(self) -> tuple[np.ndarray, np.ndarray]:
        """[inputs] each: the stated ranges, those of unused columns too."""
        low, high = self.by_column(self.ends[0], -np.inf), self.by_column(self.ends[1], np.inf)
        if limits := self.columns and self.columns.limits:
            low[limits.columns], high[limits.columns] = limits.low, limits.high
        return low, high

    def encode(self, X: np.ndarray) -> np.ndarray:
        """Rows as the file takes them → features. Those of a bad cell are not finite."""
        return self.columns.encode(X) if self.columns else X

    def decode(self, X: np.ndarray) -> np.ndarray:
        """Features → the nearest rows as the file takes them."""
        return self.columns.decode(X) if self.columns else X

    def settle(self, X: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
        """The nearest features that some row has, with the categories and gaps of `like`."""
        return self.encode(self.decode(X if like is None else np.where(self.indicators, like, X)))

    def rows_at(self, Z: np.ndarray) -> np.ndarray:
        """Working coordinates → the nearest features that some row in the box has."""
        return self.settle(self.confine(self.unplace(Z)))

    @property
    def centre(self) -> np.ndarray:
        return self.metric.centre

    @property
    def dtype(self) -> str:
        return self.number_format.dtype

    @property
    def norm(self) -> float:
        return self.moves.norm

    @property
    def radius(self) -> float:
        return self.moves.radius

    @property
    def unit(self) -> float:
        return math.ldexp(1.0, 1 - math.frexp(self.domain.enclosure)[1])

    @cached_property
    def weights(self) -> np.ndarray:
        return self.metric.scale * self.unit

    @property
    def reach(self) -> float:
        """The enclosure's radius in working coordinates."""
        return self.domain.enclosure * self.unit

    @property
    def outer_reach(self) -> float:
        """A bound on the exact ‖z‖ of every row that a file finds inside the enclosure."""
        return self.reach * (1 + self.errors.enclosure)

    @property
    def half_steps(self) -> np.ndarray:
        """[d]: how far rounding can move a raw cell of a row in the enclosure."""
        largest = np.abs(self.centre) + 1.01 * self.reach / self.weights
        return floats.half_step(largest, self.dtype)

    @property
    def longest_step(self) -> float:
        """The same as one Euclidean length in working coordinates, for the columns that move."""
        return float(norms.length(self.half_steps * self.weights * (self.moves.units > 0), 2))

    @property
    def unit_moves(self) -> np.ndarray:
        """[d]: the semi-axes of the moves of length 1, in working coordinates."""
        return self.moves.units * self.weights

    @property
    def allowed(self) -> np.ndarray:
        """[d]: the semi-axes of the ball of allowed moves, in working coordinates."""
        return self.radius * self.moves.units * self.weights

    @property
    def input_error(self) -> np.ndarray:
        """[d], in working coordinates."""
        error = self.number_format.input_error
        return np.zeros(self.d) if error is None else error * self.weights

    @cached_property
    def widths(self) -> np.ndarray:
        """[d]: the band's width along each axis: a move, and the rounding of both its ends."""
        return enclosing_ball(self.allowed, 2 * self.input_error, self.norm)

    def spans(self, vectors: np.ndarray) -> np.ndarray:
        """‖widths ⊙ v‖∗: the most that v·δ can be across the band."""
        return norms.length(vectors * self.widths, norms.DUAL[self.norm])

    def spans_between(
        self, P: np.ndarray, Q: np.ndarray, widths: np.ndarray | None = None
    ) -> np.ndarray:
        """[len(P), len(Q)]: span(p − q) for every pair, across the band or these widths."""
        widths = self.widths if widths is None else widths
        return norms.between(P * widths, Q * widths, norms.DUAL[self.norm])

    @property
    def widest(self) -> float:
        """The band's greatest Euclidean width, so that span(v) ≤ widest·‖v‖₂."""
        return norms.longest(self.widths, self.norm)

    def require_finite_spans(self) -> None:
        """Refuse a band whose spans could overflow. A runtime's minimum may skip a NaN."""
        # In norm 2 the widths are squared.
        most = _most_size(self.dtype) ** (0.5 if self.norm == 2 else 1)
        if not self.widths.max() <= most:
            raise InputError(
                f"The promise allows moves of over {most:.0e} times the data's size, which is "
                f"beyond {self.dtype}. Use a smaller radius or tolerance."
            )

    @property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's least and greatest raw value, infinite where it has none."""
        box = self.domain.box
        return (box.low, box.high) if box else (np.full(self.d, -np.inf), np.full(self.d, np.inf))

    @property
    def little_room(self) -> np.ndarray:
        """[d]: an end narrows the band within this distance, in working coordinates."""
        return norms.inscribed_box(self.widths / 2, self.norm)

    def in_box(self, X: np.ndarray) -> np.ndarray:
        """[N]: whether every cell of a raw row is in its column's range."""
        low, high = self.ends
        return np.asarray(((low <= X) & (high >= X)).all(axis=1))

    def confine(self, X: np.ndarray) -> np.ndarray:
        """The nearest raw rows in the box."""
        return np.asarray(np.clip(X, *self.ends))

    def place(self, X: np.ndarray) -> np.ndarray:
        """Raw rows → working coordinates, in float64."""
        Z = np.subtract(X, self.centre, dtype=np.float64)
        Z *= self.weights
        return Z

    def unplace(self, Z: np.ndarray) -> np.ndarray:
        """Working coordinates → the nearest raw rows that the file can take."""
        return floats.to_grid(Z / self.weights + self.centre, self.dtype)

    @property
    def errors(self) -> Errors:
        return Errors(self.d, self.dtype)

    @property
    def underflow(self) -> float:
        """The most that underflow can take from a sum of d squares of working coordinates."""
        return 64 * self.d * floats.underflow(self.dtype) * max(1.0, float(self.weights.max()))


def _metric(X: np.ndarray, spread: np.ndarray, dtype: str) -> tuple[Metric, float]:
    """The metric about the rows' mean, and the radius of their enclosure in it."""
    centre = floats.to_grid(_centre(X), dtype)
    scale = floats.to_grid(1 / _require_size(spread, dtype), dtype)
    widest = (np.ptp(X, axis=0) * scale).max()
    if widest == 0:
        return Metric(centre, scale), 1.0
    _require_size(widest / scale, dtype)
    offsets = (floats.to_grid(X[rows], dtype) - centre for rows in row_blocks(*X.shape))
    farthest = max(np.linalg.norm(offset * scale, axis=1).max() for offset in offsets)
    return Metric(centre, scale), 2 * float(farthest or widest)


def _centre(X: np.ndarray) -> np.ndarray:
    """The mean, unless a few wild cells drag it so far that the others would lose their digits."""
    mean = np.clip(X.mean(axis=0), X.min(axis=0), X.max(axis=0))
    low, high = np.quantile(X[:: len(X) // 1000 + 1], [0.05, 0.95], axis=0)
    dragged = np.abs(mean - (low + high) / 2) > MOST_DRAG * (high - low)
    return np.where(dragged & (high > low), (low + high) / 2, mean)


def radius_units(X: np.ndarray, scaling: str, dtype: str) -> np.ndarray:
    """Each column's spread, rounded up so that the promise also holds under the exact one."""
    _require_size(np.array([X.min(), X.max()]), dtype, least=0.0)
    error = 0.0 if scaling == "none" else in_float64(len(X))
    return column_spread(X, scaling) * (1 + error)


def column_spread(X: np.ndarray, scaling: str) -> np.ndarray:
    """What `--scale` divides each column by. A constant column is left alone."""
    span = np.ptp(X, axis=0)
    if scaling == "none":
        return np.ones_like(span)
    if scaling == "minmax":
        return np.where(span > 0, span, 1.0)
    return np.where(span > 0, X.std(axis=0), 1.0)


def _most_size(dtype: str) -> float:
    return 1e30 if dtype == "float32" else 1e120


def _require_size(values: np.ndarray, dtype: str, least: float | None = None) -> np.ndarray:
    """Refuse sizes that would leave no room for the enclosing simplex and for products."""
    most, sizes = _most_size(dtype), np.abs(values)
    outside = sizes[(sizes > most) | (sizes < (1 / most if least is None else least))]
    if outside.size:
        way_out = "Use --dtype float64." if dtype == "float32" else "Change the data's units."
        raise InputError(f"The data has sizes near {outside[0]:.0e}, beyond {dtype}. {way_out}")
    return values
