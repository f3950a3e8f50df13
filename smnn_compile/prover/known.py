"""Bound the tensors that depend only on constants and on the case: the vertex that a row chose."""

from typing import NamedTuple

import numpy as np

from smnn_compile.prover.graph import (
    ROWS,
    Node,
    NotProvedError,
    moved,
    operands,
    origin,
    require,
    unlike,
)

MOST_WORK, MOST_HELD = 3e10, 1.5e8  # in passes over one number, and in numbers
CASES_AT_ONCE = 64
PASSES, PRODUCT_PASSES = 10, 0.1  # for each element of a result, and for each term of a product
STEP_PASSES = 20_000  # for the interpreter, however small the arrays
OWN_UNIT, OWN_ETA = 2.0**-53, 2.0**-1022  # u and η of the prover's own float64


def own_error(roundings: int) -> float:
    """A factor that covers a few steps of the prover's own, around a sum of this many terms."""
    return 1 + (roundings + 16) * OWN_UNIT


class Arithmetic:
    """The assumed model, and the count of the work and memory used so far.

    An op's result is off by at most u of its size, and by η. A sum of n products is off by at most
    γₙ of their sizes. Here u also covers the prover's own float64 rounding of the same op, twice.
    """

    def __init__(self, dtype: np.dtype) -> None:
        info = np.finfo(dtype)
        self.dtype = dtype
        self.work = self.held = 0.0
        self.u = float(info.eps) / 2 + 2 * OWN_UNIT
        # A real input may be rounded to float64 first.
        self.input_u = float(info.eps) / 2 * (1 + 2.0**-28)
        self.eta, self.largest = float(info.smallest_normal), float(info.max)

    def gamma(self, roundings: int) -> float:
        if roundings * self.u > 0.1:
            raise NotProvedError(f"a sum of {roundings:,} terms rounds too much")
        return roundings * self.u / (1 - roundings * self.u)

    def spend(self, work: float) -> None:
        self.work += work
        if self.work > MOST_WORK:
            raise NotProvedError("the net is past the prover's limit of work")

    def hold(self, numbers: int) -> None:
        self.held += numbers
        if self.held > MOST_HELD:
            raise NotProvedError("the net is past the prover's limit of memory")


class Ball(NamedTuple):
    """The file computes values within `radius` of `middle`."""

    middle: np.ndarray
    radius: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return np.asarray(np.abs(self.middle) + self.radius)


class Known:
    """A tensor that varies by case has one case in each of its rows."""

    def __init__(self, arithmetic: Arithmetic, case: Node | None = None, count: int = 0) -> None:
        self.arithmetic, self.case, self.count = arithmetic, case, count
        self._balls: dict[Node, Ball] = {}
        self._covered: dict[Node, bool] = {}
        self._charged: set[Node] = set()

    def covers(self, node: Node) -> bool:
        if node not in self._covered:
            if node.op == "Gather" and self.is_case(node.inputs[1]):
                self._covered[node] = not node.inputs[0].has_rows
            else:
                self._covered[node] = node.op != "Input" and all(map(self.covers, node.inputs))
        return self._covered[node]

    def is_case(self, node: Node) -> bool:
        return node.shape[:1] == (ROWS,) and node.size == 1 and origin(node)[0] is self.case

    def table(self, node: Node) -> np.ndarray:
        """The exact table of which this tensor is the case's row."""
        table, index = operands(node, "Gather", 2, "a row of a table")
        if not self.is_case(index) or node.axis != 0 or table.shape[0] != self.count:
            raise unlike(node, "the chosen vertex's row of a table")
        return self.exact(table)

    def exact(self, node: Node, shape: tuple[int, ...] | None = None) -> np.ndarray:
        """A constant that no rounding has touched, spread over a row of this shape.

        A runtime may still read a subnormal number as 0.
        """
        middle, radius = self.ball(node)
        require(radius.max() < self.arithmetic.eta, node, "an exact constant")
        return middle if shape is None else np.broadcast_to(middle, (1, *shape[1:]))[0]

    def ball(self, node: Node) -> Ball:
        require(not node.has_rows, node, "a constant")
        return self.at(node, np.zeros(0, int), {})

    def at(self, node: Node, cases: np.ndarray, found: dict[Node, Ball]) -> Ball:
        """`found` keeps the results for these cases."""
        balls = found if node.has_rows else self._balls
        if node not in balls:
            self._charge(node)
            middle, radius = self._evaluate(node, cases, found)
            if middle.shape != tuple(len(cases) if n == ROWS else n for n in node.shape):
                raise unlike(node, "of the shape that its operands give")
            ball = Ball(middle, np.broadcast_to(radius, middle.shape))
            require(ball.sizes.max() <= self.arithmetic.largest, node, "sure to be finite")
            balls[node] = ball
        return balls[node]

    def _charge(self, node: Node) -> None:
        if node in self._charged:
            return
        self._charged.add(node)
        terms = node.inputs[0].shape[-1] if node.op == "Affine" else 0
        work = node.size * (PASSES + PRODUCT_PASSES * terms) + STEP_PASSES / CASES_AT_ONCE
        self.arithmetic.spend(work * (self.count if node.has_rows else 1))
        self.arithmetic.hold(node.size * (CASES_AT_ONCE if node.has_rows else 1))

    def _evaluate(self, node: Node, cases: np.ndarray, found: dict[Node, Ball]) -> Ball:
        if node.op == "Constant":
            return self._constant(node)
        if node.op == "Gather" and node.has_rows:
            table, index = node.inputs
            # With equal lengths, a negative index means the same case in every table.
            if node.axis != 0 or (self.is_case(index) and table.shape[0] != self.count):
                raise unlike(node, "the chosen vertex's row of a table")
            rows = cases if self.is_case(index) else self.at(index, cases, found).middle
            rows = rows.astype(int).reshape(len(cases), *index.shape[1:])
            return Ball(*(part[rows] for part in self.ball(table)))
        if node.has_rows and node.shape[0] != ROWS:
            raise unlike(node, "an op that keeps the rows apart")
        balls = [self.at(x, cases, found) for x in node.inputs]
        if node.op in ("Reshape", "Take", "Transpose", "Concat"):
            return Ball(*(moved(node, list(parts)) for parts in zip(*balls, strict=True)))
        operands(node, node.op, len(balls), "")
        if node.op in ("Equal", "LessOrEqual", "Cast"):
            return _whole(node, balls)
        require(node.dtype == self.arithmetic.dtype, node, "of the input's type")
        return self.rounded(node, balls)

    def _constant(self, node: Node) -> Ball:
        middle = node.value.astype(float)
        if node.dtype.kind in "iu" and np.abs(middle).max() > 2**24:
            raise unlike(node, "a small enough whole number")
        subnormal = np.abs(middle) < self.arithmetic.eta
        return Ball(middle, np.where(subnormal, np.abs(middle), 0.0))

    def rounded(self, node: Node, balls: list[Ball]) -> Ball:
        u, eta, gamma = self.arithmetic.u, self.arithmetic.eta, self.arithmetic.gamma
        match node.op, balls:
            case "Neg", [a]:
                return Ball(-a.middle, a.radius)
            case "Abs", [a]:
                return Ball(np.abs(a.middle), a.radius)
            case "Max", [a, b]:
                return Ball(np.maximum(a.middle, b.middle), np.maximum(a.radius, b.radius))
            case "Add" | "Sub", [a, b]:
                middle = a.middle + b.middle if node.op == "Add" else a.middle - b.middle
                radius = a.radius + b.radius
                size = np.abs(middle) + radius
                return Ball(middle, radius + u * size + 2 * eta * (size > 0))
            case "Mul", [a, b]:
                radius = a.radius * b.sizes + np.abs(a.middle) * b.radius
                lost = 2 * eta * ((a.sizes > 0) & (b.sizes > 0))
                return Ball(a.middle * b.middle, radius + 2 * u * a.sizes * b.sizes + lost)
            case "Sqrt", [a]:
                # This is NaN, and so refused, unless the operand is surely positive.
                root = np.sqrt(a.middle)
                radius = a.radius / (root + np.sqrt(a.middle - a.radius))
                return Ball(root, radius + 2 * u * (root + radius))
            case "ReduceSum" | "ReduceMax", [a] if node.inputs[0].shape[node.axis] != ROWS:
                terms, keep = a.middle.shape[node.axis], len(node.shape) == a.middle.ndim
                if node.op == "ReduceMax":
                    return Ball(*(part.max(node.axis, keepdims=keep) for part in a))
                sizes = self._sizes_of_sum(node, a.sizes.sum(node.axis, keepdims=keep))
                middle, radius = (part.sum(node.axis, keepdims=keep) for part in a)
                return Ball(middle, radius + gamma(terms) * sizes + 2 * terms * eta)
            case "Affine", [a, b, *added] if not node.inputs[1].has_rows:
                c = added[0] if added else Ball(np.zeros(()), np.zeros(()))
                # A term that is exactly 0 adds no error.
                terms = int(np.count_nonzero(b.sizes, axis=-2).max()) + len(added)
                sizes = self._sizes_of_sum(node, a.sizes @ b.sizes + c.sizes)
                radius = a.radius @ b.sizes + c.radius + gamma(terms) * sizes + 3 * terms * eta
                radius += np.abs(a.middle) @ b.radius if b.radius.any() else 0
                return Ball(a.middle @ b.middle + c.middle, radius)
        raise unlike(node, "an op that the prover can bound")

    def _sizes_of_sum(self, node: Node, sizes: np.ndarray) -> np.ndarray:
        """A partial sum could overflow where the whole would not."""
        require(sizes.max() <= self.arithmetic.largest / 2, node, "sure to be finite")
        return sizes


def _whole(node: Node, balls: list[Ball]) -> Ball:
    """Comparisons of small whole numbers, and casts of them to a type that holds them."""
    if any(x.dtype.kind not in "biu" for x in node.inputs):
        raise unlike(node, "an op on whole numbers")
    if node.op == "Cast":
        if node.dtype.name not in ("int32", "int64", "float32", "float64"):
            raise unlike(node, "a cast that loses nothing")
        return balls[0]
    compare = np.equal if node.op == "Equal" else np.less_equal
    return Ball(compare(balls[0].middle, balls[1].middle).astype(float), np.zeros(()))
