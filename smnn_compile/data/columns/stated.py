"""Tolerances and ranges by column, as a user states them."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from numbers import Real
from typing import Any

import numpy as np

from smnn_compile.contract.promise import Range, Tolerance, range_text, tolerance_of
from smnn_compile.data.columns.selection import feature_numbers, is_pattern
from smnn_compile.display import listing, quoted
from smnn_compile.errors import InputError

OPEN: Range = (None, None)
# A plus sign after an e belongs to an exponent.
WITH_PERCENT = re.compile(r"(?:(.+)(?<![eE])\+)?(.+)%")


def tolerances(
    given: Any, features: Sequence[str], categorical: Collection[str] = ()
) -> dict[str, Tolerance]:
    """From one number, a dictionary by column, or text such as "0.1,temp=0.5,gas*=50+3%"."""
    found = _by_column(given, features, categorical, "--tolerance", _tolerance)
    if missing := [name for name in features if name not in found and name not in categorical]:
        raise InputError(
            f"--tolerance leaves out {listing(map(quoted, missing))}. Name every column, or start "
            "with a bare number for the rest. 0 means exact."
        )
    return found


def ranges(
    given: Any, features: Sequence[str], categorical: Collection[str] = ()
) -> dict[str, Range]:
    """From one pair, a dictionary by column, or text such as "0:,temp=-40:125"."""
    found = _by_column(given, features, categorical, "--range", _range)
    return {name: ends for name, ends in found.items() if ends != OPEN}


def _by_column(
    given: Any,
    features: Sequence[str],
    categorical: Collection[str],
    option: str,
    read: Callable[[Any, str], Any],
) -> dict[str, Any]:
    if len(set(features)) < len(features):
        twice = next(name for name in features if features.count(name) > 1)
        raise InputError(f"{option}: two columns are called {quoted(twice)}. Rename one.")
    if isinstance(given, str):
        bare, named = _split(given, option)
    else:
        bare, named = (None, list(given.items())) if hasattr(given, "items") else (given, [])
    rest = None if bare is None else read(bare, option)
    found: dict[str, Any] = {}
    matched: dict[str, list[tuple[str, Any]]] = {}  # each column's patterns, with their values
    for key, value in named:
        key = str(key).strip()
        names = [features[j] for j in feature_numbers(features, key, option)]
        if is_pattern(key, features):
            if all(name in categorical for name in names):
                raise InputError(f"{option}: {quoted(key)} matches only columns of categories.")
            pattern = key, read(value, f"{option} for {quoted(key)}")
            for name in names:
                matched.setdefault(name, []).append(pattern)
            continue
        name = names[0]
        if name in categorical:
            raise InputError(
                f"{option} names {quoted(name)}, which holds categories, not numbers. Leave it "
                "out: the promise is between rows with the same categories."
            )
        if name in found:
            raise InputError(f"{option} names {quoted(name)} twice. Give it once.")
        found[name] = read(value, f"{option} for {quoted(name)}")
    numeric = [name for name in features if name not in categorical]
    for name in numeric:
        if name in matched and name not in found:
            found[name] = _agreed(name, matched[name], option)
    return {name: found.get(name, rest) for name in numeric if name in found or rest is not None}


def _agreed(name: str, patterns: Sequence[tuple[str, Any]], option: str) -> Any:
    first, value = patterns[0]
    for key, other in patterns:
        if other != value:
            raise InputError(
                f"{option}: {quoted(first)} and {quoted(key)} disagree about {quoted(name)}. "
                "Narrow one, or give that column by name."
            )
    return value


def _split(text: str, option: str) -> tuple[str | None, list[tuple[str, str]]]:
    """The bare value and the named ones. It must come first, or temp=0,5 would read as two."""
    items = text.split(",")
    bare = None if "=" in items[0] else items.pop(0)
    for item in items:
        if "=" not in item:
            raise InputError(
                f"{option}: {quoted(item)} names no column. Only the first value may go without "
                "NAME=, and decimals take a point."
            )
    return bare, [(name, value) for name, _, value in (item.rpartition("=") for item in items)]


def _tolerance(value: Any, what: str) -> Tolerance:
    if isinstance(value, str) and "%" in value:
        return _with_percent(value, what)
    if not 0 <= (number := _number(value)) < math.inf:
        raise InputError(f"{what} must be a finite number, 0 or more, not {quoted(str(value))}.")
    return number


def _with_percent(text: str, what: str) -> Tolerance:
    if found := WITH_PERCENT.fullmatch(text.strip()):
        fixed, percent = _number(found[1] or 0), _number(found[2])
        if 0 <= fixed < math.inf and 0 <= percent < 100:
            return tolerance_of(fixed, percent)
    raise InputError(
        f"{what} must be like 3% or 50+3%, with nothing negative and a percent below 100, not "
        f"{quoted(text)}."
    )


def _range(value: Any, what: str) -> Range:
    ends: list[Any] = []
    if isinstance(value, str):
        ends = [end.strip() or None for end in value.split(":")]
    elif isinstance(value, tuple | list) or np.ndim(value) == 1:
        ends = list(value)
    ends = [None if end is None else _number(end) for end in ends]
    if len(ends) != 2 or not all(end is None or math.isfinite(end) for end in ends):
        raise InputError(
            f"{what} must be two finite numbers, as in -40:125, not {quoted(str(value))}. "
            "Leave out an end that is open."
        )
    low, high = ends
    if low is not None and high is not None and low > high:
        raise InputError(f"{what} is reversed: {range_text((low, high))}. Put the low end first.")
    return low, high


def _number(value: Any) -> float:
    """NaN for whatever is not a number."""
    if isinstance(value, bool) or not isinstance(value, str | Real):
        return math.nan
    try:
        return float(value) + 0.0
    except (ValueError, OverflowError):
        return math.nan
