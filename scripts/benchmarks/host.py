"""Our C beside emlearn's forest and MLP on this machine, one row at a time."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import firmware_models as models
from benchmarks.datasets import Source
from benchmarks.measure import TURNS, heading, row
from smnn_compile.targets.c.runtime import compiler

# It prints the nanoseconds for a row in its best pass, and then the labels.
_DRIVER = """
#include <stdint.h>
#include <stdio.h>
#include <time.h>
int model_predict(const CELL *x);

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1e9 + t.tv_nsec;
}

int main(void) {
    static CELL rows[ROWS][COLUMNS];
    static int labels[ROWS];
    double best = 1e300, stop = now() + 1e8;
    if (fread(rows, sizeof rows, 1, stdin) != 1) return 1;
    for (int pass = 0; pass < 2 || now() < stop; pass++) {
        double start = now();
        for (int i = 0; i < ROWS; i++) labels[i] = model_predict(rows[i]);
        double taken = now() - start;
        if (taken < best) best = taken;
    }
    printf("%f", best / ROWS);
    for (int i = 0; i < ROWS; i++) printf(" %d", labels[i]);
    return 0;
}
"""


def compiled(code: models.Code, folder: Path) -> Path:
    folder.mkdir()
    code.write(folder)
    (folder / "driver.c").write_text(_DRIVER)
    rows, columns = code.rows.shape
    sizes = f"-DCELL={code.cell}", f"-DROWS={rows}", f"-DCOLUMNS={columns}"
    command = [*compiler(), "-O2", "-w", models.INCLUDE, *sizes, "driver.c", "model.c", "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "a.out"


def run(source: Source) -> None:
    names = "Integers", "Floats", "Forest", "MLP"
    columns = [f"{name} {what}" for what in ("right %", "ns") for name in names]
    heading("One row at a time, in C", "Table", "Vertices", *columns)
    times = []
    for split in source.tables():
        model = models.built(source, split, scale="standard")
        codes = [*models.ours(model, split), models.forest(split, 100), models.mlp(split, 100)]
        with tempfile.TemporaryDirectory() as folder:
            programs = [compiled(code, Path(folder, str(i))) for i, code in enumerate(codes)]
            # They take turns, so that a busy moment slows them alike.
            printed = [
                subprocess.check_output(program, input=code.rows.tobytes()).split()
                for _ in range(TURNS)
                for program, code in zip(programs, codes, strict=True)
            ]
        found = np.array(printed, float).reshape(TURNS, len(codes), -1)
        times.append(found[:, :, 0].min(axis=0))
        right = (f"{100 * np.mean(labels == split.y_test):.1f}" for labels in found[0, :, 1:])
        row(split.name, model.metadata["vertices"], *right, *times[-1])

    integers, floats, forest, mlp = np.exp(np.log(times).mean(axis=0))
    heading("Their time over ours, in geometric mean", "Ours", "Forest", "MLP")
    row("integers", forest / integers, mlp / integers)
    row("floats", forest / floats, mlp / floats)
