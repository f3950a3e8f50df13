"""A curved net's ramps, and tensors that are affine in them.

The first half of the ramps are *lower* ones, and the rest *upper*. If two rows are within the
promise, each lower ramp at one is at most its upper ramp at the other, as they round. So some
value of each ramp lies between its two ends for both rows.
"""

from collections.abc import Sequence

import numpy as np

from smnn_compile.prover.graph import MOST_ELEMENTS, ROWS, Node, moved, operands, require, upstream
from smnn_compile.prover.known import OWN_UNIT, PASSES, STEP_PASSES, Ball, Known, own_error
from smnn_compile.prover.rows import Row

LIMIT = 0.5  # a ramp runs from minus this to this
MOST_WEIGHT = 2.0**45  # so that no product overflows
TERMS_AT_ONCE = 32
_MOVES = ("Reshape", "Take", "Concat")
_SUMS = ("Add", "Sub", "Neg", "ReduceSum")
_PRODUCTS = ("Mul", "Affine")


def source_of(node: Node) -> Node:
    """What this tensor is affine in, if its first operands are a guide."""
    return upstream(node, lambda x: x.op not in _MOVES + _SUMS + _PRODUCTS or not x.has_rows)


def affine_forms(nodes: Sequence[Node], base: Node, known: Known) -> list[Ball]:
    """[len(base) + 1, ...] each: a weight for each element of the base, and then for a 1.

    The tensor as computed is that sum for some weights in the ball. The weights of different
    elements never mix, so they are followed a few at a time, which saves memory.
    """
    weights = (base.size + 1) * sum(node.size for node in nodes)
    require(weights <= MOST_ELEMENTS, nodes[0], "a small enough affine map")
    known.arithmetic.hold(weights)
    forms = [Ball(*np.empty((2, base.size + 1, *node.shape[1:]))) for node in nodes]
    for start in range(0, base.size + 1, TERMS_AT_ONCE):
        terms = _Terms(base, known, start)
        for node, form in zip(nodes, forms, strict=True):
            form.middle[terms.numbers], form.radius[terms.numbers] = terms.form(node)
    return forms


class _Terms:
    """Some rows of the forms of the tensors that are affine in a base."""

    def __init__(self, base: Node, known: Known, start: int) -> None:
        self.base, self.known = base, known
        self.numbers = np.arange(start, min(start + TERMS_AT_ONCE, base.size + 1))
        self._is_one = self.numbers == base.size
        self._found: dict[Node, Ball] = {}

    def form(self, node: Node) -> Ball:
        if node in self._found:
            return self._found[node]
        arithmetic = self.known.arithmetic
        require(node.shape[:1] == (ROWS,), node, "a value for each row")
        require(node.dtype == arithmetic.dtype, node, "of the input's type")
        if self.numbers[0] == 0:
            self._charge(node)
        middle, radius = self._rule(node)
        shape = len(self.numbers), *node.shape[1:]
        require(middle.shape == shape, node, "an op that keeps rows apart")
        self._found[node] = ball = Ball(middle, radius + np.zeros(shape))
        # What underflows does not shrink with the base, so it counts in the weight of the 1.
        ball.radius[self._is_one] += 2 * arithmetic.eta
        require(ball.sizes.max() < MOST_WEIGHT, node, "of a fair size")
        return ball

    def _charge(self, node: Node) -> None:
        """For all the terms, before the first of them takes any memory."""
        products = node.inputs[0].shape[-1] if node.op == "Affine" else 0
        work = node.size * (PASSES + products / 10) + STEP_PASSES / TERMS_AT_ONCE
        self.known.arithmetic.spend(work * (self.base.size + TERMS_AT_ONCE))
        self.known.arithmetic.hold(node.size * TERMS_AT_ONCE)

    def _rule(self, node: Node) -> Ball:
        if node is self.base:
            return Ball(1.0 * (self.numbers[:, None] == np.arange(node.size)), np.zeros(()))
        if node.op in _MOVES:
            balls = [self.form(x) for x in node.inputs]
            return Ball(*(moved(node, list(parts)) for parts in zip(*balls, strict=True)))
        require(node.op in _SUMS + _PRODUCTS, node, "an affine map")
        balls = []
        for i, x in enumerate(operands(node, node.op, len(node.inputs), "")):
            if node.op in _PRODUCTS and i < 2:
                # A product has one factor that varies, and then a constant.
                balls.append(self.known.ball(x) if i else self.form(x))
            elif x.has_rows:
                balls.append(self.form(x))
            else:
                of_one = self._is_one.reshape(-1, *[1] * (len(node.shape) - 1))
                balls.append(Ball(*(of_one * part for part in self.known.ball(x))))
            require(balls[-1].sizes.max() < MOST_WEIGHT, x, "of a fair size")
        return self.known.rounded(node, balls)


def errors_of(form: Ball) -> np.ndarray:
    """Of a form in the ramps: how far rounding can take it from the one with the middle weights."""
    return np.asarray(
        (LIMIT * form.radius[:-1].sum(axis=0) + form.radius[-1]) * own_error(len(form.radius))
    )


class Ramps:
    def __init__(self, clip: Node, row: Row, known: Known) -> None:
        rising, low, high = operands(clip, "Clip", 3, "the ramps")
        limits = [known.exact(x).item() for x in (low, high)]
        require(limits == [-LIMIT, LIMIT], clip, "a clip to a half")
        require(len(clip.shape) == 2 and clip.size % 2 == 0, clip, "pairs of ramps")
        lifted = upstream(rising, lambda x: row.is_lifted(x, known))
        middle, radius = affine_forms([rising], lifted, known)[0]
        feature, each = middle[: row.d].argmax(axis=0), np.arange(clip.size)
        slopes, biases = middle[feature, each], middle[row.d :].sum(axis=0)
        self.node, self.row, self.count = clip, row, clip.size // 2
        self.feature, self._features = feature[: self.count], feature
        paired = np.array_equal(self.feature, feature[self.count :])
        rise = np.count_nonzero(middle[: row.d]) == clip.size and slopes.min() > 0
        require(paired and rise, clip, "pairs of rising ramps, each of one feature")

        # A ramp as it rounds is the exact one, at an input a little way from the real one.
        arithmetic, weights = known.arithmetic, row.weights[feature]
        z = (np.array([[-LIMIT], [LIMIT]]) - biases) / slopes
        self.knots = z / weights + row.centre[feature]
        own = radius[feature, each] / slopes
        share = own + arithmetic.gamma(2) * (1 + own) + 8 * OWN_UNIT
        of_others = (radius[: row.d] * (np.arange(row.d)[:, None] != feature)).sum(axis=0)
        fixed = 2 * row.reach * of_others + radius[row.d :].sum(axis=0)
        fixed += 4 * OWN_UNIT * (np.abs(middle[row.d :]).sum(axis=0) + LIMIT)
        errors = (share * np.abs(z) + fixed / slopes + 2 * row.flushed) / weights
        errors += arithmetic.input_u * np.abs(self.knots) + arithmetic.eta
        # The errors are those at the real input, and not at the knot, which is this near to it.
        errors = errors / (1 - 2 * np.minimum(share + arithmetic.input_u, 0.5)) * own_error(row.d)
        self._gaps = (z[:, : self.count] - z[:, self.count :]) / row.weights[self.feature]
        self._errors = errors[:, : self.count] + errors[:, self.count :]

    def multiple(self) -> float:
        """The multiple of the tolerances t for which the ramps are in order.

        x − t is concave and x + t is convex, so it is enough to compare the ramps at their knots.
        """
        fixed, growth = self.row.fixed[self.feature], self.row.growth[self.feature]
        sizes = np.abs(self.knots) + 4 * OWN_UNIT * np.abs(self.row.centre[self._features])
        sizes = sizes[:, : self.count] + sizes[:, self.count :] + self._errors
        room = self._gaps / own_error(0) - self._errors
        if not room.min() > 0:
            return 0.0
        # Beyond a multiple of 1/growth, x − t would no longer rise.
        most = np.minimum(room / (2 * fixed + growth * sizes), 1 / growth)
        return float(most.min() / own_error(0))

    def corners(self, weights: np.ndarray) -> np.ndarray:
        """[2, d]: raw features at which this weighted sum of the ramps is least and greatest."""
        ends = np.array([self.row.centre, self.row.centre])
        np.minimum.at(ends[0], self.feature, self.knots[0, self.count :])
        np.maximum.at(ends[1], self.feature, self.knots[1, : self.count])
        return np.where(np.bincount(self.feature, weights, self.row.d) >= 0, ends, ends[::-1])
