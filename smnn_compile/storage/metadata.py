"""What an ONNX file says about itself: JSON values in its `metadata_props`."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from smnn_compile.contract import promise
from smnn_compile.contract.options import CHOICES
from smnn_compile.errors import DamagedError, InputError
from smnn_compile.storage import seal
from smnn_compile.version import VERSION

FORMAT = 4
REQUIRED: dict[str, Any] = {
    "format": int,
    "classes": list,
    "features": list,
    "radius": int | float,
    "norm": int | str,
    "scale": str,
    "dtype": str,
    "net": str,
    "row_bytes": int,
    "layout": dict,
}
# What a net may say of itself.
FACTS: dict[str, Any] = {
    "vertices": int,
    "simplices": int,
    "fitted": bool,
    "order": int,
    "width": int,
}


def with_unknown(classes: Sequence[str]) -> list[str]:
    """The classes, then a name for unknown that none of them has."""
    unknown, taken = "unknown", {name.casefold() for name in classes}
    while unknown in taken:
        unknown = f"({unknown})"
    return [*classes, unknown]


def encode(values: Mapping[str, Any]) -> dict[str, str]:
    entries = {"format": FORMAT, "release": VERSION, **values, seal.KEY: seal.BLANK}
    return {key: json.dumps(value) for key, value in entries.items()}


def decode(properties: Mapping[str, str]) -> dict[str, Any]:
    values = {}
    for key, text in sorted(properties.items()):
        try:
            values[key] = json.loads(text)
        except ValueError:
            values[key] = text  # another tool's note
    if isinstance(version := values.get("format"), int) and version > FORMAT:
        raise InputError(f"it has format {version}, from a newer smnn-compile. Upgrade to read it")
    if version not in range(2, FORMAT + 1) and not _is_whole(values):
        raise DamagedError("its metadata is damaged")
    # It is not the digest that `sha256sum` prints, so no report shows it.
    values.pop(seal.KEY, None)
    return values


def holds_rows(values: Mapping[str, Any]) -> bool:
    """Whether the file's vertices are training rows."""
    return values.get("fitted") is False


def _is_whole(values: Mapping[str, Any]) -> bool:
    """A format-1 file without its definition gets no other check."""
    kinds = REQUIRED | {key: kind for key, kind in FACTS.items() if key in values}
    return (
        all(isinstance(values.get(key), kind) for key, kind in kinds.items())
        and values["net"] in CHOICES["net"]
        and values["norm"] in (1, 2, "inf")
        and values["scale"] in promise.UNITS
        and values["dtype"] in ("float32", "float64")
        and values["row_bytes"] > 0
        and not any(key in values for key in (*promise.BY_COLUMN, *promise.EXACT))
        and (not values["layout"] or _is_whole_layout(values["layout"]))
    )


def _is_whole_layout(layout: Mapping[str, Any]) -> bool:
    try:
        positions = {*layout["features"], layout["label_position"]}
        return all(place is None or place in range(layout["width"]) for place in positions)
    except (KeyError, TypeError):
        return False
