"""The pipeline: rows → net → IR → ONNX → check → proof."""

import math
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from smnn_compile import data, kinds
from smnn_compile.compiler import report
from smnn_compile.compiler.datasheet import Datasheet
from smnn_compile.construct.problem import Construction, Examples, Problem
from smnn_compile.construct.training.logs import group_rows
from smnn_compile.construct.training.relevance import useful_columns
from smnn_compile.construct.training.rows import FOLDS
from smnn_compile.contract.options import Options
from smnn_compile.display import listing, quoted
from smnn_compile.errors import InputError, TooLargeError, VerificationError
from smnn_compile.geometry.columns import nearly_empty
from smnn_compile.geometry.neighbours import row_blocks
from smnn_compile.geometry.resolution import merged_by_rounding
from smnn_compile.geometry.space import Space
from smnn_compile.model import Model, definition
from smnn_compile.model.evaluation import Tally, never_answered
from smnn_compile.nets.net import Net, in_space, on_exact_inputs
from smnn_compile.progress import step
from smnn_compile.rounding.errstate import default_errstate
from smnn_compile.rounding.floats import to_grid
from smnn_compile.storage import metadata
from smnn_compile.targets.onnx.emit import MAX_FILE_BYTES, emit
from smnn_compile.targets.onnx.schedule import schedule
from smnn_compile.targets.onnx.tensors import Schedule
from smnn_compile.verify.checks import QUICK, check
from smnn_compile.verify.proof import attempt, falls_short

# The report counts answers on a sample, where all rows would take more than a few seconds.
TALLY_WORK = 4e10
ROUNDING_COST = 0.01  # the share of rows that the inputs' rounding may cost
NEGLIGIBLE_WIDENING = 1e-4  # of the band; a smaller one is not looked into


@default_errstate
def build(X: Any, y: Any = None, *, test: Any = None, **options: Any) -> Model:
    """Compile labelled rows into a checked model.

    X is an array, a list of rows, a data frame or paths, and y the labels or the name of their
    column. `test` is paths, a frame with that column, or a pair (X, y), for the report to count.
    The options are those of the `build` command, such as `drop=["id"]`, and must include `radius`
    or `tolerance`. `tolerance` and `range` take one value, or a dictionary by column. A range is a
    pair, with None for an open end.
    """
    selection, rest = data.split_selection(options)
    checked = Options.given(**rest)
    with step("reading"):
        dataset = data.as_dataset(X, y, selection)
        test_rows = None if test is None else _test_rows(test, X, dataset, selection)
    model = compile_dataset(dataset, checked)
    if test_rows:
        model.report["test"] = model.evaluate_blocks(test_rows).as_dict()
    return model


def _test_rows(
    test: Any, X: Any, dataset: data.Dataset, selection: data.Selection
) -> list[data.Rows]:
    """Read before the build, so that a bad file wastes no time."""
    if data.are_paths(X) and data.are_paths(test):
        data.data_files([*data.data_files(X), *data.data_files(test)])  # refuses a file in both
    # The dataset's layout already says where the features are.
    selection = replace(selection, features=(), drop=(), group=None)
    how = dataset.features, dataset.layout, selection
    try:
        rows = list(data.read_rows(test, *how, labelled=True, categories=dataset.categories))
    except InputError as error:
        raise InputError(f"--test: {error}") from error
    if not rows:
        raise InputError("--test has no rows to count.")
    return rows


def compile_dataset(dataset: data.Dataset, options: Options) -> Model:
    """A checked model, with its report."""
    compilation = compile_and_check(dataset, options)
    compilation.model.report = report.report(compilation)
    return compilation.model


def compile_and_check(dataset: data.Dataset, options: Options) -> report.Compilation:
    dataset = _without_stray_values(dataset)
    sheet = Datasheet.of(dataset, options)
    space = sheet.space(dataset, options)
    encoded = replace(dataset, X=space.encode(dataset.X))
    X, y = encoded.X, dataset.y
    k = len(dataset.classes)
    if options.subdivisions is not None and space.radius == 0:
        raise InputError(
            "--subdivisions needs a radius or a tolerance above 0: at 0 the net is the plain one."
        )
    notes = _check_resolution(encoded, space)
    _require_sensible_radius(space, X, k, options)
    examples = Examples(X, y, _weights(dataset, options.balance), *group_rows(dataset, FOLDS))
    problem = Problem(space, examples, k, options)
    built = kinds.KINDS[options.net].construct(_without_idle_columns(problem))
    if options.explain:
        built = built._replace(net=kinds.explaining(built.net))
    if sheet.implied_range:
        # A column that the net does not use needs no range for its percent.
        sheet = Datasheet.of(dataset, options, [*compress(dataset.features, ~built.net.space.used)])
        built = built._replace(net=in_space(built.net, sheet.limiting(built.net.space, dataset)))
        notes += sheet.notes
    with step("building the graph"):
        graph = schedule(kinds.to_ir(built.net))
        if graph.constant_bytes > MAX_FILE_BYTES:
            raise TooLargeError(
                f"The file would take {graph.constant_bytes / 1e9:.1f} GB, past the limit of "
                f"{MAX_FILE_BYTES / 1e9} GB. Use --vertices fit."
            )
        values = _metadata(dataset, problem, sheet, built, graph)
        model = _model(built.net, graph, values)

    order = np.random.default_rng(0).permutation(len(X))
    with step("answering the rows"):
        rows = np.sort(order[: int(TALLY_WORK / graph.row_work) + 1])
        blocks = row_blocks(len(rows), k + space.d)
        labels = np.concatenate(
            [model.runner()(dataset.X[rows[block]])["label"] for block in blocks]
        )
    if never := never_answered(dataset.classes, labels, y[rows]):
        model = _model(built.net, graph, values | {"never_answered": never})
    result = check(
        model.content,
        kinds.oracle_of(built.net),
        {"onnxruntime": model.runner()},
        [dataset.X[order[:128]]],
        QUICK,
    )
    if not result.holds:
        raise VerificationError(f"The file failed its check. {' '.join(result.problems)}")
    with step("proving the promise"):
        proof = attempt(model.content, model.metadata)
    if falls_short(proof):
        raise VerificationError(f"Only {proof.multiple!r} of the file's promise is proved.")
    tally = Tally.of(labels, y[rows], k)
    if built.keeps_labels and tally.right < tally.rows:
        lost = int(rows[(labels != y[rows]).argmax()])
        raise _too_coarse(space, f"keep the label of {dataset.place(lost)} with this promise")
    _require_cheap_rounding(built.net, dataset, rows[labels == k], len(rows))
    return report.Compilation(model, dataset, problem, built, labels, y[rows], notes, proof)


def _without_idle_columns(problem: Problem) -> Problem:
    """The paper's constructions take the table as it is."""
    if problem.options.vertices == "all" or problem.options.triangulated:
        return problem
    with step("choosing the columns"):
        return problem.keeping(useful_columns(problem))


def _model(net: Net, graph: Schedule, values: dict[str, Any]) -> Model:
    content = emit(graph, metadata.encode(values))
    return Model(content, definition.Definition.of(net, content))


def _without_stray_values(dataset: data.Dataset) -> data.Dataset:
    """Turn the few numbers of a nearly empty column into gaps, so that no file depends on them."""
    stray = nearly_empty(dataset.X) & [name not in dataset.categories for name in dataset.features]
    if not stray.any():
        return dataset
    note = (
        f"Too few rows have a value in {listing(map(quoted, compress(dataset.features, stray)))}, "
        "so those values were read as gaps. A new row with a value there may be unknown; --drop "
        "leaves a column out."
    )
    return replace(dataset, X=np.where(stray, np.nan, dataset.X), notes=(*dataset.notes, note))


def _weights(dataset: data.Dataset, balance: bool) -> np.ndarray:
    weights = np.ones(len(dataset.y)) if dataset.weights is None else dataset.weights
    return weights / np.bincount(dataset.y, weights)[dataset.y] if balance else weights


def _check_resolution(dataset: data.Dataset, space: Space) -> list[str]:
    """Refuse where rounding the rows would change the model. Returns any note for the report."""
    merged = merged_by_rounding(space, dataset.X, dataset.y)
    if merged is None:
        return []
    what = "tell " + " from ".join(map(dataset.place, merged.rows))
    if merged.harmful:
        raise _too_coarse(space, what)
    return [f"{space.dtype} cannot {what}; --dtype float64 could. The promise joins them anyway."]


def _require_cheap_rounding(net: Net, dataset: data.Dataset, unknown: np.ndarray, of: int) -> None:
    """Refuse where the band that covers the inputs' rounding withholds many right answers."""
    space = net.space
    if (2 * space.input_error <= NEGLIGIBLE_WIDENING * space.allowed).all() or not len(unknown):
        return
    some = unknown[:: len(unknown) // 300 + 1]
    # Unless it is rounded too, a row at the end of a range may lie past it.
    Z, y = space.place(space.encode(to_grid(dataset.X[some], space.dtype))), dataset.y[some]
    bare = on_exact_inputs(net, space.radius)
    right = kinds.oracle_of(bare).expect(Z).probabilities.argmax(axis=1) == y
    still = kinds.oracle_of(net).expect(Z).probabilities.argmax(axis=1) == y
    if (right & ~still).mean() * len(unknown) > ROUNDING_COST * of:
        lost = dataset.place(int(some[(right & ~still).argmax()]))
        raise _too_coarse(space, f"cover the rounding of its inputs and still answer {lost}")


def _too_coarse(space: Space, what: str) -> InputError:
    way_out = "Use --dtype float64." if space.dtype == "float32" else "Promise less."
    return InputError(f"{space.dtype} is too coarse for this data: it cannot {what}. {way_out}")


def _require_sensible_radius(space: Space, X: np.ndarray, k: int, options: Options) -> None:
    if math.isinf(report.across(space, X)):
        return  # an exact column may still part the classes
    # In the promise's own metric, the enclosure's radius is at least the data's Euclidean diameter.
    across = space.domain.enclosure * (math.sqrt(space.d) if space.norm == 1 else 1)
    # One class has no band, so only an absurd radius is refused.
    most = across if k > 1 else across * 1e12
    if space.radius > most:
        promised = "this tolerance" if options.radius is None else f"radius {space.radius:g}"
        raise InputError(
            f"At {promised} almost nothing can be answered. {report.way_out(space, X, options)}"
        )


def _metadata(
    dataset: data.Dataset, problem: Problem, sheet: Datasheet, built: Construction, graph: Schedule
) -> dict[str, Any]:
    space, options = built.net.space, problem.options
    gaps = list(compress(dataset.features, space.columns.gaps)) if space.columns else []
    by_column = vars(sheet) | {"categories": dataset.categories, "gaps": gaps}
    sizes = _whole_sizes(dataset, space.used)
    by_column["whole"] = [name for name, size in sizes if size < 2**31 - 1]
    by_column["large"] = [name for name, size in sizes if 2**15 - 1 <= size < 2**31 - 1]
    by_column["unused"] = list(compress(dataset.features, ~space.used))
    return {
        "classes": metadata.with_unknown(dataset.classes),
        "features": dataset.features,
        "radius": space.radius,
        "norm": "inf" if space.norm == math.inf else int(space.norm),
        "scale": options.scale,
        **{key: stated for key, stated in by_column.items() if stated},
        **_units(problem.space, options),
        "dtype": space.dtype,
        "net": options.net,
        **built.facts,
        "layout": dataset.layout,
        "row_bytes": graph.row_bytes,
        "definition": definition.net_digest(built.net),
    }


def _units(space: Space, options: Options) -> dict[str, list[float]]:
    """What `--scale` divided each column by, without which the promise is not whole."""
    if options.scale == "none" or options.radius is None:
        return {}
    units = np.zeros(space.inputs)
    np.maximum.at(units, space.source, space.moves.units)
    return {"units": units.tolist()}


def _whole_sizes(dataset: data.Dataset, used: np.ndarray) -> list[tuple[str, float]]:
    """Each used numeric column that held only whole numbers, and the size of its largest."""
    whole = used.copy()
    sizes = np.zeros(len(used))
    for rows in row_blocks(*dataset.X.shape):
        X = dataset.X[rows]
        whole &= (np.isnan(X) | (np.rint(X) == X)).all(axis=0)
        sizes = np.fmax(sizes, np.fmax.reduce(np.abs(X), axis=0))
    found = compress(zip(dataset.features, sizes.tolist(), strict=True), whole)
    return [(name, size) for name, size in found if name not in dataset.categories]
