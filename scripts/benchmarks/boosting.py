"""Every table taken whole, beside LightGBM, with each column a little off."""

import numpy as np
from lightgbm import LGBMClassifier

from benchmarks.datasets import Source
from benchmarks.measure import heading, row
from smnn_compile import data
from smnn_compile.compiler.pipeline import compile_dataset
from smnn_compile.contract.options import Options
from smnn_compile.model import Model

DEVIATIONS = 0.01, 0.05
BINS = 10


def built(train: data.Dataset, deviations: float) -> Model:
    sizes = zip(train.features, np.nanstd(train.X, axis=0), strict=True)
    tolerance = {name: deviations * size for name, size in sizes if name not in train.categories}
    return compile_dataset(train, Options(tolerance=tolerance))


def calibration_error(model: Model, test: data.Dataset) -> float:
    """Among the answered rows, the mean gap between confidence and accuracy, in equal bins."""
    outputs = model.run(test.X)
    answered = outputs.label < len(test.classes)
    confidence = outputs.probabilities.max(axis=1)[answered]
    gaps = confidence - (outputs.label == test.y)[answered]
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, gaps)).sum() / answered.sum())


def measure(train: data.Dataset, test: data.Dataset) -> list[float]:
    near, far = (built(train, deviations) for deviations in DEVIATIONS)
    categories = [j for j, name in enumerate(train.features) if name in train.categories]
    peer = LGBMClassifier(verbose=-1, n_jobs=1)
    peer.fit(train.X, train.y, categorical_feature=categories)
    held = near.report["held_out"]
    return [
        np.mean(peer.predict(test.X) == test.y),
        np.mean(near.explain(test.X).guess == np.array(test.classes)[test.y]),
        np.mean(near.run(test.X).label == test.y),
        held["right"] / held["rows"],
        np.mean(far.run(test.X).label == test.y),
        calibration_error(near, test),
    ]


def run(source: Source) -> None:
    columns = "LightGBM", "Guess", "Right at ±0.01", "The report's", "Right at ±0.05"
    heading("Beside LightGBM, in percent", "Table", *columns, "Calibration error")
    found = []
    for name, splits in source.whole_tables():
        found.append(100 * np.mean([measure(*split) for split in splits], axis=0))
        row(name, *(f"{share:.1f}" for share in found[-1]))
    row("mean", *(f"{share:.1f}" for share in np.mean(found, axis=0)))
