"""What constructing any kind of net gives."""

from typing import Any, NamedTuple

from smnn_compile.nets.net import Net


class Construction(NamedTuple):
    net: Net
    facts: dict[str, Any]  # for the file's metadata
    reasons: list[str]  # what the user should know of the choice, for the report
    keeps_labels: bool = False  # every row must come out right, unless the type is too coarse
