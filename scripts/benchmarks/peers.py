"""The default model beside the ONNX exports of LightGBM and of scikit-learn's models."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from lightgbm import LGBMClassifier
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import smnn_compile
from benchmarks.datasets import Source, Split
from benchmarks.measure import heading, in_onnxruntime, microseconds, row, timed

BATCHES = (1, 512)
PEERS = ("LightGBM", "forest", "1-NN", "MLP")


class Entry(NamedTuple):
    content: bytes
    build_seconds: float


def fitted_mlp(split: Split) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(StandardScaler(), MLPClassifier(random_state=0)).fit(split.X, split.y)


def entries(split: Split) -> dict[str, Entry]:
    X, y = split.X, split.y
    ours, seconds = timed(lambda: smnn_compile.build(X, y, radius=split.radius, scale="standard"))
    found = {"ours": Entry(ours.content, seconds)}

    trees, seconds = timed(lambda: LGBMClassifier(verbose=-1, n_jobs=1).fit(X, y))
    inputs = [("X", FloatTensorType([None, X.shape[1]]))]
    exported = convert_lightgbm(trees, initial_types=inputs, zipmap=False)
    # The converter states a batch of 1 for the label, and onnxruntime warns on every other.
    exported.graph.output[0].type.tensor_type.shape.dim[0].dim_param = "N"
    found["LightGBM"] = Entry(exported.SerializeToString(), seconds)

    fits = {
        "forest": lambda: RandomForestClassifier(100, random_state=0).fit(X, y),
        "1-NN": lambda: make_pipeline(StandardScaler(), KNeighborsClassifier(1)).fit(X, y),
        "MLP": lambda: fitted_mlp(split),
    }
    for name, fit in fits.items():
        model, seconds = timed(fit)
        last = model if name == "forest" else model[-1]
        options = {id(last): {"zipmap": False} | ({"optim": "cdist"} if name == "1-NN" else {})}
        exported = to_onnx(model, X[:1].astype(np.float32), options=options)
        found[name] = Entry(exported.SerializeToString(), seconds)
    return found


def run(source: Source) -> None:
    columns = [f"µs at {batch:,}" for batch in BATCHES]
    heading("Beside the peers", "Table", "Model", "Right %", *columns, "File kB", "Build s")
    ratios = {}
    for split in source.tables():
        rows, models = split.X_test.astype(np.float32), entries(split)
        runs = [in_onnxruntime(entry.content) for entry in models.values()]
        times = np.array([microseconds(runs, rows, batch) for batch in BATCHES])
        for (name, entry), answer, time in zip(models.items(), runs, times.T, strict=True):
            right = f"{100 * np.mean(answer(rows)[0] == split.y_test):.1f}"
            shown = f"**ours, radius {split.radius:g}**" if name == "ours" else name
            row(split.name, shown, right, *time, len(entry.content) / 1e3, entry.build_seconds)
        ratios[split.name] = (times[:, 1:] / times[:, :1])[::-1].ravel()

    columns = [f"{name}, {batch}" for batch in BATCHES[::-1] for name in PEERS]
    heading("The peer's time over ours, by batch", "Table", *columns)
    for name, gains in ratios.items():
        row(name, *gains)
    row("geometric mean", *np.exp(np.log(list(ratios.values())).mean(axis=0)))
