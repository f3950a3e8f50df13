"""The graph that follows a tree of cells from its root to a leaf."""

import numpy as np

from smnn_compile.ir import Node, constant, ops
from smnn_compile.simplicial.cells import Tree


def descend(tree: Tree, x: Node) -> Node:
    """[N]: the row of `tree.lists` for each raw point. Cuts along an axis are followed exactly."""
    cell = ops.reshape(ops.transpose(_upright_steps(tree, x)), shape=())
    normal, anchor = (
        constant(tree.normal, x.dtype, "normal"),
        constant(tree.anchor, x.dtype, "anchor"),
    )
    child = constant(tree.child, np.int32, "child")
    for _ in range(tree.depth - tree.upright_levels):
        terms = ops.mul(ops.sub(x, ops.gather(anchor, cell)), ops.gather(normal, cell))
        height = ops.reshape(ops.matmul(terms, np.ones((x.shape[1], 1))), shape=())
        cell = _step(ops.pick(child, cell, axis=0), ops.greater(height, 0.0))
    return ops.pick(constant(tree.row, np.int32, "list_of_cell"), cell, axis=0).named("list")


def _upright_steps(tree: Tree, x: Node) -> Node:
    """[1, N]: with the batch on the last axis, each op here is one tight loop."""
    # Nodes are numbered level by level, so these steps read only the start of each table.
    count = 1
    for _ in range(tree.upright_levels - 1):
        count = min(int(tree.child[:count].max()) + 2, len(tree.child))
    normal = tree.normal[:count]
    axes = normal.argmax(axis=1)
    cuts = np.where(normal.any(axis=1), tree.anchor[np.arange(count), axes], np.finfo(x.dtype).max)
    axis = constant([axes], np.int32, "axis")
    threshold = constant([cuts], x.dtype, "threshold")
    child = constant([tree.child[:count]], np.int32, "child")

    columns = ops.transpose(x)
    first = ops.cut(columns, axis=0, start=0, stop=1)
    cell = ops.cast(ops.greater(first, np.finfo(x.dtype).max), dtype="int32").named("root")
    for _ in range(tree.upright_levels):
        along = ops.pick(columns, ops.pick(axis, cell, axis=1), axis=0)
        above = ops.greater(along, ops.pick(threshold, cell, axis=1))
        cell = _step(ops.pick(child, cell, axis=1), above)
    return cell


def _step(first_child: Node, above: Node) -> Node:
    return ops.add(first_child, ops.cast(above, dtype="int32")).named("cell")
