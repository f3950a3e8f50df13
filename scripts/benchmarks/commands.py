"""Each command as a whole process, on a small, a middling and a large table."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.datasets import Source
from benchmarks.measure import heading, process, row

SIZES = (1_000, 100_000, 1_000_000)
FEATURES = 20
PANDAS = "import sys, pandas; pandas.read_csv(sys.argv[1]).to_csv(sys.stdout, index=False)"
API = "import sys, numpy, smnn_compile as s; s.load(sys.argv[1]).predict(numpy.load(sys.argv[2]))"
ESTIMATOR = """
import sys, pandas
from smnn_compile.estimator import RobustClassifier
X = pandas.read_csv(sys.argv[1])
y = X.pop("label")
RobustClassifier(radius=0.5).fit(X, y).predict(X)
"""


def write_table(path: Path, n: int) -> None:
    """Five overlapping classes, of four clusters each."""
    rng = np.random.default_rng(1)
    centres, cluster = 0.8 * rng.standard_normal((20, FEATURES)), rng.integers(20, size=n)
    X = centres[cluster] + rng.standard_normal((n, FEATURES))
    header = ",".join([*(f"x{i}" for i in range(FEATURES)), "label"])
    np.savetxt(path, np.column_stack([X, cluster % 5]), "%.5g", ",", header=header, comments="")
    np.save(path.with_suffix(".npy"), X.astype(np.float32))


def jobs(table: Path) -> dict[str, list[object]]:
    model, tool = table.with_suffix(".onnx"), ["-m", "smnn_compile"]
    datasheet = ["--tolerance", 0.05, "--range=-9:9"]
    return {
        "`--help`": [*tool, "--help"],
        "`build`": [*tool, "build", table, "--radius", 0.5, "-o", model],
        "`build --tolerance --range --balance --explain`": [
            *tool,
            "build",
            table,
            *datasheet,
            "--balance",
            "--explain",
            "-o",
            f"{table}.onnx",
        ],
        "`prove`": [*tool, "prove", model],
        "`inspect`": [*tool, "inspect", model],
        "`predict`": [*tool, "predict", model, table],
        "`predict --explain`": [*tool, "predict", model, table, "--explain"],
        "pandas `read_csv` and `to_csv`": ["-c", PANDAS, table],
        "`load` and `predict` in Python": ["-c", API, model, table.with_suffix(".npy")],
        "The estimator's `fit` and `predict`": ["-c", ESTIMATOR, table],
        "`evaluate`": [*tool, "evaluate", model, table],
        "`verify`": [*tool, "verify", model, table],
        "`plot`": [*tool, "plot", model, table, "-o", table.with_suffix(".png")],
        "`export`": [*tool, "export", model, "-o", table.with_suffix("")],
        "`export --c`": [*tool, "export", model, "-o", table.with_suffix(""), "--c", "floats"],
        "`export --c --integer`": [
            *tool,
            "export",
            model,
            "-o",
            table.with_suffix(""),
            "--c",
            "integers",
            "--integer",
        ],
        "`sweep`": [*tool, "sweep", table],
    }


def run(_: Source) -> None:
    heading(f"Commands, on {FEATURES} features", "Command", *(f"{n:,} rows" for n in SIZES))
    with tempfile.TemporaryDirectory() as folder:
        tables = [Path(folder, f"{n}.csv") for n in SIZES]
        for table, n in zip(tables, SIZES, strict=True):
            write_table(table, n)
        for name in jobs(tables[0]):
            costs = (process(*jobs(table)[name]) for table in tables)
            row(name, *(f"{seconds:.2f} s, {peak:,.0f} MB" for seconds, peak in costs))
