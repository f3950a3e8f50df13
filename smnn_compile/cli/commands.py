"""The commands. Each reads its input, calls the API and prints."""

import json
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import smnn_compile
from smnn_compile import progress
from smnn_compile.cli import flags, reports
from smnn_compile.cli.streams import echo
from smnn_compile.contract.options import RUNTIMES
from smnn_compile.display import printable
from smnn_compile.storage import files

if TYPE_CHECKING:
    from smnn_compile.data import Selection


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="smnn-compile")
@click.pass_context
def cli(context: click.Context) -> None:
    """Compile a labelled dataset into an ONNX classifier with a proof: two readings within a
    tolerance of one true input, or within a radius of each other, never get two different classes.
    """
    if sys.stderr.isatty():
        context.with_resource(progress.listening(_progress_bar))


@cli.command(cls=flags.WithHeadings)
@flags.data
@flags.promise
@flags.output("MODEL.onnx", "The file to write. MODEL.smnn.npz goes beside it.")
@flags.columns
@click.option(
    "--test",
    metavar="DATA",
    multiple=True,
    help="Also report on these rows. They do not affect the model.",
)
@flags.net
@click.option("--explain", is_flag=True, help="Add the outputs guess and margin to the file.")
@flags.as_json
def build(
    paths: Sequence[str], test: Sequence[str], output: Path, as_json: bool, **given: Any
) -> None:
    """Compile DATA, one or more tables or folders, into a checked ONNX file.

    It needs --tolerance or --radius.
    """
    from smnn_compile.storage import pair

    written = [output, pair.definition_path(output)]
    pair.check_target(output, _files(*paths, *test))
    model = smnn_compile.build(paths, test=test or None, **given)
    model.save(output)
    _show(model.report | {"files": [str(path) for path in written]}, reports.built, as_json)


@cli.command()
@flags.model
@flags.data
@click.option("--probabilities", is_flag=True, help="Print the probability of every class.")
@click.option("--explain", is_flag=True, help="Say why, too. It needs MODEL.smnn.npz.")
@flags.columns
def predict(
    model_path: Path, paths: Sequence[str], probabilities: bool, explain: bool, **given: Any
) -> None:
    """Answer each row of DATA, as CSV."""
    from smnn_compile.cli.predictions import as_csv

    model = smnn_compile.load(model_path)
    blocks = (rows.X for rows in model.read(paths, _selection(given)))
    for text in as_csv(model, blocks, probabilities, explain):
        if not echo(text.encode(), nl=False):
            break


@cli.command()
@flags.model
@flags.data
@flags.columns
@flags.as_json
def evaluate(model_path: Path, paths: Sequence[str], as_json: bool, **given: Any) -> None:
    """Count right, unknown and wrong answers on DATA, overall and by class."""
    model = smnn_compile.load(model_path)
    counts = model.evaluate_blocks(model.read(paths, _selection(given), labelled=True))
    _show(counts.as_dict(), reports.evaluated, as_json)


@cli.command()
@flags.model
@click.option("--radius", type=float, help="Ask about this radius, in the file's norm and units.")
@flags.tolerance
@flags.as_json
def prove(model_path: Path, as_json: bool, **asked: Any) -> int:
    """Prove from the ONNX file alone that it keeps its promise, or the one given.

    Exits 0 if that is proved, 1 if not, and 2 if the file is not a model.
    """
    verdict = smnn_compile.prove(model_path, **asked)
    _show(verdict.as_dict(), reports.proved, as_json)
    return 0 if verdict else 1


@cli.command()
@flags.model
@flags.optional_data
@click.option(
    "--runtime",
    type=click.Choice(RUNTIMES, case_sensitive=False),
    default=RUNTIMES[0],
    show_default=True,
    help="Where to run the file. c and c-integer compile its C code with $CC, or cc.",
)
@flags.columns
@flags.as_json
def verify(
    model_path: Path, paths: Sequence[str], runtime: str, as_json: bool, **given: Any
) -> int:
    """Prove a file, check it against its definition, and search it for a broken promise.

    Exits 0 if it holds, 1 if not, and 2 if it could not be checked.
    """
    from smnn_compile.cli.evidence import evidence

    report = evidence(model_path, paths, _selection(given), runtime)
    _show(report, reports.verified, as_json)
    return 0 if report["holds"] else 1


@cli.command()
@flags.model
@click.option("--ir", is_flag=True, help="Print the net as equations too. It needs MODEL.smnn.npz.")
@click.option("--scheduled", is_flag=True, help="Print the plain ops that compute it instead.")
@flags.as_json
def inspect(model_path: Path, ir: bool, scheduled: bool, as_json: bool) -> None:
    """Describe a model."""
    model = smnn_compile.load(model_path)
    graph = {"ir": model.ir(scheduled=scheduled)} if ir or scheduled else {}
    _show(model.inspect() | graph, reports.inspected, as_json)


@cli.command(cls=flags.WithHeadings)
@flags.data
@flags.promise
@flags.output("FILE.png", "Also draw the results.", required=False)
@flags.columns
@flags.net
@flags.as_json
def sweep(paths: Sequence[str], output: Path | None, as_json: bool, **given: Any) -> None:
    """Show which radius costs how much accuracy, on rows held out of DATA.

    With --tolerance or --radius, show what a smaller file costs instead.
    """
    from smnn_compile.plot import figures
    from smnn_compile.plot.sweep import draw

    if output:
        figures.check_can_draw(output)
        files.check_outputs([output], _files(*paths))
    report = smnn_compile.sweep(paths, **given)
    _show(report, reports.swept, as_json)
    if output:
        draw(report, output)


@cli.command()
@flags.model
@flags.optional_data
@flags.output("FILE.png", "The picture to write: .png, .svg or .pdf.")
@click.option("--axes", metavar="A,B", default="", help="The two features of the slice.")
@click.option("--curves", is_flag=True, help="Draw each column's curve instead.")
@flags.columns
def plot(
    model_path: Path, paths: Sequence[str], output: Path, axes: str, curves: bool, **given: Any
) -> None:
    """Draw the class regions, the band, the complex and DATA."""
    from smnn_compile.cli.sampling import sample_rows

    files.check_outputs([output], [model_path, *_files(*paths)])
    model = smnn_compile.load(model_path)
    rows = sample_rows(model, paths, _selection(given)) if paths else None
    model.plot_rows(output, rows, axes, curves)
    echo(f"Wrote {printable(str(output))}")


@cli.command()
@flags.model
@flags.output("DIR", "The folder to write.")
@click.option("--batch", type=int, metavar="N", help="Pin the batch, for runtimes that need it.")
@click.option("--c", metavar="NAME", help="Write only NAME.c and NAME.h, which need no runtime.")
@click.option("--integer", is_flag=True, help="With --c: use no floating point.")
@click.option("--force", is_flag=True, help="Replace files that were changed, or are not ours.")
@flags.as_json
def export(model_path: Path, output: Path, as_json: bool, **given: Any) -> None:
    """Write what another language needs: the model, its names, test vectors and callers.

    With --c, write the model as C for a microcontroller instead.
    """
    model = smnn_compile.load(model_path)
    written = model.export(output, **given)
    tops = dict.fromkeys(output / path.relative_to(output).parts[0] for path in written)
    report = {
        "files": [str(path) for path in tops],
        "holds_training_rows": model.inspect()["holds_training_rows"],
    }
    if given["c"] is not None:
        from smnn_compile.targets.c.runtime import host_compiler

        compiler = host_compiler()
        report["checked"] = compiler is not None
        report["compiler"] = compiler and " ".join(compiler)
    if given["integer"]:
        report["whole"] = model.metadata.get("whole", [])
    _show(report, reports.exported, as_json)


def _selection(given: dict[str, Any]) -> "Selection":
    from smnn_compile.data import split_selection

    return split_selection(given)[0]


def _files(*paths: str) -> list[Path]:
    from smnn_compile.data import data_files

    return [file for path in paths for file in data_files(path)]


def _show(report: dict[str, Any], lines: Callable[[Any], Iterable[str]], as_json: bool) -> None:
    echo(json.dumps(report, indent=2) if as_json else "\n".join(map(printable, lines(report))))


def _progress_bar(items: Sequence[Any], doing: str) -> Iterable[Any]:
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # its thread would keep the fit from forking workers
    # tqdm shows nothing on a terminal that reports no size.
    columns, lines = shutil.get_terminal_size()
    style: dict[str, Any] = {"bar_format": "{desc}..."} if len(items) == 1 else {"delay": 0.2}
    return tqdm(items, doing, leave=False, ncols=columns - 1, nrows=lines, **style)
