"""Promises, sizes and tables, as every report prints them."""

from collections.abc import Iterator, Mapping
from typing import Any

from smnn_compile.contract.promise import by_column
from smnn_compile.display import listing

Report = Mapping[str, Any]
MOST_NAMES = 12


def promised(promise: Report, indent: int, most: int | None) -> Iterator[str]:
    yield "Promise".ljust(indent) + promise["sentence"]
    for heading, columns in by_column(promise):
        groups = [f"{value} for {listing(group, most)}" for value, group in columns.items()]
        more = "; --json lists the rest" if most and len(groups) > most else ""
        yield heading.ljust(indent) + "; ".join(groups[:most]) + more


def size(count: int) -> str:
    return f"{count / 1e6:.1f} MB" if count >= 1e6 else f"{count / 1e3:.1f} kB"


def table(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in rows:
        yield "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
