"""What holds of a row that the graph finds inside its enclosure."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smnn_compile.prover.graph import (
    ROWS,
    Node,
    NotProvedError,
    moved,
    operands,
    require,
    unlike,
    with_constant,
)
from smnn_compile.prover.known import Arithmetic, Known, own_error
from smnn_compile.prover.promise import Promise

STILL = -1  # the source of a value that is the same for both rows of the promise
MOST_COORDINATE = 2.0**30  # so that no square overflows, even for a row that is outside
_EXACT_OPS = ("LessOrEqual", "Greater", "And", "Or", "Not", "Cast", "Sub")


@dataclass(frozen=True, eq=False)
class Row:
    """The features x are floats in [low, high], and z = (x − centre)·weights has ‖z‖₂ ≤ reach.

    The graph's z is within γ₂|z| + `flushed` of that.
    """

    features: Node
    sane: Node  # true in every cell
    z: Node  # [N, d], or [N, d+1] with a 1 last
    square: Node  # the sum of the squares of the graph's z
    source: np.ndarray  # [d] the input column that each feature copies, or `STILL`
    # [d] A real input x is within fixed + growth·|x| of a point that the other row is near too.
    fixed: np.ndarray
    growth: np.ndarray
    allowed: np.ndarray  # [d] the most that the two rows' real inputs can differ
    centre: np.ndarray
    weights: np.ndarray
    low: np.ndarray
    high: np.ndarray
    reach: float
    flushed: float

    @property
    def d(self) -> int:
        return len(self.centre)

    def is_features(self, node: Node) -> bool:
        return node.op == "Where" and node.inputs[:2] == (self.sane, self.features)

    def is_lifted(self, node: Node, known: Known) -> bool:
        """Whether it is (z, 1)."""
        return _is_lifted(node, self.z, self.square, self.d, known)


def row_of(conditions: Sequence[Node], known: Known, promise: Promise) -> Row:
    """From the condition that bounds ‖z‖², where z has a far stand-in for each cell that is bad."""
    bound, excess, square = enclosure_test(conditions)
    products, ones = operands(square, "Affine", 2, "a sum of squares")
    z = products.inputs[0]
    offsets, weights = _scaled(z, known)
    d = len(weights)
    if not np.array_equal(known.exact(ones), (np.arange(z.size) < d)[:, None]):
        raise unlike(square, "the sum of the squares of the features")
    sane, difference, stand_in = operands(offsets, "Where", 3, "a guard against bad cells")
    features, centres = with_constant(difference, "Sub")
    if {features.shape, sane.shape, offsets.shape} != {(ROWS, d)}:
        raise unlike(offsets, "a guard on each feature")
    centre = known.exact(centres, offsets.shape)
    low, high, far = _guard(sane, features, difference, centre, known)

    arithmetic = known.arithmetic
    flushed = 4 * arithmetic.eta * max(1.0, weights.max())
    stand_ins = np.abs(known.exact(stand_in, offsets.shape)) * weights
    if not max((far * weights).max(), stand_ins.max()) <= MOST_COORDINATE:
        raise unlike(offsets, "a guard that keeps every square finite")
    most = _most(bound, excess, z, square, d, known) + 3 * d * arithmetic.eta
    reach = (np.sqrt(most / (1 - arithmetic.gamma(d + 8))) + 2 * flushed * d**0.5) * own_error(0)
    farthest = (np.abs(centre) + reach / weights).max()
    if not (stand_ins.min() > reach and farthest < arithmetic.largest / 8):
        raise unlike(offsets, "a guard that takes a row with a bad cell outside")

    source = _sources(features, promise, known, {})
    copied = source[source != STILL]
    require(len(np.unique(copied)) == len(copied), features, "a copy of each column at most once")
    allowed = np.where(source == STILL, 0.0, promise.allowed[source])
    growth = np.where(source == STILL, 0.0, promise.growth[source])
    moves = allowed / 2, growth, _largest_move(allowed, growth, low, high, arithmetic)
    row = Row(features, sane, z, square, source, *moves, centre, weights, low, high, reach, flushed)
    _require_ranges(row, conditions, promise, known)
    return row


def _largest_move(
    allowed: np.ndarray,
    growth: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    arithmetic: Arithmetic,
) -> np.ndarray:
    """The most of allowed + growth·(|x| + |x′|), for real numbers that round into [low, high]."""
    sizes = np.where(growth > 0, np.maximum(np.abs(low), np.abs(high)), 0)
    if not np.isfinite(sizes).all():
        raise NotProvedError("a tolerance in percent needs a range, and the graph tests none")
    # Such a number is less than one step of the file's type past an end.
    kind = np.finfo(arithmetic.dtype)
    sizes = sizes * (1 + float(kind.eps)) + float(kind.smallest_normal)
    # The factor covers the four roundings here, and the last step any underflow.
    most = np.nextafter((allowed + 2 * growth * sizes) * (1 + 2.0**-50), np.inf)
    return np.where(growth > 0, most, allowed)


def enclosure_test(conditions: Sequence[Node]) -> tuple[Node, ...]:
    """bound > excess, where the excess is the square, or has it as its bias."""
    for test in conditions:
        if test.op == "Greater" and (excess := test.inputs[1]).op == "Affine":
            square = excess.inputs[2] if len(excess.inputs) == 3 else excess
            products = square.inputs[0] if square.op == "Affine" else square
            if products.op == "Mul" and products.inputs[0] is products.inputs[1]:
                return *operands(test, "Greater", 2, ""), square
    raise NotProvedError("the label does not depend on a test of the enclosure")


def _scaled(z: Node, known: Known) -> tuple[Node, np.ndarray]:
    """z as offsets·weights. The product by a matrix also appends a 1."""
    if z.op != "Affine":
        offsets, scale = with_constant(z, "Mul")
        weights = known.exact(scale, z.shape)
        is_scaling = offsets.shape == z.shape
    else:
        offsets, scale, bias = operands(z, "Affine", 3, "the features, scaled")
        d, matrix = offsets.shape[-1], known.exact(scale)
        weights = matrix.diagonal()
        is_scaling = (
            matrix.shape == (d, d + 1)
            and np.count_nonzero(matrix) == d
            and np.array_equal(known.exact(bias, z.shape), np.arange(d + 1) == d)
        )
    if not is_scaling or len(z.shape) != 2 or not weights.min() >= known.arithmetic.eta:
        raise unlike(z, "the features, each scaled by a positive number")
    return offsets, weights


def _guard(
    sane: Node, features: Node, difference: Node, centre: np.ndarray, known: Known
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where a cell is sane: its least and greatest value, and the most that its offset can be."""
    endless = np.full(len(centre), np.inf)
    if sane.op == "LessOrEqual" and sane.inputs[0].op == "Abs":
        size, far = operands(sane, "LessOrEqual", 2, "")
        if size.inputs[0] is difference:
            return -endless, endless, np.abs(known.exact(far, sane.shape))
    elif sane.op == "And" and {x.op for x in sane.inputs} == {"LessOrEqual"}:
        above, below = sorted(sane.inputs, key=lambda test: test.inputs[0] is features)
        if above.inputs[1] is features and below.inputs[0] is features:
            low, high = (known.exact(x, sane.shape) for x in (above.inputs[0], below.inputs[1]))
            far = 2 * np.maximum(np.abs(low - centre), np.abs(high - centre))
            if far.max() < known.arithmetic.largest:
                return low, high, far
    raise unlike(sane, "a test that each feature is between two ends")


def _is_lifted(node: Node, z: Node, square: Node, d: int, known: Known) -> bool:
    if z.size > d or node.op != "Concat" or node.shape != (ROWS, d + 1):
        return node is z and z.size > d
    first, one = node.inputs[0], node.inputs[-1]
    if first is not z or one.op != "Affine" or one.inputs[0] is not square:
        return False
    return [known.exact(x).item() for x in one.inputs[1:]] == [0, 1]


def _most(bound: Node, excess: Node, z: Node, square: Node, d: int, known: Known) -> float:
    """The most that the square can be. With a tripwire, the excess is (1·a + b)·c + square."""
    limit = float(known.ball(bound).sizes.max())
    if excess is square:
        return limit
    wire, factor, _ = operands(excess, "Affine", 3, "")
    lifted, column, bias = operands(wire, "Affine", 3, "the tripwire")
    weights = known.exact(column)
    if not _is_lifted(lifted, z, square, d, known) or excess.size != 1 or weights[:-1].any():
        raise unlike(wire, "the tripwire")
    a, b, c = weights[-1].item(), known.exact(bias).item(), known.exact(factor).item()
    gamma, eta = known.arithmetic.gamma(2), known.arithmetic.eta
    most = (abs(a + b) + gamma * (abs(a) + abs(b)) + 4 * eta) * abs(c) * (1 + gamma)
    most = (most + limit + 8 * eta) / (1 - gamma)
    require(max(most, abs(a) + abs(b)) < MOST_COORDINATE, excess, "sure to be finite")
    return float(most)


def _sources(
    node: Node, promise: Promise, known: Known, found: dict[Node, np.ndarray]
) -> np.ndarray:
    """For each element: the input column that it copies unless that is a gap, or `STILL`."""
    if node not in found:
        known.arithmetic.hold(node.size if node.has_rows else 0)
        found[node] = _copied(node, promise, known, found)
    return found[node]


def _copied(
    node: Node, promise: Promise, known: Known, found: dict[Node, np.ndarray]
) -> np.ndarray:
    if not node.has_rows:
        known.exact(node)
        return np.full(1, STILL)
    require(len(node.shape) == 2 and node.shape[0] == ROWS, node, "a row of cells")
    if node.op == "Input":
        if node.size != len(promise.allowed):
            raise unlike(node, "a row of the columns that the metadata names")
        return np.arange(node.size)
    if _tests_for_gaps(node, known):
        return np.full(node.size, STILL)
    parts = [_sources(x, promise, known, found) for x in node.inputs]
    if node.op in ("Take", "Concat"):
        return np.asarray(moved(node, [part[None] for part in parts])[0])
    fills_gaps = node.op == "Where" and _tests_for_gaps(node.inputs[0], known)
    if fills_gaps and node.inputs[1].op == "Input" and not node.inputs[2].has_rows:
        # One column may be broadcast to several.
        return np.broadcast_to(parts[1], node.size)
    moves = any(promise.moving[part[part != STILL]].any() for part in parts)
    if node.op not in _EXACT_OPS or moves:
        raise unlike(node, "a copy of a column, or a function of categories and gaps")
    return np.full(node.size, STILL)


def _tests_for_gaps(node: Node, known: Known) -> bool:
    """X ≤ c or c ≤ X, which only NaN fails."""
    if node.op != "Or" or {x.op for x in node.inputs} != {"LessOrEqual"}:
        return False
    below, above = sorted(node.inputs, key=lambda test: test.inputs[0].op != "Input")
    X, c = below.inputs
    if X.op != "Input" or above.inputs[1] is not X or c.has_rows or above.inputs[0].has_rows:
        return False
    return np.array_equal(known.exact(c), known.exact(above.inputs[0]))


def _require_ranges(row: Row, conditions: Sequence[Node], promise: Promise, known: Known) -> None:
    """Each column with a stated range has a guard or a limit that is no wider."""
    dtype = known.arithmetic.dtype
    low, high = np.full((2, len(promise.low)), [[-np.inf], [np.inf]])
    copied = row.source != STILL
    low[row.source[copied]], high[row.source[copied]] = row.low[copied], row.high[copied]
    for test in conditions:
        if test.op == "Greater" and [x.op for x in test.inputs[1].inputs[:1]] == ["Abs"]:
            columns, least, most = _limits(test, known)
            low[columns], high[columns] = least, most
    with np.errstate(over="ignore"):
        wider = (low < promise.low.astype(dtype)) | (high > promise.high.astype(dtype))
    require(not wider.any(), row.sane, "a test of the ranges that the metadata states")


def _limits(test: Node, known: Known) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Some columns and their ends, from ½ > Σ|[low ≤ x] − [x ≤ high]|."""
    half, count = operands(test, "Greater", 2, "")
    strays, ones = operands(count, "Affine", 2, "a count of the cells outside their ranges")
    flags = operands(strays.inputs[0], "Sub", 2, "the difference of two tests")
    tests = [operands(flag, "Cast", 1, "a test, as a number")[0] for flag in flags]
    (least, cells), (same, most) = (operands(x, "LessOrEqual", 2, "a test") for x in tests)
    (X,) = operands(cells, "Take", 1, "some columns")
    low, high = known.exact(least, cells.shape), known.exact(most, cells.shape)
    counts = (known.exact(ones) == 1).all() and (known.exact(half) == 0.5).all()
    if not (counts and same is cells and X.op == "Input" and (low <= high).all()):
        raise unlike(test, "a test of the ranges of unused columns")
    return moved(cells, [np.arange(X.size)[None]]).ravel(), low, high
