"""The witness net on all rows, beside the 1-NN export and the machine's matrix product."""

import numpy as np
from skl2onnx import to_onnx
from sklearn.neighbors import KNeighborsClassifier

import smnn_compile
from benchmarks.datasets import Source
from benchmarks.measure import heading, in_onnxruntime, microseconds, row
from smnn_compile.targets.onnx.emit import emit
from smnn_compile.targets.onnx.tensors import Schedule, ops, placeholder

BATCH = 512


def measure(n: int, d: int) -> list[float]:
    rng = np.random.default_rng(1)
    y = rng.integers(10, size=n + BATCH)
    X = (rng.standard_normal((10, d))[y] + rng.standard_normal((len(y), d))).astype(np.float32)
    queries, X, y = X[:BATCH], X[BATCH:], y[BATCH:]
    neighbour = KNeighborsClassifier(1).fit(X, y)
    options = {id(neighbour): {"zipmap": False, "optim": "cdist"}}
    files = [smnn_compile.build(X, y, radius=r, vertices="all").content for r in (0, 0.5)]
    files.append(to_onnx(neighbour, X[:1], options=options).SerializeToString())
    files.append(emit(Schedule({"out": ops.matmul(placeholder("X", "float32", d), X.T)}), {}))
    plain, banded, theirs, product = microseconds(list(map(in_onnxruntime, files)), queries, BATCH)
    # The band takes a second product of the same size.
    return [
        plain,
        banded,
        theirs,
        2e-3 * n * d / product,
        100 * product / plain,
        200 * product / banded,
    ]


def run(_: Source) -> None:
    columns = "µs", "With band", "1-NN export", "Matmul GFLOP/s", "% of that rate", "With band"
    heading(f"The witness net, batch {BATCH}", "Rows", "d", *columns)
    for n, d in [(1_000, 16), (15_000, 16), (5_000, 64), (10_000, 784)]:
        row(n, d, *measure(n, d))
