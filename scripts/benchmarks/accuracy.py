"""The share of test rows that the line net answers correctly, with standard scaling."""

import numpy as np

import smnn_compile
from benchmarks.datasets import Source
from benchmarks.measure import heading, row


def run(source: Source) -> None:
    heading("The line net", "Table", "Radius", "Right %")
    shares = []
    for name, X, y, X_test, y_test, radius in source.tables():
        model = smnn_compile.build(X, y, radius=radius, scale="standard", net="lines")
        shares.append(100 * model.evaluate(X_test, y_test).accuracy)
        row(name, radius, f"{shares[-1]:.1f}")
    row("mean", "", f"{np.mean(shares):.1f}")
