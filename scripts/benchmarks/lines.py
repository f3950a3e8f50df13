"""A line net's file beside the same float32 forward pass in NumPy."""

import numpy as np

import smnn_compile
from benchmarks.datasets import Source
from benchmarks.measure import heading, in_onnxruntime, microseconds, row
from smnn_compile.nets.lines.net import LineNet
from smnn_compile.nets.lines.stack import Stack


def small_nets(stack: Stack, inputs: np.ndarray) -> np.ndarray:
    """[nets, inputs, rows] → [nets, outputs, rows]"""
    hidden = stack.inner @ inputs
    hidden += stack.bias
    np.abs(hidden[:, : stack.folded], out=hidden[:, : stack.folded])
    return stack.outer @ hidden


def evidence(net: LineNet, X: np.ndarray) -> np.ndarray:
    z = (X - net.space.centre.astype(X.dtype)) * net.space.weights.astype(X.dtype)
    features = np.vstack([z.T, np.zeros(len(X), X.dtype)])
    values = small_nets(net.lines, features.take(net.features_on_lines, axis=0))
    inputs = (
        (stack, values.take(reads, axis=0).reshape(len(reads), -1, len(X)))
        for stack, reads in net.heads
    )
    scores = sum(small_nets(*pair).sum(axis=0) for pair in inputs).T + net.offset
    return scores if net.pieces == 1 else scores.reshape(len(X), net.k, -1).max(axis=2)


def measure(d: int, k: int, n: int) -> None:
    # Classes that cannot be learnt might give a constant net, whose weights are 0.
    rng = np.random.default_rng(1)
    y = rng.integers(k, size=n)
    X = (rng.normal(size=(k, d))[y] + rng.random((n, d))).astype(np.float32)
    model = smnn_compile.build(X, y, radius=0.01, net="lines", epochs=4)
    net = model.definition.net
    assert net.heads[0][0].outer.any(), "the net is constant"
    runs = in_onnxruntime(model.content), lambda rows: evidence(net, rows)
    for batch in (1, 256):
        ours, theirs = microseconds(runs, X[:512], batch)
        row(d, f"{k} × {net.pieces}", batch, ours, theirs, theirs / ours)


def run(_: Source) -> None:
    columns = "d", "Classes × pieces", "Batch", "µs", "NumPy µs, with no guard or band"
    heading("The line net", *columns, "NumPy ÷ ours")
    for d, k, n in ((16, 10, 512), (16, 26, 14_000), (64, 10, 512), (784, 10, 512)):
        measure(d, k, n)
