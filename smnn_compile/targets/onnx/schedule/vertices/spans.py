"""The terms of the band's test, each rounded the safe way: by a table, a product or differences."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from smnn_compile.bounds.band import span_blur, square_loss
from smnn_compile.geometry import norms
from smnn_compile.geometry.space import Space
from smnn_compile.rounding.floats import tiny, underflow
from smnn_compile.targets.onnx.schedule.retests import OWN_CLASS_OFFSET, without_own_class
from smnn_compile.targets.onnx.schedule.vertices import differences
from smnn_compile.targets.onnx.schedule.vertices.squares import Listed, Squares
from smnn_compile.targets.onnx.tensors import Node, constant, ops

# Without a table, the band takes tiles of this many vertices, which is kinder to the cache.
TILE_COLUMNS = 2048
# In norms 1 and inf no product gives ‖p − q‖∗, so only a table of n² of them is fast.
# Past a few hundred vertices it is worth its size only with many features.
TABLED_VERTICES, MOST_TABLED_VERTICES, MANY_FEATURES = 640, 4096, 32
# The graph computes that table from the vertices if it takes no more differences than this.
# A runtime may hold them all while it loads. They come a few axes at a time, in a few groups.
FOLDED_DIFFERENCES, GROUP_AXES, MOST_GROUPS = 1 << 23, 4, 32


class Terms(NamedTuple):
    label: Node  # [N, 1] int64, the class of the nearest vertex p
    # For each tile of the vertices q: at most ‖x−q‖², and at least span(p − q).
    tiles: Sequence[tuple[Node, Node]]
    nearest: Node  # [N, 1] at least ‖x−p‖². All the squares may lack the same amount.
    # From a value for each column of each tile to one row, whose least is that of p's rivals.
    rivals: Callable[[list[Node]], Node]
    columns: np.ndarray | None = None  # those of the tiles, one after another
    own_slack: Node | None = None  # [columns, 1]: p's share of the slack, if it is in the spans


def most_tabled(space: Space) -> int:
    """Up to here the graph has a table of all spans, which saves a product for each row."""
    if space.norm == 2:
        # Runtimes compute it at load. It takes 4 MB, or three times the vertices' own memory.
        return min(max(1024, 3 * space.d), MOST_TABLED_VERTICES)
    return MOST_TABLED_VERTICES if space.d > MANY_FEATURES else TABLED_VERTICES


def stores_table(space: Space, n: int) -> bool:
    """Whether the file of n vertices holds all their spans, and not just the way to find them."""
    return space.radius > 0 and space.norm != 2 and n * n * space.d > FOLDED_DIFFERENCES


def terms_of(squares: Squares | Listed, space: Space, lead: float = 0.0) -> Terms:
    """For the band of this space, which may be a ruler, and a further lead."""
    if isinstance(squares, Listed) and not lead:
        return _of_listed(squares, space)
    # A list leaves out the vertices that clear the band, with no further lead.
    squares = squares.of_every_vertex()
    columns = np.arange(len(squares.labels))
    if not squares.by_product:
        tiles = [(squares.values, _by_differences(squares, space))]
        nearest = _raised(space, squares.nearest, lead)
        return Terms(squares.label, tiles, nearest, _by_blocks(squares), columns)

    # Undo the lowering of p's value, raise it as far, and add both values' share of ‖z‖².
    g = space.errors.product
    nearest = ops.affine(squares.row.square, [[2 * g]], squares.nearest)
    own_slack = 4 * g * squares.sizes[:, None] + space.underflow + lead
    if _vertex_count(squares) <= most_tabled(space):
        slack = constant(own_slack, space.dtype, "own_slack")
        labels = constant(squares.labels[:, None], np.int32, "labels")
        own = ops.equality_mask(labels, ops.transpose(labels), dtype=space.dtype)
        table = ops.sub(ops.add(_table(squares, space), slack), ops.mul(own, OWN_CLASS_OFFSET))
        tiles = [(squares.values, ops.gather(table.named("span_table"), squares.p))]
        return Terms(squares.label, tiles, nearest, lambda rows: rows[0], columns, slack)

    slack = constant(own_slack + square_loss(space), space.dtype, "own_slack")
    nearest = ops.add(nearest, ops.gather(slack, squares.p))
    if space.norm != 2:
        tiles = [(squares.values, _by_differences(squares, space))]
        return Terms(squares.label, tiles, nearest, _by_blocks(squares), columns)
    runs, labels_of_runs = zip(*squares.blocks.runs(TILE_COLUMNS), strict=True)
    left, right = _factors(squares, space)
    of_p = ops.gather(left, squares.p)
    tiles = [
        (_cut(squares.values, run), ops.sqrt(ops.matmul(of_p, _cut(right, run))).named("product"))
        for run in runs
    ]
    rivals = _by_blocks(squares, np.concatenate(labels_of_runs))
    return Terms(squares.label, tiles, nearest, rivals, np.concatenate([columns[r] for r in runs]))


def _vertex_count(squares: Squares) -> int:
    return int(squares.blocks.items.max()) + 1


def _by_blocks(squares: Squares, labels: np.ndarray | None = None) -> Callable[[list[Node]], Node]:
    """Each block is of one class, so only the blocks' minima need to be masked."""
    of_blocks = constant(squares.blocks.labels if labels is None else labels, name="block_labels")

    def rivals(tiles: list[Node]) -> Node:
        minima = ops.concat(*map(squares.blocks.minima, tiles), axis=1)
        return without_own_class(minima, of_blocks, squares.label)

    return rivals


def _of_listed(listed: Listed, space: Space) -> Terms:
    column = ops.reshape(listed.column, shape=(1, 1))
    p = [ops.pick(group, column, axis=2) for group in listed.groups]
    label = ops.pick(listed.labels, listed.column, axis=1)
    return Terms(
        ops.gather(listed.classes, label),
        [(listed.values, differences.spans(space, p, listed.groups))],
        _raised(space, ops.pick(listed.values, listed.column, axis=1), 0.0),
        lambda rows: without_own_class(rows[0], listed.labels, label),
    )


def _raised(space: Space, nearest: Node, lead: float) -> Node:
    return ops.add(ops.mul(nearest, 1 + space.errors.differences), square_loss(space) + lead)


def _by_differences(squares: Squares, space: Space) -> Node:
    p = differences.split_axes(ops.gather(squares.points, squares.p), squares.groups)
    return differences.spans(space, p, squares.groups)


def _factors(squares: Squares, space: Space) -> tuple[Node, Node]:
    """(w²p, 1, ‖wp‖²) and (−2q, ‖wq‖², 1) for the widths w. Their product is a squared span."""
    g, ones = space.errors.product, np.ones(len(squares.V))
    widths = np.maximum((space.widths * (1 + g)) ** 2, tiny(space.dtype))
    raised = (1 + 2 * g) * (squares.V**2 @ widths) + space.underflow * (1 + widths.max())
    doubled = _cut(squares.planes, slice(0, space.d))
    left = ops.concat(ops.mul(doubled, -0.5 * widths), np.column_stack([ones, raised]), axis=1)
    return left, ops.concat(ops.transpose(doubled), np.vstack([raised, ones]), axis=0)


def _table(squares: Squares, space: Space) -> Node:
    g = space.errors.product
    if space.norm == 2:
        return ops.sqrt(ops.matmul(*_factors(squares, space)))
    blur = span_blur(space, squares.V)[:, None]
    if stores_table(space, _vertex_count(squares)):
        spans = (1 + g) * space.spans_between(squares.V, squares.V)
        return constant(spans + blur + blur.T, space.dtype, "spans")
    # From the differences between the planes' own coordinates.
    widths = np.maximum(space.widths * (1 + g) / 2, underflow(space.dtype))
    W = ops.mul(_cut(squares.planes, slice(0, space.d)), widths)
    summed = norms.DUAL[space.norm] == 1
    fold, join = (ops.reduce_sum, ops.add) if summed else (ops.reduce_max, ops.maximum)
    step, parts = max(GROUP_AXES, -(-space.d // MOST_GROUPS)), []
    for start in range(0, space.d, step):
        axes = _cut(W, slice(start, min(start + step, space.d)))
        apart = ops.sub(ops.reshape(axes, shape=(axes.shape[1], 1)), ops.transpose(axes))
        parts.append(fold(ops.absolute(apart), axis=1))
    of_p = constant(blur, space.dtype, "blur")
    return ops.add(ops.add(reduce(join, parts), of_p), ops.transpose(of_p))


def _cut(x: Node, tile: slice) -> Node:
    return ops.cut(x, axis=1, start=tile.start, stop=tile.stop)
