"""MNIST, unscaled, through the command."""

import tempfile
from pathlib import Path

import numpy as np

import smnn_compile
from benchmarks.datasets import Source
from benchmarks.measure import heading, process, row

CASES = [
    "--radius 153 --range 0:255",
    "--radius 805.8 --range 0:255",
    "--tolerance 25.5 --range 0:255",
    "--tolerance 76.5 --range 0:255",
    "--net lines --radius 153",
]


def run(source: Source) -> None:
    split = source.mnist()
    heading("MNIST", "Options", "Right %", "Build s", "Peak MB", "File MB")
    with tempfile.TemporaryDirectory() as folder:
        rows, path = Path(folder, "rows.npz"), Path(folder, "model.onnx")
        np.savez(rows, X=split.X, y=split.y)
        for case in CASES:
            costs = process("-m", "smnn_compile", "build", rows, *case.split(), "-o", path)
            right = smnn_compile.load(path).evaluate(split.X_test, split.y_test).accuracy
            row(f"`{case}`", f"{100 * right:.2f}", *costs, path.stat().st_size / 1e6)
