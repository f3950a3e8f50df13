"""The band's test. A rival's *clearance* is its square less its span."""

import numpy as np

from smnn_compile.bounds.band import span_blur
from smnn_compile.bounds.margins import Tie
from smnn_compile.ir import ops as ir
from smnn_compile.targets.onnx.schedule import pairs, retests
from smnn_compile.targets.onnx.schedule.answers import Label
from smnn_compile.targets.onnx.schedule.columns import Features
from smnn_compile.targets.onnx.schedule.vertices import narrowing
from smnn_compile.targets.onnx.schedule.vertices.margin import untied
from smnn_compile.targets.onnx.schedule.vertices.spans import Terms, terms_of
from smnn_compile.targets.onnx.schedule.vertices.squares import NO_CLASS, Listed, Squares
from smnn_compile.targets.onnx.tensors import Node, constant, ops

# Up to this many multiply-adds for a row, the pairs are no slower in a batch, and take fewer nodes.
PAIRS_WORK = 1500


def clears_band(op: ir.ClearsBand, squares: Squares | Listed) -> Label:
    space = op.squares.space
    if _is_small(op):
        return _every_pair(op, squares.row)
    terms = terms_of(squares, space, op.lead)
    if op.untied:
        tie = Tie.of(space, op.squares.by_product, op.squares.k)
        tie = tie._replace(fixed=tie.across_half_band(space))
        terms = terms._replace(nearest=untied(terms.nearest, squares.of_every_vertex(), tie))
    clearances = [ops.sub(*tile).named("clearances") for tile in terms.tiles]
    if op.retested:
        rivals = _retested(op, squares.of_every_vertex(), terms, clearances)
    else:
        rivals = terms.rivals(clearances)
    clear = ops.greater(ops.reduce_min(rivals, axis=1, keep=True), terms.nearest).named("clear")
    if isinstance(squares, Listed):
        clear = ops.both(clear, ops.greater(terms.label, NO_CLASS))
    return Label.of(terms.label, ops.both(squares.row.inside, clear), op.squares.k)


def _is_small(op: ir.ClearsBand) -> bool:
    """Whether it is a plain fitted net, so small that testing every pair beats choosing p."""
    n, d = op.squares.vertices.shape
    is_plain = op.squares.by_product and op.lead > 0 and not (op.untied or op.retested)
    return is_plain and op.squares.classes == op.squares.k and n * (n - 1) * (n + d) <= PAIRS_WORK


def _every_pair(op: ir.ClearsBand, row: Features) -> Label:
    """p must clear the band against each rival, and be as near as the rest of its own class.

    Both tests allow for the products' error, the first against the row and the second for it.
    """
    space, labels = op.squares.space, op.squares.labels
    V, g = space.place(op.squares.vertices), space.errors.product
    p, q = np.nonzero(~np.eye(len(V), dtype=bool))
    sizes, blur = np.einsum("ij,ij->i", V, V), span_blur(space, V)
    slack = 2 * g * (sizes[p] + sizes[q]) + space.underflow + pairs.unnoticed(space.dtype)
    spans = (1 + g) * space.spans(V[p] - V[q]) + blur[p] + blur[q] + op.lead
    are_rivals = labels[p] != labels[q]
    biases = sizes[p] - sizes[q] + np.where(are_rivals, spans + slack, -slack)
    weights = np.column_stack([2 * (V[q] - V[p]), biases, np.where(are_rivals, 2 * g, -2 * g)])
    terms = ops.concat(row.lifted, row.square, axis=1)
    shortfalls = ops.matmul(terms, constant(weights.T, space.dtype, "pairs"))
    return pairs.winner(shortfalls, p, labels, op.squares.k, row)


def _retested(op: ir.ClearsBand, squares: Squares, terms: Terms, tiles: list[Node]) -> Node:
    """Each vertex's clearance, or its narrowed one if that is greater and it is among the first
    few to fail.
    """
    columns, dtype = terms.columns, squares.space.dtype
    assert columns is not None
    exempt = ops.mul(retests.exemptions(squares.blocks, columns, dtype), retests.OWN_CLASS_OFFSET)
    of_label = ops.gather(exempt, ops.reshape(squares.label, shape=()))
    clearances = ops.add(ops.concat(*tiles, axis=1), of_label)
    values = narrowing.lowered_values(squares, terms)

    def narrowed_test(q: Node) -> Node:
        return ops.sub(ops.pick(values, q, axis=1), narrowing.narrowed_spans(squares, q))

    count = min(op.retested, len(op.squares.labels))
    return retests.with_second_tests(clearances, columns, terms.nearest, count, narrowed_test)
