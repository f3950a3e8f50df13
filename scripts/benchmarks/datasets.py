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

MOST_ROWS = 20_000
# Of the tables whose label is not called that.
LABELS = {
    "cells": "class",
    "creditcard": "card",
    "diamonds": "cut",
    "german": "risk",
    "hypothyroid": "diagnosis",
    "pc1": "defects",
    "spam": "type",
    "titanic": "survived",
}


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
    cache: Path | None = None
    splits: int = 1

    def tables(self) -> Iterator[Split]:
        """Three quarters of each table, shuffled with seed 0, train. The rest test."""
        for name, X, y in self._whole():
            order = np.random.default_rng(0).permutation(len(y))
            train, test = np.split(order, [len(y) * 3 // 4])
            radius = self.radii[name] if self.radii else _usual_radius(X[train], y[train])
            yield Split(name, X[train], y[train], X[test], y[test], radius)

    def whole_tables(self) -> Iterator[tuple[str, list[tuple[data.Dataset, data.Dataset]]]]:
        """The training and test rows of each split, with the tables of a folder mixed/ too."""
        if self.folder is None:
            raise click.UsageError("Name a folder of CSV files.")
        paths = [
            *sorted(self.folder.glob("*.csv")),
            *sorted(self.folder.parent.glob("mixed/*.csv")),
        ]
        for path in (path for path in paths if not self.radii or path.stem in self.radii):
            table = data.read_dataset(path, data.Selection(label=LABELS.get(path.stem)))
            splits = []
            for seed in range(self.splits):
                order = np.random.default_rng(seed).permutation(len(table.y))[:MOST_ROWS]
                train, test = map(table.take, np.split(order, [len(order) * 3 // 4]))
                splits.append((train, test))
            yield path.stem, splits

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
