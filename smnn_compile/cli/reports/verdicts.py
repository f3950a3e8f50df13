"""What a check found."""

from collections.abc import Iterator

from smnn_compile.cli.reports.layout import MOST_NAMES, Report, promised, table
from smnn_compile.contract.options import C_RUNTIMES
from smnn_compile.display import listing, shortened

LONGEST_LINE = 1000


def proved(report: Report) -> Iterator[str]:
    promise, largest = report["promise"], report["largest"]
    yield from (shortened(line, LONGEST_LINE) for line in promised(promise, 12, MOST_NAMES))
    if categorical := promise.get("categorical"):
        yield f"Categories  {listing(map(shortened, categorical), MOST_NAMES)}"
    yield f"SHA-256     {report['sha256']}"
    if largest == "inf":
        yield "Largest     no limit: no move changes one class to another"
    elif largest is not None:
        size = "{:.15g} times the tolerance" if "tolerance" in promise else "radius {:.15g}"
        yield f"Largest     {size.format(largest)} can be proved"
    yield "Covers      the output label only"
    if pair := report["counterexample"]:
        yield "These two inputs are within the promise, and get two classes:"
        rows = []
        for name, *numbers in zip(pair["features"], *pair["inputs"], strict=True):
            cells = pair["words"].get(name, numbers)
            rows.append([f"  {shortened(name)}", *(shortened(str(cell)) for cell in cells)])
        yield from table([["", *map(shortened, pair["classes"])], *rows])
    if report["proved"]:
        yield "Proved, for every input, rounding included."
    else:
        yield f"NOT proved: {report['reason']}."


def verified(report: Report) -> Iterator[str]:
    if report["promise"]:
        yield from promised(report["promise"], 14, MOST_NAMES)
    if report["rows"]:
        yield f"Compared      {report['rows']:,} rows and probes with the reference"
        if report["runtime"]["name"] not in C_RUNTIMES:
            yield f"Difference    at most {report['largest_difference']:.2g} in a probability"
        yield f"Excused       {report['excused']:,} rows, within rounding of an edge or a tie"
    if report["exact_rows"]:
        yield f"Exact check   {report['exact_rows']:,} edge rows, in rational arithmetic"
    elif report["rows"] and report["radius"]:
        yield "Exact check   none: no answered row was found beside an edge"
    if pair := report["closest_pair"]:
        apart = f"apart, for a radius of {report['radius']:g}"
        if "tolerance" in report["promise"]:
            apart = "tolerances apart, where two readings of one input are at most 2"
        yield f"Closest pair  {pair['distance']:.8g} {apart}"
        for name, row in zip(pair["classes"], pair["inputs"], strict=True):
            cells = ["a gap" if x is None else f"{x:.9g}" for x in row]
            yield f"              {name}: {listing(cells, MOST_NAMES)}"
    elif report["rows"]:
        why = "there is no promise" if report["radius"] == 0 else "the search found none"
        yield f"Closest pair  none: {why}"
    if report["proved"]:
        yield "Proved        the ONNX file's label keeps its promise for every input"
    elif report["proof_reason"] and report["radius"]:
        yield f"Not proved    {report['proof_reason']}"
    yield from report["problems"]
    if not report["holds"]:
        yield "The file does NOT hold."
    elif not report["rows"]:
        yield "The file holds. Its definition is missing, so nothing was compared or run."
    elif report["certified"]:
        if not report["proved"]:
            yield "Graph         node for node the one that the definition gives"
        yield f"Sampled       how {report['runtime']['name']} computes it, on the rows above"
        yield "The file holds."
    else:
        yield "Graph         from another release, so it cannot be tied to the definition"
        yield "The file holds on the rows that were sampled. It is not certified for any other."
