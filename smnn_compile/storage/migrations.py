"""Bring the arrays of a stored definition from each released format to the next."""

import numpy as np

Arrays = dict[str, np.ndarray]


def _from_format_1(arrays: Arrays) -> Arrays:
    """The space was one piece, whose scale gave both the metric and the allowed moves."""
    parts = {
        "metric": ("centre", "scale"),
        "moves": ("norm", "radius"),
        "domain": ("enclosure",),
        "number_format": ("dtype",),
    }
    moved = {
        f"net.space.{part}.{field}": arrays[f"net.space.{field}"]
        for part, fields in parts.items()
        for field in fields
    }
    return arrays | moved | {"net.space.moves.units": 1 / arrays["net.space.scale"]}


def migrated(arrays: Arrays) -> Arrays:
    """Formats 3 and 4 only add kinds of net and optional fields, so they need no step."""
    return _from_format_1(arrays) if arrays["format"] == 1 else arrays
