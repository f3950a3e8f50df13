"""The band's test. The strategies give its terms, each rounded the safe way."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from smnn_compile.ir import Node, ops

# Added to the margins of p's own class, so that none of them is the least.
OWN_CLASS_OFFSET = 2.0**60


class Terms(NamedTuple):
    label: Node  # [N, 1] int64, the class of the nearest vertex p
    # For each tile of the vertices q: at most ‖x−q‖², and at least span(p − q).
    tiles: Sequence[tuple[Node, Node]]
    nearest: Node  # [N, 1] at least ‖x−p‖². All the squares may lack the same amount.
    # From each tile's margins to one row, whose least value is that of p's rivals.
    rivals: Callable[[list[Node]], Node]


def in_g(terms: Terms) -> Node:
    """‖x−q‖² − span(p − q) > ‖x−p‖², for every q of another class."""
    margins = [ops.sub(squares, spans).named("margins") for squares, spans in terms.tiles]
    least = ops.reduce_min(terms.rivals(margins), axis=1, keep=True)
    return ops.greater(least, terms.nearest).named("in_G")


def without_own_class(margins: Node, labels: Node, label: Node) -> Node:
    own = ops.equality_mask(labels, label, dtype=margins.dtype.name)
    return ops.add(margins, ops.mul(own, OWN_CLASS_OFFSET))
