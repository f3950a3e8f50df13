"""One table of cases drives the shape rules, the interpreter and the ONNX lowering."""

import numpy as np
import pytest

from smnn_compile.targets.onnx.emit import checker_complaint, emit
from smnn_compile.targets.onnx.tensors import (
    BATCH,
    Schedule,
    ShapeError,
    constant,
    interpret,
    ops,
    placeholder,
    to_text,
)
from tests.support import run_graph

ROWS = np.array([[1, -2, 4], [9, 9, 0.25]])
W = np.array([[1.0, 0], [0, 1], [2, 2]])
E = np.exp(ROWS)

CASES = {
    ops.add: (lambda x: ops.add(x, [1.0, 2, 3]), [[2, 0, 7], [10, 11, 3.25]]),
    ops.sub: (lambda x: ops.sub(1.0, x), [[0, 3, -3], [-8, -8, 0.75]]),
    ops.mul: (lambda x: ops.mul(x, x), [[1, 4, 16], [81, 81, 0.0625]]),
    ops.div: (lambda x: ops.div(9.0, x), [[9, -4.5, 2.25], [1, 1, 36]]),
    ops.maximum: (lambda x: ops.maximum(x, 2.0), [[2, 2, 4], [9, 9, 2]]),
    ops.absolute: (ops.absolute, [[1, 2, 4], [9, 9, 0.25]]),
    ops.sqrt: (lambda x: ops.sqrt(ops.relu(x)), [[1, 0, 2], [3, 3, 0.5]]),
    ops.relu: (ops.relu, [[1, 0, 4], [9, 9, 0.25]]),
    ops.clip: (lambda x: ops.clip(x, limit=1.5), [[1, -1.5, 1.5], [1.5, 1.5, 0.25]]),
    ops.greater: (lambda x: ops.greater(x, 1.0), [[0, 0, 1], [1, 1, 0]]),
    ops.at_most: (lambda x: ops.at_most(x, 1.0), [[1, 1, 0], [0, 0, 1]]),
    ops.both: (
        lambda x: ops.both(ops.greater(x, 0.0), ops.greater(5.0, x)),
        [[1, 0, 1], [0, 0, 1]],
    ),
    ops.either: (
        lambda x: ops.either(ops.greater(x, 5.0), ops.greater(0.0, x)),
        [[0, 1, 0], [1, 1, 0]],
    ),
    ops.put: (
        lambda x: ops.put(x, ops.argmin(x, axis=1, keep=True), ops.matmul(x, W[:, :1]), axis=1),
        [[1, 9, 4], [9, 9, 9.5]],
    ),
    ops.where: (lambda x: ops.where(ops.greater(x, 1.0), x, 7.0), [[7, 7, 4], [9, 9, 7]]),
    ops.cast: (lambda x: ops.cast(ops.greater(x, 1.0), dtype="int32"), [[0, 0, 1], [1, 1, 0]]),
    ops.equality_mask: (
        lambda x: ops.equality_mask(x, 9.0, dtype="float32"),
        [[0, 0, 0], [1, 1, 0]],
    ),
    ops.matmul: (lambda x: ops.matmul(x, W), [[9, 6], [9.5, 9.5]]),
    ops.affine: (lambda x: ops.affine(x, W, [1.0, 0]), [[10, 6], [10.5, 9.5]]),
    ops.normalize: (ops.normalize, ROWS / [[3], [18.25]]),
    ops.softmax: (ops.softmax, E / E.sum(axis=1, keepdims=True)),
    ops.reduce_sum: (lambda x: ops.reduce_sum(x, axis=1), [3, 18.25]),
    ops.reduce_min: (lambda x: ops.reduce_min(x, axis=1, keep=True), [[-2], [0.25]]),
    ops.reduce_max: (lambda x: ops.reduce_max(x, axis=1), [4, 9]),
    ops.argmin: (lambda x: ops.argmin(x, axis=1), [1, 2]),
    ops.argmax: (lambda x: ops.argmax(x, axis=1, keep=True), [[2], [0]]),
    ops.gather: (lambda x: ops.gather(W, ops.argmax(x, axis=1)), [[2, 2], [1, 0]]),
    ops.pick: (lambda x: ops.pick(x, ops.argmin(x, axis=1, keep=True), axis=1), [[-2], [0.25]]),
    ops.reshape: (lambda x: ops.reshape(x, shape=(3, 1)), ROWS[:, :, None]),
    ops.merge: (
        lambda x: ops.merge(ops.gather(ops.transpose(x), [[0, 1], [2, 0]]), axis=0),
        ROWS.T[[0, 1, 2, 0]],
    ),
    ops.transpose: (ops.transpose, ROWS.T),
    ops.concat: (lambda x: ops.concat(x, x, axis=1), np.hstack([ROWS, ROWS])),
    ops.cut: (lambda x: ops.cut(x, axis=1, start=1, stop=3), [[-2, 4], [9, 0.25]]),
}


def test_every_op_has_a_case():
    assert set(CASES) == set(ops.ALL)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("op", CASES, ids=lambda op: op.name)
def test_interpreter_and_runtime_give_the_value_and_the_type(op, dtype):
    build, expected = CASES[op]
    node = build(placeholder("X", dtype, 3))
    graph = Schedule({"out": node})
    assert checker_complaint(emit(graph, {})) is None
    for run in (lambda X: interpret(graph, X)["out"], lambda X: run_graph(graph)(X)["out"]):
        np.testing.assert_allclose(run(ROWS), expected, rtol=1e-6)
        for n in (0, 2):
            result = run(ROWS[:n])
            assert result.dtype == node.dtype
            assert result.shape == tuple(n if length == BATCH else length for length in node.shape)


@pytest.mark.parametrize(
    ("build", "problem"),
    [
        (lambda x: ops.add(x, [1.0, 2]), "do not broadcast"),
        (lambda x: ops.add(x, constant(1.0, "float64")), "differ in type"),
        (lambda x: ops.matmul(x, W.T), "inner lengths"),
        (lambda x: ops.reduce_sum(x, axis=0), "mix the rows"),
        (lambda x: ops.reshape(x, shape=(2,)), "sizes differ"),
        (lambda x: ops.gather(W, x), "not an integer"),
        (lambda x: ops.cut(x, axis=1, start=2, stop=4), "out of range"),
        (lambda x: ops.where(ops.greater(ops.matmul(x, W[:, :1]), 0.0), x, x), "result's shape"),
        (lambda x: Schedule({"out": ops.add(x, placeholder("Y", "float32", 3))}), "one input"),
    ],
)
def test_a_bad_node_fails_as_it_is_built(build, problem):
    with pytest.raises(ShapeError, match=problem):
        build(placeholder("X", "float32", 3))


def test_constants_cannot_change():
    source = np.ones(3)
    node = constant(source)
    source[0] = 5
    assert node.value[0] == 1
    with pytest.raises(ValueError, match="read-only"):
        node.value[0] = 2


def test_text_form():
    x = placeholder("X", "float32", 3)
    scores = ops.relu(ops.matmul(x, constant(W, "float32", "W"))).named("scores")
    assert to_text(Schedule({"p": ops.normalize(ops.add(scores, 0.5))})).splitlines() == [
        "graph(X: float32[N,3]):",
        "  W: float32[3,2] = constant",
        "  matmul: float32[N,2] = matmul(X, W)",
        "  scores: float32[N,2] = relu(matmul)",
        "  add: float32[N,2] = add(scores, 0.5)",
        "  p: float32[N,2] = normalize(add)",
        "  return p",
    ]


def test_the_interpreter_names_a_failing_node():
    index = ops.argmax(placeholder("X", "float32", 3), axis=1)
    with pytest.raises(IndexError, match="while computing out"):
        interpret(Schedule({"out": ops.gather(W[:1], index)}), ROWS)
