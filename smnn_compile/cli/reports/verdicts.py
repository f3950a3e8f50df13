"""What a check found."""

from collections.abc import Iterator

from smnn_compile.cli.reports.layout import MOST_NAMES, Report, names, promised
from smnn_compile.contract.options import C_RUNTIMES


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
            yield f"              {name}: {names([f'{x:.9g}' for x in row], MOST_NAMES)}"
    elif report["rows"]:
        why = "there is no promise" if report["radius"] == 0 else "the search found none"
        yield f"Closest pair  none: {why}"
    yield from report["problems"]
    if not report["holds"]:
        yield "The file does NOT hold."
    elif report["certified"]:
        yield "Graph         node for node the one that the definition gives"
        yield f"Sampled       how {report['runtime']['name']} computes it, on the rows above"
        yield "The file holds."
    else:
        yield "Graph         from another release, so it cannot be tied to the definition"
        yield "The file holds on the rows that were sampled. It is not certified for any other."
