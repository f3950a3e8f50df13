"""The graph that follows a tree of cells from its root to a leaf.

Values here have the batch on their last axis, which makes each op one tight loop.
"""

import numpy as np

from smnn_compile.geometry.index.cells import Tree
from smnn_compile.targets.onnx.schedule.sharing import shared_rows
from smnn_compile.targets.onnx.tensors import Node, constant, ops


def find_leaf(tree: Tree, x: Node) -> Node:
    """[N]: the row of `tree.lists` for each raw point. Cuts along an axis are followed exactly."""
    columns, d, largest = ops.transpose(x), x.shape[1], np.finfo(x.dtype).max
    child = constant([tree.child], np.int32, "child")

    def step(cell: Node, above: Node) -> Node:
        return ops.add(ops.pick(child, cell, axis=1), ops.cast(above, dtype="int32")).named("cell")

    first = ops.cut(columns, axis=0, start=0, stop=1)
    cell = ops.cast(ops.greater(first, largest), dtype="int32").named("root")

    # Nodes are numbered level by level, so the upright steps need only the first few.
    count = 1
    for _ in range(tree.upright_levels - 1):
        count = int(tree.child[:count].max()) + 2
    normals = tree.normal[:count]
    axes = normals.argmax(axis=1)
    cuts = np.where(normals.any(axis=1), tree.anchor[np.arange(len(axes)), axes], largest)
    axis, threshold = constant([axes], np.int32, "axis"), constant([cuts], x.dtype, "threshold")
    for _ in range(tree.upright_levels):
        along = ops.pick(columns, ops.pick(axis, cell, axis=1), axis=0)
        cell = step(cell, ops.greater(along, ops.pick(threshold, cell, axis=1)))

    normal = ops.transpose(shared_rows(tree.normal.astype(x.dtype), "normal"))
    anchor = ops.transpose(shared_rows(tree.anchor.astype(x.dtype), "anchor"))
    for _ in range(tree.depth - tree.upright_levels):
        index = ops.concat(*[cell] * d, axis=0)
        offset = ops.sub(columns, ops.pick(anchor, index, axis=1))
        height = ops.matmul(np.ones((1, d)), ops.mul(offset, ops.pick(normal, index, axis=1)))
        cell = step(cell, ops.greater(height, 0.0))

    row = ops.pick(constant([tree.row], np.int32, "list_of_cell"), cell, axis=1)
    return ops.reshape(ops.transpose(row), shape=()).named("list")
