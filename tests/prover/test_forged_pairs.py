"""Small straight nets, with a shortfall for each pair, that are made to get a false proof."""

from fractions import Fraction

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

from tests.prover.test_soundness import Net, is_proved

FEATURES = ["a", "b"]


class Pairs(Net):
    """The class is the side of a = b. Both shortfalls are multiplied by the scale."""

    def __init__(self, bias=0.1, slack=1e-15, scale=1.0):
        super().__init__()
        self.weights = np.array([[1, -1], [-1, 1], [bias, bias], [slack, slack]]) * scale

    def content(self):
        op = self.op
        sane = op("LessOrEqual", op("Abs", "X"), 8.0)
        z = op("Gemm", op("Where", sane, "X", 8.0), np.eye(2, 3), [0.0, 0.0, 1.0])
        square = op("MatMul", op("Mul", z, z), [[1.0], [1.0], [0.0]])
        above = op("Relu", op("MatMul", op("Concat", z, square, axis=1), self.weights))
        beyond = op("Relu", self.excess(z, square))
        outside = op("Gemm", beyond, [[0.0, 1.0, 1.0]], [1e-300, 0.0, 0.0])
        case = op("ArgMin", op("Gemm", above, np.eye(3)[1:], outside), axis=1, select_last_index=1)
        label = op("Where", op("Greater", 4.0, square), op("Gather", [2, 0, 1], case), 2)
        model = onnx.load_from_string(self.finished(op("Reshape", label, [0])))
        model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 2
        return model.SerializeToString()

    def excess(self, z, square):
        return self.op("Gemm", self.op("Gemm", z, [[0.0], [0.0], [2.0]], [-1.0]), [[-4.0]], square)


class NaNExcess(Pairs):
    """Every total is NaN where a < −½."""

    def excess(self, z, square):
        return self.op("Neg", self.op("Sqrt", self.op("MatMul", z, [[1.0], [0.0], [0.5]])))


def test_the_honest_net_is_proved_up_to_its_band():
    assert is_proved(Pairs().content(), features=FEATURES, radius=0.141)
    assert not is_proved(Pairs().content(), features=FEATURES, radius=0.142)


def test_an_excess_that_can_be_nan_is_not_proved():
    content, X = NaNExcess().content(), np.array([[-0.499, 0], [-0.501, 0]])
    with np.errstate(invalid="ignore"):
        assert ReferenceEvaluator(content).run(None, {"X": X})[0].tolist() == [0, 1]
    assert not is_proved(content, features=FEATURES)


def test_rounding_counts_where_its_square_underflows():
    content = Pairs(bias=1e-19, slack=1e-40, scale=2.0**-500).content()
    tie, nudge = 1 + Fraction(1, 2**53), Fraction(1, 10**30)
    X = np.array([[tie - nudge, tie + nudge], [tie + nudge, tie - nudge]], float)
    assert onnxruntime.InferenceSession(content).run(None, {"X": X})[0].tolist() == [0, 1]
    assert not is_proved(content, features=FEATURES, radius=1e-20)
