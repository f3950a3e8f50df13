from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings

import smnn_compile
from smnn_compile.kinds import to_ir
from smnn_compile.targets.onnx.schedule import schedule
from smnn_compile.targets.onnx.tensors import (
    Schedule,
    constant,
    interpret,
    ops,
    optimize,
    passes,
    placeholder,
)
from tests.support import datasets

X = placeholder("X", "float32", 4)
ROWS = np.arange(12.0).reshape(3, 4) - 5
W = np.arange(16.0).reshape(4, 4)
COLUMN = constant(np.arange(40.0)[:, None], "float32")
PRODUCT = ops.matmul(X, W)


def size(graph):
    return len(graph.nodes), graph.constant_bytes


@pytest.mark.parametrize(
    ("rewrite", "node"),
    [
        (passes.fold_constants, ops.matmul(X, ops.mul(constant(W, "float32"), 2.0))),
        (passes.share_subexpressions, ops.add(ops.matmul(X, W), ops.matmul(X, W))),
        (passes.fuse_affine, ops.add(PRODUCT, W[0])),
        (passes.simplify, ops.mul(X, np.full(4, 3.0))),
        (passes.simplify, ops.relu(ops.reshape(ops.reshape(X, shape=(2, 2)), shape=(4,)))),
    ],
)
def test_a_pass_shrinks_the_graph_and_keeps_its_values(rewrite, node):
    before = Schedule({"out": node})
    after = rewrite(before)
    assert size(after) < size(before)
    np.testing.assert_array_equal(interpret(after, ROWS)["out"], interpret(before, ROWS)["out"])


@pytest.mark.parametrize(
    ("rewrite", "node"),
    [
        # The table would be larger than what it is made from.
        (
            passes.fold_constants,
            ops.gather(ops.add(COLUMN, np.arange(40.0)), ops.argmax(X, axis=1)),
        ),
        (passes.share_subexpressions, ops.add(ops.clip(X, limit=1.0), ops.clip(X, limit=2.0))),
        # The product would be computed twice.
        (passes.fuse_affine, ops.mul(ops.add(PRODUCT, W[0]), PRODUCT)),
        # Multiplying the matrices together would round differently.
        (optimize, ops.matmul(PRODUCT, W.T)),
        # The constant gives the result its width.
        (passes.simplify, ops.mul(ops.reduce_sum(X, axis=1, keep=True), np.ones(4))),
    ],
)
def test_a_pass_leaves_alone_what_it_must(rewrite, node):
    graph = Schedule({"out": node})
    assert size(rewrite(graph)) == size(graph)


@settings(max_examples=10)
@given(datasets(dimensions=(2, 7)))
def test_optimizing_a_real_net_changes_no_bit(data):
    rows, y = data
    net = smnn_compile.build(rows, y, radius=0.05, vertices="all").definition.net
    with mock.patch("smnn_compile.targets.onnx.schedule.optimize", lambda graph: graph):
        before = schedule(to_ir(net))
    after = optimize(before)
    assert size(after) < size(before)
    np.testing.assert_equal(interpret(after, rows + 0.01), interpret(before, rows + 0.01))


@pytest.mark.parametrize(
    ("width", "shape", "transposed"),
    [(4, (20,), True), (30, (4, 5), True), (30, (3,), False), (400, (20,), False)],
)
def test_many_columns_are_gathered_as_rows(width, shape, transposed):
    rng = np.random.default_rng(0)
    rows, index = rng.random((3, width), "float32"), rng.integers(width, size=shape)
    taken = ops.gather(placeholder("X", "float32", width), constant(index), axis=1)
    after = passes.transpose_gathers(Schedule({"out": taken}))
    assert any(node.op is ops.transpose for node in after.nodes) == transposed
    np.testing.assert_array_equal(interpret(after, rows)["out"], rows[:, index])
