"""Files that get a false proof if the prover mistakes a tensor's shape, or an op's operands."""

import numpy as np
import pytest

from tests.prover.test_soundness import Net, is_proved, labels


class SqueezedBatch(Net):
    """A batch of one loses its axis too, so the gather takes the first clearance twice."""

    def least(self, clearances):
        op = self.op
        twice = self.doubled(op("Reshape", clearances, [-1, 1, 2]), 1)
        first = op("Gather", op("Squeeze", twice), 0, axis=1)
        return super().least(op("Reshape", first, [-1, 2]))


class DoubledSubtraction(Net):
    """This is 0 − own, and not own − 0."""

    def nearest(self, own, case):
        return self.op("Slice", self.op("Sub", 0.0, self.doubled(own, 1)), [0], [1], [1])


class DoubledAcrossTheCut(Net):
    """The offsets have an axis fewer, so they are not doubled along the one that is cut."""

    def least(self, clearances):
        op = self.op
        twice = self.doubled(op("Reshape", clearances, [-1, 1, 2]), 1)
        both = op("Add", twice, self.doubled(self.constant([[0.0], [100.0]]), 1))
        return op("ReduceMin", op("Slice", both, [1], [2], [1]), axes=[2], keepdims=0)


class BiasForEachRow(Net):
    """It runs only on a batch of two, whose second row has no band."""

    def nearest(self, own, case):
        return self.op("Gemm", own, [[1.0]], [[0.0], [-100.0]])


class SlicedBatch(Net):
    """A small batch gives one column where a large one gives two, so two rows share one case."""

    def case(self, values):
        op = self.op
        zeros = op("Mul", op("Transpose", self.few_rows()), 0.0)
        cases = op("Add", op("Cast", super().case(values), to=11), zeros)
        return op("Cast", op("Slice", op("Reshape", cases, [-1, 2]), [0], [1], [1]), to=7)

    def few_rows(self):
        return self.op("Slice", "X", [1], [3], [0])


class PooledBatch(SlicedBatch):
    def few_rows(self):
        op = self.op
        line = op("Cast", op("Reshape", "X", [1, 1, -1]), to=1)
        kernels = op("Transpose", line)
        pooled = op("Conv", line, kernels, strides=[2**30])
        return op("Cast", op("ReduceMax", op("Transpose", pooled), axes=[1], keepdims=0), to=11)


@pytest.mark.parametrize(
    ("net", "low", "high"),
    [
        (SqueezedBatch, [-0.001], [0.08]),
        (DoubledSubtraction, [-0.01], [0.01]),
        (DoubledAcrossTheCut, [-0.01], [0.01]),
        (BiasForEachRow, [0, -0.01], [0, 0.01]),
        (SlicedBatch, [-1.5, 0.0], [1.5, 0.0]),
        (PooledBatch, [-1.5, 0.0], [1.5, 0.0]),
    ],
)
def test_a_net_that_breaks_the_promise_is_not_proved(net, low, high):
    """The close inputs are the last rows of two batches."""
    content = net().content()
    assert (labels(content, *low)[-1], labels(content, *high)[-1]) == (0, 1)
    assert not is_proved(content)


class Narrowed(Net):
    """Each rival has a second test, with its span narrowed by the range from −8 to 8."""

    order = (0, 1)  # of the values that the second test reads

    def content(self):
        op = self.op
        sane = op("And", op("LessOrEqual", -8.0, "X"), op("LessOrEqual", "X", 8.0))
        z = op("Gemm", op("Where", sane, "X", 8.0), [[1.0, 0.0]], [0.0, 1.0])
        inside = op("Greater", 4.0, op("MatMul", op("Mul", z, z), [[1.0], [0.0]]))
        values = op("MatMul", z, self.planes())
        case = self.case(values)
        p = op("Reshape", case, [0])
        offsets = op("Gather", [[-100.0, 1e-9], [1e-9, -100.0]], p)
        lowered = op("Gather", op("Sub", values, offsets), self.order, axis=1)
        second = op("Sub", op("Gather", lowered, [0, 1], axis=1), self.span(sane, p))
        first = op("Gather", op("Sub", values, op("Gather", self.spans(), p)), self.order, axis=1)
        own = op("GatherElements", values, case, axis=1)
        clear = op("Greater", self.least(op("Max", first, second)), own)
        label = op("Where", op("And", inside, clear), op("Gather", [0, 1], case), 2)
        return self.finished(op("Reshape", label, [0]))

    def span(self, sane, p):
        op, table = self.op, np.array([[-2.0, 2.0], [2.0, -2.0]])
        slopes = op("Relu", op("Sub", op("Reshape", op("Gather", table, p), [0, 1, 2]), [table]))
        x = op("Where", sane, "X", 0.0)
        rooms = op("Sub", op("Concat", x, op("Neg", x), axis=1), -8.0)
        near = op("Greater", 0.1, rooms)

        def dot(weights):
            return op("Reshape", op("MatMul", slopes, op("Reshape", weights, [0, 2, 1])), [0, 2])

        cramped = dot(op("Mul", op("Where", near, rooms, 0.0), 1.01))
        return op("Add", cramped, op("Mul", dot(op("Where", near, 0.0, 1.0)), 0.075))


class SwappedRivals(Narrowed):
    """The rival's value meets the span from p to itself, which is 0."""

    order = (1, 0)


def test_a_second_test_must_take_the_span_of_its_own_rival():
    assert is_proved(Narrowed().content())
    content = SwappedRivals().content()
    assert labels(content, -0.01, 0.01) == [0, 1]
    assert not is_proved(content)
