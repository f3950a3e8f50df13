"""Rebuild the examples in models/, their printed IR and the README's picture."""

from pathlib import Path

import numpy as np

import smnn_compile
from smnn_compile import data
from smnn_compile.compiler.pipeline import compile_dataset
from smnn_compile.contract.options import Options

ROOT = Path(__file__).resolve().parent.parent
MODELS = ROOT / "models"
EXAMPLES = {
    "moons-delaunay": Options(radius=0.15, vertices="all"),
    "moons-fitted": Options(radius=0.2, vertices=12, norm="inf", complex="delaunay"),
    "moons-dense": Options(radius=0.2, vertices=12, form="dense", norm=1),
    "moons-subdivided": Options(radius=0.1, vertices=8, complex="subdivided"),
    "moons-curved": Options(tolerance="0.05+2%", vertices=6),
    "iris-witness": Options(radius=0.22, vertices="all", complex="witness", dtype="float64"),
    "iris-lines": Options(radius=0.2, net="lines", width=2, parallels=True, scale="standard"),
}


def write_moons(rows: int = 120) -> None:
    """Two interlocking half circles, with noise."""
    rng = np.random.default_rng(0)
    lower, angle = np.arange(rows) % 2, np.pi * rng.random(rows)
    X = np.column_stack([np.cos(angle), np.sin(angle)]) * (1 - 2 * lower[:, None])
    X += np.outer(lower, [1, 0.5]) + 0.08 * rng.standard_normal(X.shape)
    lines = (
        f"{a:.3f},{b:.3f},{('upper', 'lower')[c]}\n" for (a, b), c in zip(X, lower, strict=True)
    )
    (MODELS / "moons.csv").write_text("x,y,label\n" + "".join(lines))


def main() -> None:
    write_moons()
    for name, options in EXAMPLES.items():
        model = compile_dataset(data.read_dataset(MODELS / f"{name.split('-')[0]}.csv"), options)
        model.save(MODELS / f"{name}.onnx")
        (MODELS / f"{name}.ir.txt").write_text(model.ir() + "\n")
        print(f"{name}: {len(model.content):,} bytes, {model.report['training']}")
    smnn_compile.load(MODELS / "moons-delaunay.onnx").plot(ROOT / "docs" / "moons.png")


if __name__ == "__main__":
    main()
