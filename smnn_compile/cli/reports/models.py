"""What a model is, and how well it answers."""

import itertools
from collections.abc import Iterator, Sequence

from smnn_compile.cli.reports.layout import MOST_NAMES, Report, promised, size, table
from smnn_compile.contract.promise import UNITS, has_percent
from smnn_compile.display import listing, shortened

FACTS = {
    "net": "{}",
    "complex": "{}",
    "vertices": "{:,} vertices",
    "curves": "a curved net of {:,} ramps",
    "simplices": "{:,} simplices",
    "order": "plane of order {}",
    "width": "width {}",
    "points": "outputs at the points",
    "parallels": "parallel families",
}
MOST_BLAMED = 3
OUTCOMES = ("right", "unknown", "wrong")
SIZES = {"bytes": "ONNX", "c_bytes": "C", "c_integer_bytes": "integer C"}


def built(report: Report) -> Iterator[str]:
    yield f"Data        {report['rows']:,} rows, labelled by {report['label']}"
    yield from _described(report)
    for note in report["notes"]:
        yield f"Note        {note}"
    yield from promised(report["promise"], 12, MOST_NAMES)
    if apart := report["separation"]:
        yield f"Separation  {_separation(apart, report)}"
    yield ""
    if report["held_out"]:
        yield from _held_out(report["held_out"])
    else:
        yield from _trained(report["training"])
    yield ""
    if report["test"]:
        yield from evaluated(report["test"], "On test rows")
        yield ""
    for warning in [*report["reasons"], *report["warnings"]]:
        yield f"Warning     {warning}"
    model, definition = report["files"]
    yield f"Wrote       {model} ({size(report['bytes'])}, checked in onnxruntime) and {definition}"
    if report["proved"]:
        yield "Proved      The file's label keeps the promise for every input, rounding included."
    elif report["radius"]:
        yield f"Not proved  The file was checked, but its proof stopped: {report['proof_reason']}."


def inspected(report: Report) -> Iterator[str]:
    yield from _described(report, most=None)
    facts = (text.format(report[key]) for key, text in FACTS.items() if report.get(key))
    yield f"Net         {', '.join(facts)}"
    yield from promised(report["promise"], 12, None)
    yield f"File        {size(report['bytes'])}, {report['dtype']}"
    if never := report.get("never_answered"):
        yield f"Warning     The model never answers {listing(never, None)} on its training rows."
    if report["holds_training_rows"]:
        yield "Privacy     The file holds training rows. Anyone who has it can read them."
    if "ir" in report:
        yield from ["", *report["ir"].splitlines()]


def evaluated(report: Report, heading: str = "class") -> Iterator[str]:
    yield from _counts(heading, [*report["by_class"].items(), ("(all)", report)])
    if report["reasons"]:
        yield ""
    for reason, found in report["reasons"].items():
        columns = [f"{shortened(name)} ({rows:,})" for name, rows in found["columns"].items()]
        blamed = f", in {listing(columns, MOST_BLAMED)}" if columns else ""
        yield f"{found['rows']:,} unknown: {reason}{blamed}"
    if report["unseen"]:
        yield (
            f"The model has no class {listing(report['unseen'], MOST_NAMES)}, so those rows cannot "
            "be right. Labels must match in spelling and letter case."
        )


def swept(report: Report) -> Iterator[str]:
    yield f"Built on {report['training_rows']:,} rows, tested on {report['held_out_rows']:,} more."
    yield _split(report)
    yield from report["notes"]
    varied = report["varied"]
    if report["results"]:
        constant = report["results"][0]["constant"]
        yield (
            f"Always answering {constant['class']} gets {_shares(constant)[0]} right, with a mean "
            f"recall over the classes of {constant['mean_recall']:.1%}."
        )
    sizes = {"bytes": "file"} if varied == "radius" else SIZES
    scales = itertools.groupby(report["results"], key=lambda result: result["scale"])
    for scale, results in scales:
        yield ""
        if varied == "radius":
            yield f"With --scale {scale}, the radius is in {UNITS[scale]}:"
        rows, faults = [[varied, *OUTCOMES, "mean recall", *sizes.values()]], [""]
        for r in results:
            taken = ["none" if r[key] is None else size(r[key]) for key in sizes]
            rows.append([f"{r[varied]:g}", *_shares(r), f"{r['mean_recall']:.1%}", *taken])
            faults.append(_fault(r, report["classes"]))
        for line, fault in zip(table(rows), faults, strict=True):
            yield f"{line}  {fault}".rstrip()
    if varied != "radius":
        yield ""
        yield "The sizes for C count its constants only. The code takes a few kB more."
    if len({result["scale"] for result in report["results"]}) > 1:
        yield ""
        yield (
            "The columns' spreads differ widely, so one radius in the data's units is large for "
            "some and small for others. --scale standard states the promise in standard "
            "deviations, and --tolerance states it for each column."
        )


def exported(report: Report) -> Iterator[str]:
    yield f"Wrote {listing(report['files'], MOST_NAMES)}"
    if report.get("checked"):
        yield f"The code was compiled here with {report['compiler']}, and passed its check."
    elif "checked" in report:
        yield "The code was not checked, as there is no C compiler for this machine. Set CC to one."
    if whole := listing(report.get("whole", ()), MOST_NAMES):
        yield f"Whole columns: {whole}. A row with a fraction there is unknown."
    if report["holds_training_rows"]:
        yield "The model and its vectors hold training rows. Anyone who has them can read the rows."


def _counts(heading: str, tallies: Sequence[tuple[str, Report]]) -> Iterator[str]:
    rows = [[name, f"{tally['rows']:,}", *_shares(tally)] for name, tally in tallies]
    return table([[heading, "rows", *OUTCOMES], *rows])


def _shares(tally: Report) -> list[str]:
    return [f"{tally[kind]:,} ({tally[kind] / max(tally['rows'], 1):.1%})" for kind in OUTCOMES]


def _separation(apart: Report, report: Report) -> str:
    (unit, first), (_, second) = (place.split(" ", 1) for place in apart["rows"])
    rows = f"{unit.capitalize()}s {first} and {second}"
    if not first.isdecimal():  # each names its file
        rows = f"{unit.capitalize()} {first} and {unit} {second}"
    if apart["distance"] == 0:
        return f"{rows} are identical but have different labels."
    units = " tolerances" if "tolerance" in report else ""
    if has_percent(report):
        units = " times the largest tolerance"
    distance = f"{apart['distance']:.6g}{units} apart"
    if apart["distance"] <= report["radius"] and not has_percent(report):
        return f"{rows} have different labels but are only {distance}, so one at most can be right."
    among = "" if apart["exact"] else " in a sample"
    return f"{rows}, the closest{among} with different labels, are {distance}."


def _held_out(held: Report) -> Iterator[str]:
    """Of many classes, it shows those with the least share right."""
    classes, constant = held["by_class"], held["constant"]
    worst = sorted(classes, key=lambda name: classes[name]["right"] / classes[name]["rows"])
    tallies = [(f"  {name}", classes[name]) for name in classes if name in worst[:MOST_NAMES]]
    tallies = [("This model", held), *tallies, (f"Always {constant['class']}", constant)]
    yield from _counts("On held-out rows", tallies)
    yield _split(held)
    if len(classes) > MOST_NAMES:
        yield f"These are the {MOST_NAMES} worst of {len(classes):,} classes; --json has them all."
    if held["weighted"]:
        yield (
            f"Mean recall over the classes is {held['mean_recall']:.1%}, against "
            f"{constant['mean_recall']:.1%} for the constant answer."
        )


def _split(held: Report) -> str:
    if held["split"] == "random":
        return "The held-out rows were drawn at random."
    if held["split"] == "groups":
        groups = listing(held["groups"], MOST_NAMES)
        return f"Whole groups were held out, by {held['group_by']}: {groups}."
    stretches = [f"{s['class']} from {s['first']} to {s['last']}" for s in held["stretches"]]
    return (
        "Neighbouring rows are near copies, so consecutive rows were held out, a stretch at a "
        f"time: {listing(stretches, 6)}. A later period may still differ."
    )


def _trained(tally: Report) -> Iterator[str]:
    counts = ", ".join(f"{tally[kind]:,} {kind}" for kind in OUTCOMES)
    yield f"On training rows: {counts}."
    yield "No rows could be held out, so this does not say how the model will do on new ones."


def _fault(result: Report, classes: Sequence[str]) -> str:
    """What makes a sweep's model worse than its share right suggests."""
    never = result["never_answered"]
    answered = [name for name in classes if name not in never]
    if len(answered) <= 1:
        return f"only answers {answered[0]}" if answered else "answers nothing"
    faults = [f"never answers {listing(never, 3)}"] if never else []
    if not result["beats_constant"]:
        faults.append("no better than the constant")
    return "; ".join(faults)


def _described(report: Report, most: int | None = MOST_NAMES) -> Iterator[str]:
    *classes, unknown = report["classes"]
    yield f"Features    {listing(report['features'], most)}"
    if unused := report.get("unused"):
        yield f"Unused      {listing(unused, most)}"
    yield f"Classes     {listing(classes, most)}; {unknown} for no answer"
