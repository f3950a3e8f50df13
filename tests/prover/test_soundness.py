"""Files made to get a false proof, or to exhaust the prover: one small net, changed."""

import tracemalloc

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from smnn_compile import prover

METADATA = {
    "features": ["a"],
    "classes": ["low", "high", "unknown"],
    "radius": 0.1,
    "norm": 2,
    "scale": "none",
}


class Net:
    """Vertices at −1 and 1 on a line. A test overrides one step."""

    def __init__(self):
        self.nodes, self.constants = [], []

    def op(self, op, *inputs, **attributes):
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        self.nodes.append(helper.make_node(op, names, [f"n{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, value):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def doubled(self, x, times):
        for _ in range(times):
            x = self.op("Concat", x, x, axis=1)
        return x

    def features(self):
        return "X"

    def planes(self):
        return [[2.0, -2.0], [1.0, 1.0]]

    def spans(self):
        return [[-100.0, 0.3], [0.3, -100.0]]

    def case(self, values):
        return self.op("ArgMin", values, axis=1)

    def least(self, clearances):
        return self.op("ReduceMin", clearances, axes=[1])

    def nearest(self, own, case):
        return own

    def content(self):
        op = self.op
        offsets = op("Sub", self.features(), [0.0])
        sane = op("LessOrEqual", op("Abs", offsets), 8.0)
        z = op("Gemm", op("Where", sane, offsets, 8.0), [[1.0, 0.0]], [0.0, 1.0])
        inside = op("Greater", 4.0, op("MatMul", op("Mul", z, z), [[1.0], [0.0]]))
        values = op("MatMul", z, self.planes())
        case = self.case(values)
        spans = op("Gather", self.spans(), op("Reshape", case, [0]))
        nearest = self.nearest(op("GatherElements", values, case, axis=1), case)
        clear = op("Greater", self.least(op("Sub", values, spans)), nearest)
        label = op("Where", op("And", inside, clear), op("Gather", [0, 1], case), 2)
        return self.finished(op("Reshape", label, [0]))

    def finished(self, label):
        graph = helper.make_graph(
            [*self.nodes, helper.make_node("Identity", [label], ["label"])],
            "net",
            [helper.make_tensor_value_info("X", TensorProto.DOUBLE, ["N", 1])],
            [helper.make_tensor_value_info("label", TensorProto.INT64, ["N"])],
            self.constants,
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
        return model.SerializeToString()


def is_proved(content, **changes):
    try:
        return prover.prove(content, METADATA | changes).proved
    except prover.BadFileError:
        return False


def labels(content, *xs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(content, options)
    return session.run(None, {"X": np.array(xs)[:, None]})[0].tolist()


def test_the_plain_net_is_proved_up_to_the_width_of_its_band():
    content = Net().content()
    assert labels(content, -0.08, -0.07, 0.07, 0.08) == [0, 2, 2, 1]
    assert prover.prove(content, METADATA).multiple == pytest.approx(1.5)


class CopyHiddenByABroadcast(Net):
    """The feature is the second copy of X, where a count of one copy would find the gap's flag."""

    def features(self):
        op = self.op
        present = op("Or", op("LessOrEqual", "X", 0.0), op("LessOrEqual", 0.0, "X"))
        twice = op("Where", present, "X", [0.0, 0.0])
        cells = op("Concat", twice, op("Cast", present, to=TensorProto.DOUBLE), axis=1)
        return op("Gather", cells, [1], axis=1)

    def spans(self):
        return [[-100.0, 1e-6], [1e-6, -100.0]]


class TermsHiddenByABroadcast(Net):
    """Half of a doubled op has the constant's five columns, so its sum is 0.3 and not 0.06."""

    def spans(self):
        op, column = self.op, self.constant([[0.03]])
        both = op("Add", op("Concat", column, column, axis=0), np.full((2, 5), 0.03))
        total = op("ReduceSum", op("Slice", both, [0], [1], [0]), [1])
        return op("Sub", super().spans(), total)


class CoefficientThatUnderflows(Net):
    """The factors' product is 0 in float64, and yet the term comes to 0.3."""

    def nearest(self, own, case):
        term = self.op("Gather", [3e299, 3e299], case)
        for factor in (1e-200, 1e-200, 1e100):
            term = self.op("Mul", term, factor)
        return self.op("Sub", own, term)


@pytest.mark.parametrize(
    "net", [CopyHiddenByABroadcast, TermsHiddenByABroadcast, CoefficientThatUnderflows]
)
def test_a_net_that_breaks_the_promise_is_not_proved(net):
    content = net().content()
    assert labels(content, -0.01, 0.01) == [0, 1]
    assert not is_proved(content)


def sign_of_x():
    net = Net()
    return net.finished(net.op("ArgMax", net.op("MatMul", "X", [[-1.0, 1.0]]), axis=1, keepdims=0))


def test_one_class_does_not_excuse_a_range_that_the_graph_ignores():
    content = sign_of_x()
    assert labels(content, -5.0) == [0]
    assert not is_proved(content, classes=["low", "unknown"], range={"a": [-1, 1]})


def test_a_class_cannot_stand_in_for_unknown():
    content = sign_of_x()
    assert is_proved(content, classes=["low", "unknown"])
    assert not is_proved(content, classes=["low", "high"])


@pytest.mark.parametrize(
    "changes",
    [
        {"radius": 1, "categories": "cat"},
        {"radius": 1, "categories": {"a": None}},
        {"range": {"A": [0, 1]}},
        {"radius": 2, "norm": "inf", "tolerance": {"a": False}},
        {"radius": 2, "norm": "inf", "tolerance": {"a": 0.01, "b": 1}},
        {"norm": True},
    ],
)
def test_metadata_that_could_be_misread_is_refused(changes):
    with pytest.raises(prover.BadFileError):
        prover.prove(Net().content(), METADATA | changes)


class ManyCells(Net):
    def features(self):
        wide = self.doubled("X", 25)
        for _ in range(4):
            self.op("Add", wide, wide)
        return self.op("Slice", wide, [0], [1], [1])


class ManyClearances(Net):
    def least(self, clearances):
        least = super().least(self.doubled(clearances, 13))
        return super().least(self.op("Gather", least, np.zeros(2**11, int), axis=1))


class ManyAxes(Net):
    def features(self):
        x = self.constant([[0]])
        for _ in range(16):
            x = self.op("Gather", x, x)
        return "X"


@pytest.mark.parametrize("net", [ManyCells, ManyClearances, ManyAxes])
def test_a_small_file_cannot_take_much_memory(net):
    content = net().content()
    tracemalloc.start()
    try:
        assert not is_proved(content)
        assert tracemalloc.get_traced_memory()[1] < 10**8
    finally:
        tracemalloc.stop()
