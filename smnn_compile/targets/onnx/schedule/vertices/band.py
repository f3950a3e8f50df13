"""The band's test. The strategies give its terms, each rounded the safe way."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from smnn_compile.geometry.space import Space
from smnn_compile.ir import Node, constant, ops
from smnn_compile.targets.onnx.schedule.vertices import narrowing

# Added to the margins of p's own class, so that none of them is the least.
OWN_CLASS_OFFSET = 2.0**60


class Terms(NamedTuple):
    label: Node  # [N, 1] int64, the class of the nearest vertex p
    # For each tile of the vertices q: at most ‖x−q‖², and at least span(p − q).
    tiles: Sequence[tuple[Node, Node]]
    nearest: Node  # [N, 1] at least ‖x−p‖². All the squares may lack the same amount.
    # From each tile's margins to one row, whose least value is that of p's rivals.
    rivals: Callable[[list[Node]], Node]
    # For a second test of some rivals. A lookup, which knows only nearby vertices, has none.
    vertices: narrowing.Vertices | None = None


class Retest(NamedTuple):
    space: Space
    x: Node  # [N, d] raw
    most: int  # the rivals that may have a second test


def in_g(terms: Terms, retest: Retest | None = None) -> Node:
    """‖x−q‖² − span(p − q) > ‖x−p‖², for every q of another class."""
    margins = [_margins(squares, spans) for squares, spans in terms.tiles]
    rivals = _retested(terms, margins, retest) if retest else terms.rivals(margins)
    return _passes(ops.reduce_min(rivals, axis=1, keep=True), terms).named("in_G")


def _margins(squares: Node, spans: Node) -> Node:
    return ops.sub(squares, spans).named("margins")


def _passes(margins: Node, terms: Terms) -> Node:
    return ops.greater(margins, terms.nearest)


def _retested(terms: Terms, margins: list[Node], retest: Retest) -> Node:
    """A row of margins that all pass only if each rival passes one of its two tests."""
    assert terms.vertices is not None
    (space, x, most), vertices = retest, terms.vertices
    # Each vertex is taken once, or its repeats would use up the second tests.
    places = np.unique(vertices.items[vertices.tiled], return_index=True)[1]
    n, grid = len(places), narrowing.padded(len(places))
    if most < n:
        places = np.resize(places, grid[0] * grid[1])
    columns = constant(vertices.tiled[places], np.int32, "retest_columns")
    labels = constant(vertices.labels[columns.array], np.int32, "retest_labels")
    plain = ops.gather(ops.concat(*margins, axis=1), constant(places, np.int32), axis=1)
    plain = without_own_class(plain, ops.cast(labels, dtype="int64"), terms.label)

    if most >= n:
        spans = narrowing.narrowed_spans(space, x, vertices, constant([columns.array], np.int32))
        return ops.maximum(plain, _margins(ops.gather(vertices.squares, columns, axis=1), spans))

    failed = ops.sub(1.0, ops.cast(_passes(plain, terms), dtype=space.dtype))
    failed = ops.mul(failed, 1.0 * (np.arange(len(places)) < n)).named("failed")
    chosen, total = narrowing.first_flagged(ops.reshape(failed, shape=grid), most)
    q = ops.gather(columns, chosen).named("retested")
    spans = narrowing.narrowed_spans(space, x, vertices, q)
    # A test that no rival needs passes, and all fail if there are too few of them.
    spare = ops.cast(ops.at_most(total, np.arange(float(most))), dtype=space.dtype)
    verdicts = ops.mul(ops.sub(spare, ops.relu(ops.sub(total, float(most)))), OWN_CLASS_OFFSET)
    return ops.add(_margins(ops.pick(vertices.squares, q, axis=1), spans), verdicts)


def without_own_class(margins: Node, labels: Node, label: Node) -> Node:
    own = ops.equality_mask(labels, label, dtype=margins.dtype.name)
    return ops.add(margins, ops.mul(own, OWN_CLASS_OFFSET))
