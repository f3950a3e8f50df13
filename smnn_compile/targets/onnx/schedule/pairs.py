"""A small net's answer from every pair of vertices at once, with no gather of a table."""

import numpy as np

from smnn_compile.rounding.floats import tiny
from smnn_compile.targets.onnx.schedule.answers import Label
from smnn_compile.targets.onnx.schedule.columns import Features
from smnn_compile.targets.onnx.tensors import Node, constant, ops


def unnoticed(dtype: str) -> float:
    """A shortfall up to this may count as none, so each must be raised by it."""
    return 4 * tiny(dtype)


def winner(
    shortfalls: Node, owners: np.ndarray, labels: np.ndarray, k: int, row: Features
) -> Label:
    """The class of a vertex none of whose shortfalls is above 0. `owners` has the vertex of each.

    Unknown comes first, with a total that is only just above 0, so the least total gives the label.
    """
    dtype, vertices = row.x.dtype.name, np.arange(-1, len(labels))
    outside = ops.affine(
        ops.relu(row.excess), [1.0 * (vertices >= 0)], tiny(dtype) * (vertices < 0)
    )
    members = constant(owners[:, None] == vertices, dtype, "members")
    totals = ops.affine(ops.relu(shortfalls.named("shortfalls")), members, outside).named("totals")
    classes = constant(np.append(k, labels), np.int64, "classes")
    label = ops.gather(classes, ops.argmin(totals, axis=1).named("p"))
    column = ops.reshape(label, shape=(1,))
    if row.listed is not None:
        label = Label.of(column, row.listed, k).output
    return Label(column, ops.greater([[k]], ops.reshape(label, shape=(1,))), k, label)
