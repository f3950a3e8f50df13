"""Curved nets and line nets that are made to get a false proof, or to exhaust the prover."""

import numpy as np
import onnx
import onnxruntime
import pytest

from smnn_compile import prover
from smnn_compile.prover import known
from tests.prover.test_soundness import METADATA, Net, is_proved, labels


class Enclosed(Net):
    def content(self):
        op = self.op
        sane = op("LessOrEqual", op("Abs", "X"), 8.0)
        z = op("Gemm", op("Where", sane, "X", 8.0), [[1.0, 0.0]], [0.0, 1.0])
        squares = op("Mul", z, z)
        inside = op("Greater", 4.0, op("MatMul", squares, [[1.0], [0.0]]))
        return self.finished(op("Reshape", self.label(z, squares, inside), [0]))

    def label(self, z, squares, inside):
        op = self.op
        case, test = self.choice(z, squares)
        return op("Where", op("And", inside, test), op("Gather", [0, 1], case), 2)


class Curved(Enclosed):
    """One pair of steep ramps in float32, whose slope is a product of these factors."""

    def __init__(self, *exponents):
        super().__init__()
        self.exponents = exponents

    def constant(self, value):
        value = np.asarray(value)
        return super().constant(value.astype(np.float32) if value.dtype.kind == "f" else value)

    def finished(self, label):
        model = onnx.load_from_string(super().finished(label))
        model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
        return model.SerializeToString()

    def label(self, z, squares, inside):
        op = self.op
        rising = op("Gather", z, [0, 0], axis=1)
        for exponent in self.exponents:
            rising = op("Mul", rising, 2.0**exponent)
        ramps = op("Clip", op("Add", rising, [-0.25, 0.25]), -0.5, 0.5)
        above = op("Relu", op("Gemm", ramps, [[0.0, -1.0], [1.0, 0.0]], [-0.3, 0.4]))
        wire = op("Gemm", z, [[0.0], [2.0]], [-1.0])
        excess = op("Gemm", wire, [[-4.0]], op("MatMul", squares, [[1.0], [0.0]]))
        outside = op("Gemm", op("Relu", excess), [[0.0, 1.0, 1.0]], [1e-30, 0.0, 0.0])
        totals = op("Gemm", above, np.eye(3)[1:], outside)
        return op("Gather", [2, 0, 1], op("ArgMin", totals, axis=1))


def test_a_ramp_that_underflows_on_the_way_is_not_proved():
    assert is_proved(Curved(40).content(), radius=1e-13)
    content = Curved(-112, 38, 38, 38, 38).content()
    X = np.float32([[0.999], [1.001]]) * np.float32(2**-38)
    assert np.ptp(X) < 1e-13
    assert onnxruntime.InferenceSession(content).run(None, {"X": X})[0].tolist() == [0, 1]
    assert not is_proved(content, radius=1e-13)


class Lines(Enclosed):
    """The scores are 0 and 10 − |x + 10|, so the classes are 0.02 apart."""

    width = 1

    def head(self, values):
        return self.op("MatMul", [[[1.0]]], self.op("Gather", values, [0], axis=1))

    def output(self, weights, units):
        first = self.op("Gather", self.op("Reshape", units, [-1, 1, 0]), 0)
        return self.op("MatMul", weights, first)

    def choice(self, z, squares):
        op = self.op
        features = op("Unsqueeze", op("Transpose", z), [0])
        units = op("Max", op("MatMul", [[[1.0, 0.0]]], features), -1e6)
        values = op("MatMul", np.ones((1, self.width, 1)), units)
        folded = op("Abs", op("Add", self.head(values), 10.0))
        total = op("Sub", self.output([[0.0], [0.0]], values), self.output([[0.0], [1.0]], folded))
        scores = op("Add", op("Transpose", total), [0.0, 10.0])
        case = op("ArgMax", scores, axis=1)
        thresholds = op("Gather", [[-1.0, 0.01], [0.01, -1.0]], op("Reshape", case, [0]))
        highest = op("ReduceMax", op("Add", scores, thresholds), axes=[1])
        slack = op("Mul", op("Sqrt", op("Gemm", squares, [[1.0], [0.0]], [1e-30])), 1e-9)
        own = op("GatherElements", scores, case, axis=1)
        return case, op("Greater", own, op("Add", highest, slack))


class Cancelling(Lines):
    """The same scores, from weights whose squares cancel in the prover's own arithmetic."""

    def head(self, values):
        twice = self.op("Gather", values, [0, 0], axis=1)
        return self.op("MatMul", [[[2.0**30 + 1, -(2.0**30)]]], twice)


def test_an_output_net_that_reads_a_value_twice_is_not_proved():
    assert is_proved(Lines().content(), radius=0.019)
    assert not is_proved(Lines().content(), radius=0.021)
    content = Cancelling().content()
    assert list(labels(content, -0.011, 0.011)) == [1, 0]
    assert not is_proved(content, radius=0.1)


class Doubled(Lines):
    def head(self, values):
        head = super().head(values)
        for _ in range(16):
            head = self.op("Concat", head, head, axis=0)
        return head


class Padded(Lines):
    """Many nets with one input, beside one with many."""

    def head(self, values):
        many = np.zeros(20_000, int)
        narrow = self.op("MatMul", np.ones((len(many), 1, 1)), self.op("Gather", values, many))
        wide = self.op(
            "MatMul", np.ones((1, 1, len(many))), self.op("Gather", values, many, axis=1)
        )
        return self.op("Concat", narrow, wide, axis=0)


class Wide(Lines):
    width = 1000


@pytest.mark.parametrize(("net", "limit"), [(Doubled, "work"), (Padded, "memory"), (Wide, "work")])
def test_a_small_file_cannot_take_unbounded_work(net, limit, monkeypatch):
    monkeypatch.setattr(known, "MOST_WORK", 2e9)
    assert f"limit of {limit}" in prover.prove(net().content(), METADATA).reason
