"""What a larger radius, or a smaller net, costs in accuracy."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from smnn_compile import data
from smnn_compile.compiler.datasheet import Datasheet
from smnn_compile.compiler.pipeline import compile_and_check
from smnn_compile.construct.training.logs import group_rows
from smnn_compile.construct.training.rows import folds_by_class, sample_by_class
from smnn_compile.contract.options import Options
from smnn_compile.errors import InputError
from smnn_compile.geometry.neighbours import RivalSearch
from smnn_compile.geometry.space import Space
from smnn_compile.kinds import KINDS
from smnn_compile.model import Model
from smnn_compile.model.evaluation import beside_constant, never_answered, which_held_out
from smnn_compile.progress import step, track
from smnn_compile.rounding.errstate import default_errstate

MOST_ROWS = 12_000
# Each model gets this share of a build's training, so a real build does a little better.
EFFORT = 0.2
# Scaling is tried too if one column's standard deviation is this many times another's.
UNEVEN = 10


@default_errstate
def sweep(X: Any, y: Any = None, **options: Any) -> dict[str, Any]:
    """Build at a range of radii, and count each model's answers on held-out rows.

    Given a radius or a tolerance, it varies the number of vertices or the line net's width instead.
    It takes the data and the options of `build`, and returns what `sweep --json` prints.
    """
    selection, rest = data.split_selection(options)
    checked = Options.given(**rest)
    with step("reading"):
        dataset = data.as_dataset(X, y, selection)
    return _sweep(dataset, checked)


def _sweep(dataset: data.Dataset, options: Options) -> dict[str, Any]:
    varied = KINDS[options.net].size_option if options.has_promise else "radius"
    if getattr(options, varied) != getattr(Options, varied):
        raise InputError(f"With --radius or --tolerance, a sweep varies --{varied}. Leave it out.")
    # A held-out row outside its range would stop a build, so it stops a sweep.
    Datasheet.of(dataset, options).box(dataset, options.dtype)
    rng = np.random.default_rng(options.seed)
    rows = sample_by_class(dataset.y, MOST_ROWS, rng)
    groups, _ = group_rows(dataset, 4)
    # With fewer groups than folds, a class could be missing from the fold that is held out.
    folds = min(4, max(2, dataset.groups.fewest_in_a_class(dataset.y))) if dataset.groups else 4
    held = folds_by_class(dataset.y[rows], groups[rows], folds, rng) == folds - 1
    if len(dataset.classes) < 2 or not held.any():
        raise InputError(
            "A sweep needs two classes, and enough rows or groups to hold a quarter out."
        )
    training, X, y = dataset.take(rows[~held]), dataset.X[rows[held]], dataset.y[rows[held]]

    options = replace(options, effort=EFFORT * options.effort)
    plan = (_by_radius if varied == "radius" else _by_size)(training, options)
    results, failure = [], None
    for trial in track(plan, "sweeping"):
        try:
            model = compile_and_check(training, trial).model
        except InputError as error:
            failure = error
            continue
        labels = model.run(X).label
        results.append(
            {
                **{key: model.metadata[key] for key in ("scale", "radius", varied)},
                **beside_constant(training, labels, y, options.balance),
                "never_answered": never_answered(dataset.classes, labels, y),
                "bytes": len(model.content),
                **({} if varied == "radius" else _c_sizes(model)),
            }
        )
    if failure and not any(result[varied] for result in results):
        raise failure
    skipped = [f"{len(plan) - len(results)} models were skipped. {failure}"] if failure else []
    notes = [*dataset.notes, *skipped]
    return {
        "varied": varied,
        "training_rows": len(training.y),
        "held_out_rows": len(y),
        **which_held_out(dataset, groups, rows[held]),
        "classes": list(dataset.classes),
        "results": results,
        "notes": notes,
    }


def _c_sizes(model: Model) -> dict[str, int | None]:
    """The bytes of constants in each kind of C code, or None where the model has none."""
    sizes: dict[str, int | None] = {}
    for key, integer in (("c_bytes", False), ("c_integer_bytes", True)):
        try:
            sizes[key] = model.firmware(integer=integer).program.constant_bytes
        except InputError:
            sizes[key] = None
    return sizes


def _by_radius(dataset: data.Dataset, options: Options) -> list[Options]:
    dataset = replace(dataset, X=_numbers(dataset))
    # Columns that hardly ever vary, such as an image's corners, gain nothing from scaling.
    varying = np.ptp(np.quantile(dataset.X, [0.25, 0.75], axis=0), axis=0) > 0
    spreads = dataset.X.std(axis=0)[varying]
    uneven = options.scale == "none" and varying.any() and spreads.max() > UNEVEN * spreads.min()
    return [
        replace(options, scale=scale, radius=radius)
        for scale in ([options.scale, "standard"] if uneven else [options.scale])
        for radius in _radii(dataset, replace(options, scale=scale))
    ]


def _numbers(dataset: data.Dataset) -> np.ndarray:
    """The columns that a radius applies to, with each gap at its column's median."""
    numeric = [name not in dataset.categories for name in dataset.features]
    X = dataset.X[:, numeric & ~np.isnan(dataset.X).all(axis=0)]
    if not X.size:
        raise InputError(
            "No column is numeric, so a radius changes nothing. Give --radius 0 to compare sizes."
        )
    return np.where(np.isnan(X), np.nanmedian(X, axis=0), X)


def _by_size(dataset: data.Dataset, options: Options) -> list[Options]:
    kind = KINDS[options.net]
    _, states = group_rows(dataset, 1)
    sizes = kind.swept_sizes(len(dataset.classes), len(np.unique(states)))
    changes: list[dict[str, Any]] = [{kind.size_option: size} for size in sizes]
    return [replace(options, **change) for change in changes]


def _radii(dataset: data.Dataset, options: Options) -> list[float]:
    """0, then round numbers from well below the usual gap between classes to about that gap."""
    space = Space.around(dataset.X, options.scale, 0.0, float(options.norm), "float64")
    some = np.arange(0, len(dataset.y), len(dataset.y) // 500 + 1)
    gaps = RivalSearch(space.place(dataset.X), dataset.y, space.norm).of(some).distance / space.unit
    usual = float(np.quantile(gaps[gaps > 0], 0.75)) if gaps.any() else space.domain.enclosure / 4
    decade = math.floor(math.log10(usual))
    ladder = [float(f"{digit}e{decade + shift}") for shift in (-2, -1, 0, 1) for digit in (1, 2, 5)]
    radii = [radius for radius in ladder if radius <= 1.5 * usual][-5:]
    return radii if options.subdivisions is not None else [0.0, *radii]
