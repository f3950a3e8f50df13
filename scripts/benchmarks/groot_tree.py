"""Print, for each test row, whether GROOT's tree of depth 4 is right on the whole of its box.

It runs in an environment of its own, with NumPy 1: python groot_tree.py ROWS.npz
"""

import json
import sys
from typing import Any

import numpy as np
from groot.model import GrootTreeClassifier


def always_right(node: Any, low: np.ndarray, high: np.ndarray, y: int) -> bool:
    """Exact: it visits each leaf that the box reaches."""
    if node.is_leaf():
        return np.argmax(node.value) == y
    j, cut = node.feature, node.threshold
    left, right = high.copy(), low.copy()
    left[j], right[j] = min(high[j], cut), max(low[j], np.nextafter(cut, np.inf))
    return (low[j] > cut or always_right(node.left_child, low, left, y)) and (
        high[j] <= cut or always_right(node.right_child, right, high, y)
    )


def main(path: str) -> None:
    rows = np.load(path)
    # GROOT's authors scale each column to [0, 1].
    least, span = rows["X"].min(axis=0), np.ptp(rows["X"], axis=0)
    span[span == 0] = 1
    X, X_test = ((rows[key] - least) / span for key in ("X", "X_test"))
    t = rows["tolerances"] / span
    tree = GrootTreeClassifier(max_depth=4, attack_model=t.tolist(), random_state=0)
    root = tree.fit(X, rows["y"]).root_
    cases = zip(X_test, rows["y_test"], strict=True)
    print(json.dumps([bool(always_right(root, x - t, x + t, y)) for x, y in cases]))


if __name__ == "__main__":
    main(sys.argv[1])
