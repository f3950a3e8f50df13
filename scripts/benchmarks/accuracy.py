"""The share of test rows that each net answers correctly, with standard scaling."""

import numpy as np

import smnn_compile
from benchmarks.datasets import Source, Split
from benchmarks.measure import heading, row, timed


def measure(split: Split, **options: object) -> tuple[float, str]:
    model, seconds = timed(
        lambda: smnn_compile.build(split.X, split.y, scale="standard", **options)
    )
    right = 100 * model.evaluate(split.X_test, split.y_test).accuracy
    return right, f"{right:.1f} ({seconds:.0f} s, {len(model.content) / 1e3:.0f} kB)"


def run(source: Source) -> None:
    columns = "Fitted vertices", "Line net"
    heading("Right %, with build time and file size", "Table", "Radius", *columns)
    shares = []
    for split in source.tables():
        found = [
            measure(split, radius=split.radius, vertices="fit"),
            measure(split, radius=split.radius, net="lines"),
        ]
        row(split.name, split.radius, *(text for _, text in found))
        shares.append([right for right, _ in found])
    row("mean", "", *(f"{mean:.2f}" for mean in np.mean(shares, axis=0)))
