"""What an ONNX file says about itself: JSON values in its `metadata_props`."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from smnn_compile.errors import InputError

FORMAT = 1
REQUIRED = {"format", "classes", "features", "radius", "norm", "scale", "dtype", "net", "row_bytes"}


def with_unknown(classes: Sequence[str]) -> list[str]:
    """The classes, then a name for unknown that none of them has."""
    unknown, taken = "unknown", {name.casefold() for name in classes}
    while unknown in taken:
        unknown = f"({unknown})"
    return [*classes, unknown]


def encode(values: Mapping[str, Any]) -> dict[str, str]:
    return {key: json.dumps(value) for key, value in {"format": FORMAT, **values}.items()}


def decode(properties: Mapping[str, str]) -> dict[str, Any]:
    values = {}
    for key, text in sorted(properties.items()):
        try:
            values[key] = json.loads(text)
        except ValueError:
            values[key] = text  # another tool's note
    if isinstance(version := values.get("format"), int) and version > FORMAT:
        raise InputError(f"it has format {version}, from a newer smnn-compile. Upgrade to read it")
    if not values.keys() >= REQUIRED:
        raise InputError("it was not built by smnn-compile")
    return values
