"""Our C beside emlearn's forest and MLP, on an emulated Cortex-M4F and M0."""

from collections.abc import Iterable

import numpy as np

from benchmarks import firmware_models as models
from benchmarks.datasets import Source, Split
from benchmarks.firmware_board import CORES, measure
from benchmarks.measure import heading, row

FORESTS = ((3, 6), (10, 6), (10, 10), (10, None))
UNITS = (4, 8, 16, 32, 64)


def nearest(codes: Iterable[models.Code], split: Split, right: float) -> models.Code:
    return min(codes, key=lambda code: abs(np.mean(code.labels == split.y_test) - right))


def run(source: Source) -> None:
    columns = [f"{core} {what}" for what in ("flash", "RAM", "instructions") for core in CORES]
    heading("Firmware", "Table", "Code", "Right %", "Agrees %", *columns)
    ratios = []
    for split in source.tables():
        model = models.built(
            source, split, norm="inf", scale="none" if source.radii else "standard"
        )
        codes = list(models.ours(model, split))
        right = np.mean(codes[0].labels == split.y_test)
        codes.append(nearest((models.mlp(split, units) for units in UNITS), split, right))
        codes.append(nearest((models.forest(split, *size) for size in FORESTS), split, right))
        table, on_m0 = f"{split.name}, {model.metadata['vertices']} vertices", []
        for code in codes:
            costs, answers = zip(*(measure(code, core) for core in CORES), strict=True)
            shares = (
                min(np.mean(labels == wanted) for labels in answers)
                for wanted in (split.y_test, code.labels)
            )
            figures = (round(figure) for kind in zip(*costs, strict=True) for figure in kind)
            row(table, code.name, *(f"{100 * share:.2f}" for share in shares), *figures)
            table, on_m0 = "", [*on_m0, costs[-1].instructions]
        ratios.append(on_m0[2] / on_m0[0])
    gain = np.exp(np.log(ratios).mean())
    print(
        f"\nOn the M0 the MLP takes {gain:.1f} times our integers' instructions (geometric mean)."
    )
