"""The Delaunay net on all rows, beside SciPy's LinearNDInterpolator, 4,096 rows a call."""

import numpy as np
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial import Delaunay

import smnn_compile
from benchmarks.datasets import Source
from benchmarks.measure import heading, in_onnxruntime, microseconds, row, timed

BATCH, QUERIES = 4096, 4 * 4096
# Points, dimension, layout and labels. Random labels leave no two simplices alike: the worst case.
CASES = [
    (5_000, 2, "clustered", "random"),
    (8_000, 2, "uniform", "random"),
    (40_000, 2, "uniform", "random"),
    (500_000, 2, "uniform", "smooth"),
    (500_000, 2, "clustered", "smooth"),
    (5_000, 3, "uniform", "smooth"),
    (5_000, 3, "clustered", "random"),
    (40_000, 3, "uniform", "smooth"),
    (40_000, 3, "uniform", "random"),
    (500_000, 3, "clustered", "smooth"),
    (5_000, 4, "uniform", "smooth"),
    (20_000, 4, "clustered", "smooth"),
]


def points(n: int, d: int, layout: str, rng: np.random.Generator) -> np.ndarray:
    if layout == "uniform":
        return rng.random((n, d), np.float32)
    centres, widths, which = (
        rng.random((12, d)),
        10 ** rng.uniform(-2, -1, 12),
        rng.integers(12, size=n),
    )
    return (centres[which] + widths[which, None] * rng.standard_normal((n, d))).astype(np.float32)


def measure(n: int, d: int, layout: str, labels: str) -> list[object]:
    rng = np.random.default_rng(1)
    queries, X = np.split(points(QUERIES + n, d, layout, rng), [QUERIES])
    smooth = np.digitize(np.sin(6 * X[:, 0]) + np.cos(4 * X[:, 1]), [-0.5, 0.5])
    y = smooth if labels == "smooth" else rng.integers(3, size=n)

    def build(**options: object) -> bytes:
        return smnn_compile.build(X, y, vertices="all", **options).content

    triangulation, their_seconds = timed(lambda: Delaunay(X))
    content, seconds = timed(lambda: build(radius=0))
    runs = [in_onnxruntime(content), LinearNDInterpolator(triangulation, np.eye(3)[y])]
    if compared := layout == "uniform" and n <= 40_000 and d <= 3:
        runs.append(in_onnxruntime(build(radius=n ** (-1 / d))))
    plain, theirs, *banded = microseconds(runs, queries, BATCH)
    forms: list[object] = ["–", "–"]
    if compared:
        # A full batch of the dense form would take gigabytes, and be no faster.
        [dense] = microseconds([in_onnxruntime(build(radius=0, form="dense"))], queries, 64)
        forms = [banded[0] / plain, dense / plain]
    return [plain, theirs, theirs / plain, *forms, seconds, their_seconds, len(content) / 1e6]


def run(_: Source) -> None:
    columns = (
        "µs",
        "SciPy µs",
        "SciPy ÷ ours",
        "Band ÷ plain",
        "Dense ÷ plain",
        "Build s",
        "SciPy s",
        "MB",
    )
    heading("The Delaunay net at radius 0", "Points", "d", "Layout", "Labels", *columns)
    smnn_compile.build([[0], [1]], [0, 1], radius=0)  # so that no build pays for the imports
    for case in CASES:
        row(*case, *measure(*case))
