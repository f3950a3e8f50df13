"""The band as a graph: select the nearest vertex p, and test that x is in G(p).

Each test, as rounded, implies the exact one: ‖x−q‖₂² − ‖x−p‖₂² > r·‖p−q‖∗ for every q of another
class. docs/rounding.md derives the slack.
"""

from typing import NamedTuple

import numpy as np

from smnn_compile.ir import Node, constant, ops
from smnn_compile.robust.guard import Admitted
from smnn_compile.robust.space import Space
from smnn_compile.simplicial import distances
from smnn_compile.simplicial.cells import Tree
from smnn_compile.simplicial.descent import descend

# Added to the margins of p's own class, to excuse them. A rival's margin gets exactly 0.
EXCUSE = 2.0**60
NO_CLASS = -1


class Selected(NamedTuple):
    label: Node  # [N, 1] int64, the class of p
    clear: Node  # [N, 1] bool, x is in G(p)


def listed_band(
    space: Space, vertices: np.ndarray, labels: np.ndarray, tree: Tree, row: Admitted
) -> Selected:
    """The band from the vertices that x's cell lists."""
    listed = descend(tree, row.x)
    # A cell wholly in the band lists one vertex, of a class that no score can agree with.
    points = np.vstack([vertices, vertices[0]])[tree.lists]
    classes = constant(np.append(labels, NO_CLASS)[tree.lists], np.int32, "listed_labels")
    q = [ops.gather(table, listed) for table in distances.by_axes(points, space, "listed_vertices")]
    q_label = ops.gather(classes, listed)

    squares = distances.squared_distances(space, distances.split_axes(row.x, q), q).named("squares")
    nearest = ops.argmin(squares, axis=1, keep=True).named("nearest")
    p = [ops.pick(axis, ops.reshape(nearest, shape=(1, 1)), axis=2).named("p") for axis in q]
    label = ops.pick(q_label, nearest, axis=1)
    margins = difference_margins(space, squares, p, q)
    least = least_rival(margins, q_label, label)
    clear = beats(space, least, ops.pick(squares, nearest, axis=1))
    return Selected(ops.cast(label, dtype="int64"), clear)


def difference_margins(space: Space, squares: Node, p: list[Node], groups: list[Node]) -> Node:
    """At most ‖x−q‖₂² − r·‖p−q‖∗, but for the rounding of the squares."""
    spans = distances.dual_distances(space, p, groups).named("spans")
    widths = ops.mul(spans, space.widths.max() * (1 + distances.difference_error(space)))
    return ops.sub(squares, widths).named("margins")


def least_rival(margins: Node, labels: Node, label: Node) -> Node:
    own = ops.equality_mask(labels, label, dtype=margins.dtype.name)
    return ops.reduce_min(ops.add(margins, ops.mul(own, EXCUSE)), axis=1, keep=True)


def beats(space: Space, least_margin: Node, nearest_square: Node) -> Node:
    """Whether the least of those margins is surely above ‖x−p‖₂²."""
    raised = ops.mul(nearest_square, 1 + distances.difference_error(space))
    # What underflow can take from the squares, and from the span before its root.
    lost = space.underflow + space.widths.max() * np.sqrt(space.underflow)
    return ops.greater(least_margin, ops.add(raised, 2 * lost))
