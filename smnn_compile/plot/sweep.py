"""A sweep's results, against the radius or the size."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from smnn_compile.plot import figures

OUTCOMES = {"right": figures.PALETTE[0], "unknown": "0.55", "wrong": figures.PALETTE[5]}


def draw(report: Mapping[str, Any], path: Path) -> None:
    varied = report["varied"]
    groups = [
        list(group) for _, group in itertools.groupby(report["results"], lambda r: r["scale"])
    ]
    with figures.drawing(path, (1.5 + 4.5 * len(groups), 4)) as figure:
        plots = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
        for plot, results in zip(plots, groups, strict=True):
            # Radii and sizes grow by factors, so they are spaced evenly.
            places = range(len(results))
            plot.set_xticks(places, [f"{result[varied]:g}" for result in results])
            for outcome, colour in OUTCOMES.items():
                shares = [100 * result[outcome] / result["rows"] for result in results]
                plot.plot(places, shares, "o-", color=colour, label=outcome)
            recalls = [100 * result["mean_recall"] for result in results]
            plot.plot(places, recalls, "s--", color=figures.PALETTE[2], ms=4, label="mean recall")
            constant = results[0]["constant"]
            level = 100 * constant["right"] / constant["rows"]
            plot.axhline(level, color=OUTCOMES["right"], ls=":", label="right, if constant")
            units = f", with --scale {results[0]['scale']}" if varied == "radius" else ""
            plot.set(xlabel=varied + units, ylim=(-2, 102))
            plot.grid(alpha=0.3)
        plots[0].set_ylabel("% of held-out rows")
        plots[-1].legend(loc=2, bbox_to_anchor=(1, 1), frameon=False)
