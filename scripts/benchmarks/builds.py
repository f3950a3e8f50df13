"""Default builds, one after another in one process."""

from functools import partial

import smnn_compile
from benchmarks.datasets import Source
from benchmarks.measure import heading, row, timed


def run(source: Source) -> None:
    heading("Default builds", "Table", "Radius", "Right %", "Vertices", "Ramps", "Seconds")
    total = 0.0
    for name, X, y, X_test, y_test, radius in source.tables():
        model, seconds = timed(partial(smnn_compile.build, X, y, radius=radius, scale="standard"))
        right = 100 * model.evaluate(X_test, y_test).accuracy
        facts = model.metadata
        row(name, radius, f"{right:.1f}", facts["vertices"], facts.get("curves", 0), seconds)
        total += seconds
    row("all", "", "", "", "", total)
