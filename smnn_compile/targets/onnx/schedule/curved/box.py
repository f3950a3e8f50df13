"""The test that a vertex wins on the whole box: every pair at once, or one vertex's rivals."""

import numpy as np

from smnn_compile.bounds.curves import centred_biases
from smnn_compile.ir import ops as ir
from smnn_compile.ir.graph import NoRuleError
from smnn_compile.rounding.floats import tiny
from smnn_compile.targets.onnx.schedule import retests
from smnn_compile.targets.onnx.schedule.answers import Label
from smnn_compile.targets.onnx.schedule.curved.planes import Planes, through
from smnn_compile.targets.onnx.tensors import Node, constant, ops

EXEMPT_SPAN = 2.0**20  # far above the slack of any score


def wins_box(op: ir.WinsBox, scores: Planes) -> Label:
    if op.scores.few != (op.retested is None):
        raise NoRuleError("Few vertices are all tested exactly, and many are retested.")
    return _every_pair(op, scores) if op.scores.few else _best_vertex(op, scores)


def _every_pair(op: ir.WinsBox, scores: Planes) -> Label:
    """The class of a vertex none of whose shortfalls is above 0.

    Unknown comes first, with a total that is only just above 0, so the least total gives the label.
    """
    dtype, k = scores.space.dtype, op.scores.k
    planes, labels, box = op.scores.planes, op.scores.labels, scores.box
    p, q = np.nonzero(labels[:, None] != labels)
    biases, v = centred_biases(op.scores), (planes[p] - planes[q]).T
    needed = biases[q] - biases[p] + scores.slack[p] + scores.slack[q] + op.lead
    needed += 4 * tiny(dtype)  # a shortfall as small as unknown's total may count as none
    if box.dense:
        # p's least lead takes each curve's lower end where v is above 0, and else its upper one.
        heights = np.kron(np.eye(2), box.heights)
        shortfalls = through(box.ends, heights, -np.vstack([v * (v > 0), v * (v < 0)]), needed)
    else:
        # The slack covers a sum of d terms, so these two are not joined into one of 2d.
        centre, half = box.centre_and_half
        shortfalls = ops.add(ops.affine(centre, -v, needed), ops.matmul(half, np.abs(v)))

    vertices = np.arange(-1, len(labels))
    beyond = ops.relu(box.row.excess)
    outside = ops.affine(beyond, [1.0 * (vertices >= 0)], tiny(dtype) * (vertices < 0))
    members = constant(p[:, None] == vertices, dtype, "members")
    totals = ops.affine(ops.relu(shortfalls.named("shortfalls")), members, outside).named("totals")
    return Label.of_least(totals, np.append(k, labels), box.row.listed, k)


def _best_vertex(op: ir.WinsBox, scores: Planes) -> Label:
    """|v|·h ≤ ‖v‖₂·‖h‖₂ settles most rivals, and the first few that fail it get the exact test."""
    space, blocks, values = scores.space, scores.blocks, scores.values
    _, half = scores.box.centre_and_half
    column = blocks.position(values)
    p, label = ops.reshape(column, shape=()).named("p"), scores.class_of(column)
    # Undo the lowering of p's value, and raise it as far.
    own_slack = constant(2 * scores.slack[blocks.items, None] + op.lead, space.dtype, "own_slack")
    nearest = ops.add(ops.pick(values, column, axis=1), ops.gather(own_slack, p))
    square = ops.affine(ops.mul(half, half), np.ones((space.d, 1)), [tiny(space.dtype)])
    # An exempt column's distance is so far below 0 that it passes, even with the least length.
    exempt = retests.exemptions(blocks.items, scores.labels, space.dtype)
    exempt = ops.mul(exempt, EXEMPT_SPAN / tiny(space.dtype) ** 0.5)
    of_p = ops.gather(exempt, constant(scores.labels, np.int64, "labels"))
    table = ops.sub(_distances(scores), of_p).named("distances")
    spans = ops.mul(ops.gather(table, p), ops.sqrt(square))
    clearances = ops.sub(values, spans).named("clearances")

    def exact_test(q: Node) -> Node:
        slopes = scores.differences(p, ops.gather(scores.planes, q))
        needed = ops.matmul(slopes, ops.reshape(half, shape=(space.d, 1)))
        return ops.sub(ops.pick(values, q, axis=1), ops.reshape(needed, shape=q.shape[1:]))

    if op.retested:
        columns = np.arange(len(scores.labels))
        count = min(op.retested, len(op.scores.labels))
        clearances = retests.with_second_tests(clearances, columns, nearest, count, exact_test)
    wins = ops.greater(ops.reduce_min(clearances, axis=1, keep=True), nearest).named("wins")
    return Label.of(label, ops.both(scores.box.row.inside, wins), op.scores.k)


def _distances(scores: Planes) -> Node:
    """At least ‖planes[p] − planes[q]‖₂, through the test. Runtimes find the table at load."""
    space, planes = scores.space, scores.planes
    g, ones = space.errors.product, np.ones(planes.shape[0])
    squares = np.square(scores.W).sum(axis=1)
    raised = (1 + 2 * g) * squares + space.underflow * (1 + squares**0.5)
    left = ops.concat(ops.mul(planes, -2.0), np.column_stack([ones, raised]), axis=1)
    right = ops.concat(ops.transpose(planes), np.vstack([raised, ones]), axis=0)
    return ops.mul(ops.sqrt(ops.matmul(left, right)), 1 + g)
