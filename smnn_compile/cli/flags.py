"""Arguments and options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from smnn_compile.contract.options import CHOICES, Options

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

HEADINGS = {
    "The promise": "tolerance range radius scale norm",
    "Reading DATA": "label label_by features drop drop_missing header sheet encoding",
    "Fitting and testing": "vertices balance group test seed",
    "Output": "output explain dtype as_json",
    "The paper's net": "complex form subdivisions",
    "The line net": "net width parallels epochs",
}


class WithHeadings(click.Command):
    """A command with so many options that its help lists them under headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records = {option.name: option.get_help_record(ctx) for option in self.params}
        for heading, names in HEADINGS.items():
            with formatter.section(heading):
                formatter.write_dl([row for name in names.split() if (row := records.get(name))])


def _together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _choice(name: str, text: str, filled: bool = True) -> Decorator:
    """Unless it is `filled` with its default, an option that was left out is None."""
    kind = click.Choice(CHOICES[name], case_sensitive=False)
    default = str(getattr(Options, name))
    text = f"{text}  [default: {default}]"
    return click.option(f"--{name}", type=kind, default=default if filled else None, help=text)


def _joined(_context: click.Context, _option: click.Parameter, texts: list[str]) -> str | None:
    """A repeated option adds columns. By click's default it would drop the earlier ones."""
    return ",".join(texts) if texts else None


def _word_or_number(text: str) -> int | str:
    return int(text) if str(text).isdecimal() else str(text).lower()


def output(metavar: str, text: str, required: bool = True) -> Decorator:
    kind = click.Path(path_type=Path, readable=False)
    return click.option("-o", "--output", type=kind, required=required, metavar=metavar, help=text)


model = click.argument("model_path", metavar="MODEL.onnx", type=click.Path(path_type=Path))
data = click.argument("paths", metavar="DATA...", nargs=-1, required=True)
optional_data = click.argument("paths", metavar="[DATA]...", nargs=-1)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")

columns = _together(
    click.option("--label", metavar="COL", help="The label's column, by name or number from 1."),
    click.option(
        "--label-by",
        type=click.Choice(["file", "folder"], case_sensitive=False),
        help="The class is each file's name up to its first dot, or its folder's name.",
    ),
    click.option("--group", metavar="COL", help="Hold out whole groups, such as subjects."),
    click.option("--features", metavar="A,B", help="Use only these columns. * matches any text."),
    click.option("--drop", metavar="C,D", help="Leave these columns out."),
    click.option("--drop-missing", is_flag=True, help="Skip rows with gaps or stray words."),
    click.option("--encoding", metavar="NAME", help="The text's encoding, if it is not UTF-8."),
    click.option("--sheet", metavar="NAME", help="The workbook's sheet."),
    click.option(
        "--header",
        metavar="LINE[,FIRST]",
        help="The line of the headings, or 0 for none, and the line where the rows start.",
    ),
)

tolerance = click.option(
    "--tolerance",
    metavar="[T,]NAME=T,...",
    multiple=True,
    callback=_joined,
    help="How far a reading may be off, as in 0.5, 3% or 50+3%. A bare T covers the other columns.",
)

promise = _together(
    tolerance,
    click.option(
        "--range",
        metavar="[LO:HI,]NAME=LO:HI,...",
        multiple=True,
        callback=_joined,
        help="The values that a column can take. A row outside is unknown.",
    ),
    click.option(
        "--radius", type=float, metavar="R", help="Inputs this close never get two classes."
    ),
    _choice("scale", "The units of the radius.", filled=False),
    _choice("norm", "The norm of the radius.", filled=False),
)

net = _together(
    _choice("net", "The default net, or the line net."),
    _choice("complex", "The paper's are delaunay and subdivided."),
    click.option(
        "--vertices",
        type=_word_or_number,
        default="auto",
        show_default=True,
        metavar="[auto|all|fit|N]",
        help="How many prototypes: every row, a number that the fit chooses, or N.",
    ),
    _choice("form", "The fastest graph, or the paper's two hidden layers."),
    _choice("dtype", "The file's number type."),
    click.option("--subdivisions", type=int, help="Rounds, for --complex subdivided."),
    click.option("--width", type=int, help="How many values each line gives."),
    click.option("--parallels", is_flag=True, help="Output nets for both points and parallels."),
    click.option("--epochs", type=int, help="Passes over the rows in training."),
    click.option("--balance", is_flag=True, help="Count each class alike, however rare."),
    click.option(
        "--seed", type=int, default=0, show_default=True, help="Fixes every random choice."
    ),
)
