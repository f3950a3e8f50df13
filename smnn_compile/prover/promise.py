"""The promise that a file's metadata states."""

import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from smnn_compile.prover.graph import BadFileError, NotProvedError


class Promise(NamedTuple):
    """Rows with the same gaps, and ‖(x − x′)/between(x, x′)‖ ≤ 1, never get two classes."""

    allowed: np.ndarray  # [columns]
    growth: np.ndarray  # [columns]; where both are 0, the two rows hold the same number
    norm: float
    unknown: int  # the label that is no class
    low: np.ndarray  # [columns] a row outside these ends is unknown
    high: np.ndarray

    @property
    def moving(self) -> np.ndarray:
        return np.asarray((self.allowed > 0) | (self.growth > 0))

    def between(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """How far apart these rows may be in each column."""
        sizes = np.abs(np.where(self.growth > 0, [a, b], 0)).sum(axis=0)
        return np.asarray(self.allowed + self.growth * sizes)


def decoded(properties: Mapping[str, str]) -> dict[str, Any]:
    """The entries that are JSON. Other tools may leave notes of their own."""
    values = {}
    for key, text in properties.items():
        try:
            values[key] = json.loads(text)
        except (ValueError, RecursionError):
            continue
    return values


def stated(metadata: Mapping[str, Any]) -> Promise:
    try:
        return _stated(metadata)
    except (KeyError, TypeError, ValueError, OverflowError, AttributeError) as error:
        raise BadFileError("its metadata states no promise of smnn-compile's") from error


def _stated(metadata: Mapping[str, Any]) -> Promise:
    names, classes = metadata["features"], metadata["classes"]
    radius, norm = _size(metadata["radius"]), metadata["norm"]
    norm = math.inf if norm == "inf" else norm
    categories = metadata.get("categories", {})
    named = {name for key in ("categories", "tolerance", "range") for name in metadata.get(key, {})}
    _require(isinstance(names, list) and isinstance(classes, list) and len(classes) > 1)
    _require(all(isinstance(name, str) for name in (*names, *classes)))
    # The last label is exempt from the promise, so a reader must not take it for a class.
    _require(classes[-1].strip("()") == "unknown")
    _require(norm in (1, 2, math.inf) and norm is not True)
    _require(named <= set(names) and not (named and len(set(names)) < len(names)))
    _require(all(isinstance(words, list) for words in categories.values()))
    if radius == 0:
        raise NotProvedError("the radius is 0, so there is no promise")
    growth = np.zeros(len(names))
    if "tolerance" in metadata:
        _require(radius == 2 and norm == math.inf)
        given = [0 if name in categories else metadata["tolerance"][name] for name in names]
        units, growth[:] = zip(*map(_tolerance, given), strict=True)
    elif metadata["scale"] == "none":
        units = (1,) * len(names)
    elif "units" in metadata:
        units = metadata["units"]
    else:
        raise NotProvedError("the file does not state its radius's units. Build it again")
    sizes = [0 if name in categories else _size(x) for name, x in zip(names, units, strict=True)]
    # The product is rounded up, so it is 0 only where the unit is.
    allowed = [math.nextafter(radius * size, math.inf) if size else 0.0 for size in sizes]
    ends = np.array([metadata.get("range", {}).get(name, (None, None)) for name in names], float)
    low, high = np.where(np.isnan(ends), [-np.inf, np.inf], ends).T
    return Promise(np.array(allowed), growth, float(norm), len(classes) - 1, low, high)


def _tolerance(value: Any) -> tuple[float, float]:
    """A and B/100, from a number A, or text "A+B%" or "B%". The share is rounded up."""
    if not isinstance(value, str):
        return _size(value), 0.0
    _require(value.endswith("%"))
    fixed, _, percent = value[:-1].rpartition("+")
    _require(0 < float(percent) < 100)
    share = math.nextafter(float(percent), math.inf) / 100
    return float(fixed or 0), math.nextafter(share, math.inf)


def _size(value: Any) -> float:
    _require(isinstance(value, int | float) and not isinstance(value, bool))
    _require(0 <= value < math.inf)
    return float(value)


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError
