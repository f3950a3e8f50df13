"""The default model beside scikit-learn's models and their ONNX exports."""

import pickle
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import smnn_compile
from benchmarks.datasets import Source, Split
from benchmarks.measure import heading, in_onnxruntime, microseconds, process, row, timed

BATCHES = (1, 512)
# Load a model and answer 512 rows, in a process of its own.
_LOADERS = {
    True: "import onnxruntime as o; o.InferenceSession(a[1]).run(None, {'X': numpy.load(a[2])})",
    False: "import pickle; pickle.load(open(a[1], 'rb')).predict(numpy.load(a[2]))",
}


class Entry(NamedTuple):
    name: str
    content: bytes
    is_onnx: bool
    build_seconds: float

    def load(self) -> Callable[[np.ndarray], np.ndarray]:
        if not self.is_onnx:
            return pickle.loads(self.content).predict
        run = in_onnxruntime(self.content)
        return lambda X: run(X)[0]


def fitted_mlp(split: Split) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(StandardScaler(), MLPClassifier(random_state=0)).fit(split.X, split.y)


def entries(split: Split) -> Iterator[Entry]:
    X, y = split.X, split.y
    ours, seconds = timed(lambda: smnn_compile.build(X, y, radius=split.radius, scale="standard"))
    yield Entry(f"**ours, radius {split.radius:g}**", ours.content, True, seconds)
    peers = {
        "1-NN": lambda: make_pipeline(StandardScaler(), KNeighborsClassifier(1)).fit(X, y),
        "forest": lambda: RandomForestClassifier(100, random_state=0).fit(X, y),
        "MLP": lambda: fitted_mlp(split),
    }
    for name, fit in peers.items():
        model, seconds = timed(fit)
        last = model[-1] if name != "forest" else model
        options = {id(last): {"zipmap": False} | ({"optim": "cdist"} if name == "1-NN" else {})}
        exported = to_onnx(model, X[:1].astype(np.float32), options=options).SerializeToString()
        yield Entry(f"{name} export", exported, True, seconds)
        yield Entry(f"{name} `predict`", pickle.dumps(model), False, seconds)


def peak_megabytes(entry: Entry, X: np.ndarray) -> float:
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "model"), Path(folder, "rows.npy")
        paths[0].write_bytes(entry.content)
        np.save(paths[1], X)
        return process(
            "-c", f"import numpy; from sys import argv as a; {_LOADERS[entry.is_onnx]}", *paths
        )[1]


def run(source: Source) -> None:
    columns = [f"µs at {batch:,}" for batch in BATCHES] + [
        "File kB",
        "Load ms",
        "Peak MB",
        "Build s",
    ]
    heading("Beside the peers", "Table", "Model", "Right %", *columns)
    ratios = {}
    for split in source.tables():
        rows, models = split.X_test.astype(np.float32), list(entries(split))
        predictors, loads = zip(*(timed(entry.load) for entry in models), strict=True)
        times = np.transpose([microseconds(predictors, rows, batch) for batch in BATCHES])
        found = {}
        for entry, predict, load, time in zip(models, predictors, loads, times, strict=True):
            right = f"{100 * np.mean(predict(rows) == split.y_test):.1f}"
            size, peak = len(entry.content) / 1e3, peak_megabytes(entry, rows[:512])
            row(split.name, entry.name, right, *time, size, load * 1e3, peak, entry.build_seconds)
            found[entry.name] = np.array([time[0], time[1], size])
        ours, forest = next(iter(found.values())), found["forest export"]
        fastest = min(found["1-NN export"][1], forest[1])
        gains = fastest / ours[1], found["MLP export"][1] / ours[1], *(forest / ours)[[0, 2]]
        ratios[split.name] = gains

    columns = "1-NN or forest, batch 512", "MLP, batch 512", "Forest, batch 1", "Forest's file"
    heading("The export's time or size, over ours", "Table", *columns)
    for name, gains in ratios.items():
        row(name, *gains)
    row("geometric mean", *np.exp(np.log(list(ratios.values())).mean(axis=0)))
