"""The data to measure on."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from sklearn import datasets
from sklearn.preprocessing import scale

from smnn_compile import data
from smnn_compile.geometry.neighbours import RivalSearch


class Split(NamedTuple):
    name: str
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    radius: float = 0.0  # in standard deviations


class Source(NamedTuple):
    folder: Path | None
    radii: dict[str, float]
    vertices: dict[str, float] | None = None
    cache: Path | None = None

    def tables(self) -> Iterator[Split]:
        """Three quarters of each table, shuffled with seed 0, train. The rest test."""
        for name, X, y in self._whole():
            order = np.random.default_rng(0).permutation(len(y))
            train, test = np.split(order, [len(y) * 3 // 4])
            radius = self.radii[name] if self.radii else _usual_radius(X[train], y[train])
            yield Split(name, X[train], y[train], X[test], y[test], radius)

    def mnist(self) -> Split:
        for folder in [self.folder, self.folder.parent] if self.folder else []:
            if (folder / "mnist-train.npz").exists():
                train, test = (np.load(folder / f"mnist-{part}.npz") for part in ("train", "test"))
                return Split("MNIST", train["X"], train["y"], test["X"], test["y"])
        raise click.UsageError("Name a folder with mnist-train.npz and mnist-test.npz.")

    def _whole(self) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        if self.folder is None:
            made = {
                "wine": datasets.load_wine(return_X_y=True),
                "digits": datasets.load_digits(return_X_y=True),
                "moons": datasets.make_moons(6000, noise=0.25, random_state=0),
                "blobs": datasets.make_classification(
                    8000, n_informative=8, n_classes=5, random_state=0
                ),
            }
            yield from ((name, *made[name]) for name in self.radii or made)
            return
        for name in self.radii or sorted(path.stem for path in self.folder.glob("*.csv")):
            dataset = data.read_dataset(self.folder / f"{name}.csv")
            yield name, dataset.X, dataset.y


def _usual_radius(X: np.ndarray, y: np.ndarray) -> float:
    """A quarter of the median distance from a training row to another class."""
    gaps = RivalSearch(scale(X), y).of(np.arange(min(len(y), 500))).distance
    return float(f"{np.median(gaps) / 4:.1g}")
