"""A model's promise, as every report and export states it."""

from collections.abc import Mapping
from typing import Any

PARAMETERS = ("radius", "norm", "scale", "dtype")
UNITS = {"none": "the data's units", "standard": "standard deviations", "minmax": "column ranges"}


def describe(metadata: Mapping[str, Any]) -> dict[str, Any]:
    return {key: metadata[key] for key in PARAMETERS} | {"sentence": _sentence(metadata)}


def _sentence(metadata: Mapping[str, Any]) -> str:
    if metadata["radius"] == 0:
        return "None: radius 0 gives the plain network."
    # Format 1 leaves no slack for rounding an input to the file's type.
    inputs = f"{metadata['dtype']} inputs" if metadata["format"] == 1 else "inputs"
    return (
        f"Two {inputs} at most {metadata['radius']:.15g} apart (norm {metadata['norm']}, in "
        f"{UNITS[metadata['scale']]}) never get two different classes."
    )
