"""A real table with a rare class, beside logistic regression: the mean of five splits."""

from collections.abc import Iterator

import click
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.datasets import Source
from benchmarks.measure import heading, row
from smnn_compile import data
from smnn_compile.compiler.pipeline import compile_dataset
from smnn_compile.contract.options import Options
from smnn_compile.model import Model

RARE = "pc1", "defects"
SPLITS = 5


def builds(
    source: Source, name: str, label: str, **options: bool
) -> Iterator[tuple[Model, data.Dataset, data.Dataset]]:
    """A model for each split, with its training rows and its test rows."""
    folders = [source.folder, source.folder.parent / "mixed"] if source.folder else []
    if not (paths := [path for f in folders if (path := f / f"{name}.csv").exists()]):
        raise click.UsageError(f"Name a folder with {name}.csv, or one beside mixed/.")
    dataset = data.read_dataset(paths[0], data.Selection(label=label))
    for seed in range(SPLITS):
        order = np.random.default_rng(seed).permutation(len(dataset.y))
        train, test = map(dataset.take, np.split(order, [len(order) * 3 // 4]))
        yield compile_dataset(train, Options(radius=0.1, scale="standard", **options)), train, test


def rare_class(model: Model, train: data.Dataset, test: data.Dataset, balance: bool) -> list[float]:
    """Ours and logistic regression's mean recall, then their AUC. An unknown row scores ½."""
    weights = "balanced" if balance else None
    peer = make_pipeline(StandardScaler(), LogisticRegression(class_weight=weights, max_iter=1000))
    peer.fit(train.X, train.y)
    outputs = model.run(test.X)
    label, shares = outputs.label, outputs.probabilities
    return [
        100 * np.mean([np.mean(label[test.y == c] == c) for c in (0, 1)]),
        100 * balanced_accuracy_score(test.y, peer.predict(test.X)),
        roc_auc_score(test.y, shares[:, 1] + shares[:, 2] / 2),
        roc_auc_score(test.y, peer.decision_function(test.X)),
    ]


def run(source: Source) -> None:
    heading(f"A rare class: {RARE[0]}", "`--balance`", "Mean recall", "Logistic", "AUC", "Logistic")
    for balance in (False, True):
        found = [rare_class(*built, balance) for built in builds(source, *RARE, balance=balance)]
        row("yes" if balance else "no", *np.mean(found, axis=0))
