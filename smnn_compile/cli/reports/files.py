"""What was written."""

from collections.abc import Iterator

from smnn_compile.cli.reports.layout import MOST_NAMES, Report, names


def written(report: Report) -> Iterator[str]:
    yield f"Wrote {names(report['files'], MOST_NAMES)}"


def exported(report: Report) -> Iterator[str]:
    yield from written(report)
    if report.get("checked"):
        yield f"The code was compiled here with {report['compiler']}, and passed its check."
    elif "checked" in report:
        yield "The code was not checked, as there is no C compiler for this machine. Set CC to one."
    if whole := report.get("whole"):
        yield f"Whole columns: {names(whole, MOST_NAMES)}. A row with a fraction there is unknown."
    if report["holds_training_rows"]:
        yield "The model and its vectors hold training rows. Anyone who has them can read the rows."
