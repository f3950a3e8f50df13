"""The curve that each numeric column passes through."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from smnn_compile.geometry.curves import Curves
from smnn_compile.geometry.space import Space
from smnn_compile.plot import figures

MOST_PANELS = 36
OVERHANG = 0.1  # of the extent of a curve and most rows, shown beyond each end


def draw(
    curves: Curves, space: Space, names: Sequence[str], path: Path, X: np.ndarray | None
) -> None:
    """A panel for each feature, with any rows as a histogram behind it."""
    numeric = np.flatnonzero(~space.indicators)
    shown = numeric[np.linspace(0, len(numeric) - 1, min(len(numeric), MOST_PANELS)).astype(int)]
    across = math.ceil(math.sqrt(len(shown)))
    down = math.ceil(len(shown) / across)
    rows = np.empty((0, space.d)) if X is None else space.encode(X)
    with figures.drawing(path, (3 * across, 2.2 * down), names) as figure:
        figure.set_layout_engine("constrained")
        for place, j in enumerate(shown):
            knots, levels = curves.outline(j)
            shares = levels / curves.top[j]
            cells = rows[np.isfinite(rows[:, j]), j]
            shown_part = np.append(knots, np.quantile(cells, [0.05, 0.95]) if len(cells) else [])
            ends = np.sort(shown_part)[[0, -1]] + OVERHANG * np.ptp(shown_part) * np.array([-1, 1])
            plot = figure.add_subplot(down, across, place + 1)
            counts, edges = np.histogram(cells, 40, tuple(ends))
            plot.stairs(counts / max(counts.max(), 1), edges, fill=True, color="0.86")
            plot.plot([ends[0], *knots, ends[1]], [0, *shares, 1], color=figures.PALETTE[0])
            plot.set(xlabel=figures.legible(names[space.source[j]]), yticks=[])
        some = (
            f", for {len(shown)} of {len(numeric):,} columns" if len(shown) < len(numeric) else ""
        )
        figure.suptitle(f"The model's curves{some}: it is most sensitive where one is steep")
