"""A model's promise, as every report and export states it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

PARAMETERS = ("radius", "norm", "scale", "dtype")
# The metadata has these only if the build was given them.
BY_COLUMN = ("tolerance", "range")
# And these only if the table had them. The promise is between rows that agree in both.
EXACT = ("categories", "gaps")
UNITS = {"none": "the data's units", "standard": "standard deviations", "minmax": "column ranges"}
MOST_NAMED = 6

Range = tuple[float | None, float | None]
Tolerance = float | str  # a number, or text such as "50+3%" or "3%"


def describe(metadata: Mapping[str, Any]) -> dict[str, Any]:
    stated = {key: metadata[key] for key in (*PARAMETERS, *BY_COLUMN) if key in metadata}
    if "units" in metadata and metadata["scale"] != "none" and "tolerance" not in metadata:
        stated["units"] = list(zip(metadata["features"], metadata["units"], strict=True))
    if "categories" in metadata:
        stated["categorical"] = list(metadata["categories"])
    sentence = _sentence(metadata)
    if has_percent(metadata):
        sentence += " A percent is of the reading."
    if "range" in metadata:
        sentence += " A row outside the ranges is unknown."
    return stated | {"sentence": sentence}


def by_column(described: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, list[str]]]]:
    """For each thing that a promise states by column: its values as text, and who has each."""
    texts = {
        "Tolerance": [(n, tolerance_text(t)) for n, t in described.get("tolerance", {}).items()],
        "Units": [(n, f"{u:.15g}" if u else "exact") for n, u in described.get("units", ())],
        "Range": [(n, range_text(ends)) for n, ends in described.get("range", {}).items()],
    }
    for heading, columns in texts.items():
        groups: dict[str, list[str]] = {}
        for name, text in columns:
            groups.setdefault(text, []).append(name)
        if groups:
            yield heading, groups


def tolerance_of(fixed: float, percent: float) -> Tolerance:
    """As the metadata holds it. The text keeps every digit, and has no other plus sign."""
    if not percent:
        return fixed
    a, b = (repr(number).removesuffix(".0").replace("+", "") for number in (fixed, percent))
    return f"{a}+{b}%" if fixed else f"{b}%"


def tolerance_parts(tolerance: Tolerance) -> tuple[float, float]:
    """Its fixed part, and its percent."""
    if not isinstance(tolerance, str):
        return tolerance, 0.0
    fixed, _, percent = tolerance[: tolerance.rindex("%")].rpartition("+")
    return float(fixed or 0), float(percent)


def has_percent(metadata: Mapping[str, Any]) -> bool:
    return any(isinstance(tolerance, str) for tolerance in metadata.get("tolerance", {}).values())


def tolerance_text(tolerance: Tolerance) -> str:
    fixed, percent = tolerance_parts(tolerance)
    if percent:
        return f"±({fixed:.15g}+{percent:.15g}%)" if fixed else f"±{percent:.15g}%"
    return f"±{fixed:.15g}" if fixed else "exact"


def margin_units(metadata: Mapping[str, Any]) -> str:
    if has_percent(metadata):
        return "multiples of the largest tolerance in each column's range"
    return "multiples of the tolerance" if "tolerance" in metadata else "the radius's units"


def range_text(ends: Sequence[float | None]) -> str:
    return ":".join("" if end is None else f"{end:.15g}" for end in ends)


def _sentence(metadata: Mapping[str, Any]) -> str:
    tolerance = metadata.get("tolerance")
    same = " and ".join(f"the same {key}" for key in EXACT if key in metadata)
    alike = f" with {same}" if same else ""
    if len(metadata.get("categories", ())) == len(metadata["features"]):
        return "None: every column holds categories, so no input can move a little."
    if metadata["radius"] == 0:
        return f"None: {'tolerance' if tolerance else 'radius'} 0 gives the plain network."
    if tolerance:
        return (
            f"Two readings of one true input{alike}, each within "
            f"{_within(tolerance, 'categories' in metadata)}, never get two different classes."
        )
    # Format 1 leaves no slack for rounding an input to the file's type.
    inputs = f"{metadata['dtype']} inputs" if metadata["format"] == 1 else "inputs"
    return (
        f"Two {inputs}{alike} at most {metadata['radius']:.15g} apart (norm {metadata['norm']}, in "
        f"{UNITS[metadata['scale']]}) never get two different classes."
    )


def _within(tolerance: Mapping[str, Tolerance], mixed: bool) -> str:
    if len(values := set(tolerance.values())) == 1:
        column = "numeric column" if mixed else "column"
        return f"{tolerance_text(*values)} in every {column}"
    if len(tolerance) > MOST_NAMED:
        return f"the tolerances of the {len(tolerance):,} columns"
    listed = ", ".join(f"{name} {tolerance_text(t)}" for name, t in tolerance.items())
    return f"its tolerances ({listed})"
