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


def measure(d: int, batch: int) -> list[float]:
    rng = np.random.default_rng(1)
    X, y = rng.random((512, d), np.float32), rng.integers(10, size=512)
    model = smnn_compile.build(X, y, radius=0.01, net="lines", epochs=1)
    runs = in_onnxruntime(model.content), lambda rows: evidence(model.definition.net, rows)
    ours, theirs = microseconds(runs, X, batch)
    return [ours, theirs, theirs / ours]


def run(_: Source) -> None:
    heading("The line net", "d", "Batch", "µs", "NumPy µs, with no guard or band", "NumPy ÷ ours")
    for d in (16, 64, 784):
        for batch in (1, 256):
            row(d, batch, *measure(d, batch))
