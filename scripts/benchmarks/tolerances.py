"""With each column a little off: our proved accuracy, beside a forest's and a robust tree's."""

import json
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import smnn_compile
from benchmarks.datasets import Source, Split
from benchmarks.forest_attack import survives
from benchmarks.measure import heading, row, timed

DEVIATIONS = 0.05
MOST_ATTACKED = 1000
GROOT = Path(__file__).parents[2] / ".runtimes" / "groot"
GROOT_NEEDS = ("groot-trees==0.0.17", "numpy<2", "scikit-learn<1.6")


@cache
def groot_python() -> Path:
    python = GROOT / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", GROOT], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", *GROOT_NEEDS], check=True)
    return python


def groot_survives(split: Split, tolerances: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        path, (_, X, y, X_test, y_test, _) = Path(folder, "rows.npz"), split
        np.savez(path, X=X, y=y, X_test=X_test, y_test=y_test, tolerances=tolerances)
        command = [groot_python(), "-I", Path(__file__).with_name("groot_tree.py"), path]
        printed = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True).stdout
    return np.array(json.loads(printed))


def run(source: Source) -> None:
    columns = "Ours, proved", "GROOT, exact", "Rows attacked", "Ours on those", "Forest, attacked"
    title = f"Right %, with each column off by ±{DEVIATIONS} standard deviations"
    heading(title, "Table", *columns, "Forest, clean", "Build s", "Attack s")
    shares = []
    for split in source.tables():
        tolerances = DEVIATIONS * split.X.std(axis=0)
        by_column = dict(enumerate(tolerances, start=1))
        model, build = timed(partial(smnn_compile.build, split.X, split.y, tolerance=by_column))
        ours = model.predict(split.X_test) == split.y_test.astype(str)
        groot = groot_survives(split, tolerances) if len(np.unique(split.y)) == 2 else None

        # The test rows are shuffled already.
        X, y = split.X_test[:MOST_ATTACKED], split.y_test[:MOST_ATTACKED]
        forest = RandomForestClassifier(100, random_state=0).fit(split.X, split.y)
        kept, attack = timed(partial(survives, forest, X, y, tolerances))
        shares.append([ours[: len(y)].mean(), kept.mean(), forest.score(X, y)])
        whole = percent(ours.mean()), "" if groot is None else percent(groot.mean())
        row(split.name, *whole, len(y), *map(percent, shares[-1]), build, attack)
    row("mean", "", "", "", *map(percent, np.mean(shares, axis=0)), "", "")


def percent(share: float) -> str:
    return f"{100 * share:.1f}"
