"""Small radii: the guess beside a forest, the report beside the test rows, and unscaled columns."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import smnn_compile
from benchmarks.datasets import Source
from benchmarks.measure import heading, row


def run(source: Source) -> None:
    columns = "Right", "The report's right", "Guess", "Forest", "Right at radius 10⁻⁶, unscaled"
    heading("At radius 0.1 in standard deviations, in percent", "Table", *columns)
    found = []
    for name, X, y, X_test, y_test, _ in source.tables():
        model = smnn_compile.build(X, y, radius=0.1, scale="standard", explain=True)
        outputs, held = model.run(X_test), model.report["held_out"]
        shares = [
            np.mean(outputs.label == y_test),
            held["right"] / held["rows"],
            np.mean(outputs.guess == y_test),
            RandomForestClassifier(100, random_state=0).fit(X, y).score(X_test, y_test),
            smnn_compile.build(X, y, radius=1e-6).evaluate(X_test, y_test).accuracy,
        ]
        found.append(100 * np.array(shares))
        row(name, *found[-1])
    row("mean", *np.mean(found, axis=0))
