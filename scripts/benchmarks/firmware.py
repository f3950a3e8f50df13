"""Our C beside emlearn's forest and MLP, on an emulated Cortex-M4F, M0 and AVR."""

from collections.abc import Iterable

import numpy as np

from benchmarks import firmware_models as models
from benchmarks.datasets import Source, Split
from benchmarks.firmware_board import CORES, measure
from benchmarks.measure import heading, row

FORESTS = [(trees, depth) for trees in (1, 3, 10) for depth in (3, 4, 6, 8, 10, None)]
UNITS = (2, 4, 8, 16, 32, 64)
NEARLY = 0.005  # a peer that is right this much less often is still our equal
UNO_FLASH, UNO_RAM = 32_256, 2048


def right(code: models.Code, split: Split) -> float:
    return float(np.mean(code.labels == split.y_test))


def smallest_equal(codes: Iterable[models.Code], split: Split, ours: models.Code) -> models.Code:
    """The first that is about as often right as ours, or else the best."""
    tried = []
    for code in codes:
        if right(code, split) >= right(ours, split) - NEARLY:
            return code
        tried.append(code)
    return max(tried, key=lambda code: right(code, split))


def run(source: Source) -> None:
    columns = [f"{core} {what}" for what in ("flash", "RAM") for core in CORES]
    columns += ["M4F instructions", "M0 instructions", "AVR cycles", "Fits an Uno"]
    heading("Firmware", "Table", "Code", "Right %", "Agrees %", *columns)
    ratios = []
    for split in source.tables():
        model = models.built(source, split)
        integers, floats = models.ours(model, split)
        mlp = smallest_equal((models.mlp(split, units) for units in UNITS), split, integers)
        forests = (models.forest(split, *size) for size in FORESTS)
        by_size = sorted(forests, key=lambda code: len(code.files["model.c"]))
        net = "curved" if "curves" in model.metadata else "straight"
        table = f"{split.name}, {net}, {model.metadata['vertices']} vertices"
        work = []
        for code in integers, floats, mlp, smallest_equal(by_size, split, integers):
            costs, answers = zip(*(measure(code, core) for core in CORES), strict=True)
            # The AVR runs only the first rows.
            agrees = min(np.mean(labels == code.labels[: len(labels)]) for labels in answers)
            shares = (
                f"{100 * share:.2f}" for share in (np.mean(answers[0] == split.y_test), agrees)
            )
            figures = (round(figure) for kind in zip(*costs, strict=True) for figure in kind)
            fits = costs[-1].flash <= UNO_FLASH and costs[-1].ram <= UNO_RAM
            row(table, code.name, *shares, *figures, "yes" if fits else "no")
            work.append([cost.work for cost in costs])
            table = ""  # it is named in its first row alone
        ratios.append(np.divide(work[2], work[0]))
    heading("The MLP's work over our integers', in geometric mean", *CORES)
    row(*np.exp(np.log(ratios).mean(axis=0)))
