"""MNIST, unscaled, with default options, through the command."""

import tempfile
from pathlib import Path

import numpy as np

import smnn_compile
from benchmarks.datasets import Source
from benchmarks.measure import heading, process, row

CASES = [("simplicial", 153), ("simplicial", 805.8), ("lines", 0), ("lines", 153)]


def run(source: Source) -> None:
    split = source.mnist()
    heading("MNIST", "Net", "Radius", "Right %", "Build s", "Peak MB", "File MB")
    with tempfile.TemporaryDirectory() as folder:
        rows, path = Path(folder, "rows.npz"), Path(folder, "model.onnx")
        np.savez(rows, X=split.X, y=split.y)
        for net, radius in CASES:
            costs = process(
                "-m", "smnn_compile", "build", rows, "--net", net, "--radius", radius, "-o", path
            )
            right = smnn_compile.load(path).evaluate(split.X_test, split.y_test).accuracy
            row(net, str(radius), f"{100 * right:.2f}", *costs, path.stat().st_size / 1e6)
