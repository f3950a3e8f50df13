"""Measure smnn-compile beside its peers, and print Markdown tables.

FOLDER holds labelled CSV files, and for `mnist` also mnist-train.npz and mnist-test.npz beside or
above them. Without it, scikit-learn's bundled sets and generated ones are used.
Needs: pip install -e '.[bench]'
"""

import os
import platform
from importlib import import_module, metadata
from pathlib import Path

import click

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

from benchmarks.datasets import Source

USUAL = ("peers", "builds", "delaunay", "witness", "lines", "commands")
SLOW = ("accuracy", "boosting", "rare", "tolerances", "mnist", "firmware")


@click.command(help=__doc__)
@click.argument("folder", required=False, type=click.Path(True, file_okay=False, path_type=Path))
@click.option(
    "--only", multiple=True, type=click.Choice(USUAL + SLOW), help="Run just these parts."
)
@click.option("--radii", metavar="NAME=R,...", default="", help="Use only these tables and radii.")
@click.option(
    "--cache",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the models of firmware here, and use those that are here already.",
)
@click.option("--splits", default=1, help="How many shuffles of each table, for boosting.")
def main(
    folder: Path | None,
    only: tuple[str, ...],
    radii: str,
    cache: Path | None,
    splits: int,
) -> None:
    source = Source(folder, _by_name(radii), cache, splits)
    packages = ("onnxruntime", "numpy", "scipy", "scikit-learn", "skl2onnx", "pandas")
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in packages)
    print(f"{platform.machine()}, {os.cpu_count()} cores; {versions}")
    for part in only or USUAL:
        import_module(f"benchmarks.{part}").run(source)


def _by_name(items: str) -> dict[str, float]:
    return {name: float(n) for name, n in (item.split("=") for item in items.split(",") if item)}


if __name__ == "__main__":
    main()
