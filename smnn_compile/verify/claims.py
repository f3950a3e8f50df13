"""Whether the promise that a file states is the one that its definition makes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from smnn_compile.contract.promise import Tolerance, tolerance_parts
from smnn_compile.geometry.moves import Percent
from smnn_compile.geometry.space import Space
from smnn_compile.rounding.floats import to_grid


def misstated(metadata: Mapping[str, Any], space: Space, k: int) -> list[str]:
    """A sentence for each entry of the metadata that the definition contradicts."""
    try:
        agreed = _agreement(metadata, space, k)
    except (KeyError, IndexError, TypeError, ValueError):
        return ["The file's metadata does not describe the columns of its definition."]
    wrong = [key for key, agrees in agreed.items() if not agrees]
    return [f"The file misstates its {key}: its definition has another." for key in wrong]


def _agreement(metadata: Mapping[str, Any], space: Space, k: int) -> dict[str, bool]:
    features, columns = metadata["features"], space.columns
    numeric = ~space.indicators
    names = [features[j] for j in space.source[numeric]]
    units = space.moves.units[numeric]
    sizes = [len(metadata.get("categories", {}).get(name, ())) for name in features]
    gaps = [name in metadata.get("gaps", ()) for name in features]
    ranges = [metadata.get("range", {}).get(name, (None, None)) for name in features]
    ends = np.array(ranges, float).reshape(-1, 2)
    ends = to_grid(np.where(np.isnan(ends), [-np.inf, np.inf], ends), space.dtype)
    # An unused column's range has no open end.
    largest = np.finfo(space.dtype).max
    ends, own_ends = np.clip([ends.T, space.column_ends], -largest, largest)
    agreed = {
        "features": len(features) == space.inputs,
        "classes": len(metadata["classes"]) == k + 1,
        "dtype": metadata["dtype"] == space.dtype,
        "radius": metadata["radius"] == space.radius,
        "norm": float(metadata["norm"]) == space.norm,
        "categories": sizes == columns.sizes.tolist() if columns else not any(sizes),
        "gaps": gaps == columns.gaps.tolist() if columns else not any(gaps),
        "range": np.array_equal(ends, own_ends),
        "unused": [name not in metadata.get("unused", ()) for name in features] == list(space.used),
    }
    if "tolerance" in metadata:
        stated = [metadata["tolerance"][name] for name in names]
        radius = 2 if any(metadata["tolerance"].values()) else 0
        agreed["tolerance"] = space.radius == radius and _has_tolerances(space, stated)
    elif metadata["scale"] == "none":
        agreed["scale"] = bool((units == 1).all())
    elif "units" in metadata:
        stated = [metadata["units"][j] for j in space.source[numeric]]
        agreed["units"] = len(metadata["units"]) == space.inputs and stated == units.tolist()
    return agreed


def _has_tolerances(space: Space, stated: list[Tolerance]) -> bool:
    """Whether these, one for each feature that is a number, give the space's moves."""
    parts = np.zeros((space.d, 2))
    parts[~space.indicators] = np.reshape([tolerance_parts(t) for t in stated], (-1, 2))
    percent = Percent(parts[:, 0], parts[:, 1] / 100)
    moves = space.moves
    held = moves.parts
    return (
        moves.norm == np.inf
        and np.array_equal([percent.fixed, percent.share], [held.fixed, held.share])
        and bool((moves.units >= percent.largest(*space.ends, space.dtype)).all())
    )
