"""The band's test. A rival's *clearance* is its square less its span."""

import numpy as np

from smnn_compile.bounds.band import span_blur
from smnn_compile.bounds.margins import Tie
from smnn_compile.ir import ops as ir
from smnn_compile.targets.onnx.schedule import retests
from smnn_compile.targets.onnx.schedule.answers import Label
from smnn_compile.targets.onnx.schedule.retests import OWN_CLASS_OFFSET
from smnn_compile.targets.onnx.schedule.vertices import narrowing
from smnn_compile.targets.onnx.schedule.vertices.margin import untied
from smnn_compile.targets.onnx.schedule.vertices.spans import Terms, terms_of
from smnn_compile.targets.onnx.schedule.vertices.squares import NO_CLASS, Listed, Squares
from smnn_compile.targets.onnx.tensors import Node, constant, ops

SMALL_NET = 32  # vertices
# The excess's weight is this over the type's ε, so it blurs the enclosure less than rounding does.
STEEP = 2.0**27


def clears_band(op: ir.ClearsBand, squares: Squares | Listed) -> Label:
    space = op.squares.space
    if _is_small(op):
        return _by_contest(op, squares.of_every_vertex())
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
    """Whether it is a plain fitted net, with so few vertices that a second argmin is cheap."""
    is_plain = op.squares.by_product and op.lead > 0 and not (op.untied or op.retested)
    return is_plain and op.squares.classes == op.squares.k and len(op.squares.labels) <= SMALL_NET


def _by_contest(op: ir.ClearsBand, squares: Squares) -> Label:
    """The least of 2n + 1 totals gives the label, which saves a node for each test and its logic.

    The first total is the least for a row that is outside. Then each vertex comes as p, with its
    square raised, and then as a rival, with its clearance. p's row of a table rules the others out.
    """
    space, labels, k, row = op.squares.space, op.squares.labels, op.squares.k, squares.row
    V, g, n = space.place(op.squares.vertices), space.errors.product, len(labels)
    sizes, blur = np.einsum("ij,ij->i", V, V), span_blur(space, V)
    # The rows are for z, 1, ‖z‖² and the excess over the enclosure.
    outside = np.append(np.zeros(space.d + 2), -STEEP / np.finfo(space.dtype).eps)
    as_p = np.vstack([-2 * V.T, (1 + 2 * g) * sizes, np.full(n, 2 * g), np.zeros(n)])
    as_rival = np.vstack([-2 * V.T, (1 - 2 * g) * sizes, np.zeros((2, n))])
    weights = constant(np.column_stack([outside, as_p, as_rival]), space.dtype, "weights")

    spans = (1 + g) * (space.spans(V[:, None] - V) + op.lead) + blur[:, None] + blur
    rivals = np.where(labels[:, None] != labels, -spans - space.underflow, OWN_CLASS_OFFSET)
    table = np.column_stack([np.zeros(n), OWN_CLASS_OFFSET * (1 - np.eye(n)), rivals])
    by_column = ops.gather(constant(table, space.dtype, "table"), constant(squares.blocks.items))
    terms = ops.concat(row.lifted, row.square, row.excess, axis=1)
    p = ops.argmin(squares.values, axis=1).named("p")
    totals = ops.affine(terms, weights, ops.gather(by_column, p)).named("totals")
    return Label.of_least(totals, np.concatenate([[k], labels, np.full(n, k)]), row.listed, k)


def _retested(op: ir.ClearsBand, squares: Squares, terms: Terms, tiles: list[Node]) -> Node:
    """Each vertex's clearance, or its narrowed one if that is greater and it is among the first
    few to fail.
    """
    columns, dtype = terms.columns, squares.space.dtype
    assert columns is not None
    exempt = retests.exemptions(squares.blocks.items[columns], squares.labels[columns], dtype)
    exempt = ops.mul(exempt, OWN_CLASS_OFFSET)
    of_label = ops.gather(exempt, ops.reshape(squares.label, shape=()))
    clearances = ops.add(ops.concat(*tiles, axis=1), of_label)
    values = narrowing.lowered_values(squares, terms)

    def narrowed_test(q: Node) -> Node:
        return ops.sub(ops.pick(values, q, axis=1), narrowing.narrowed_spans(squares, q))

    count = min(op.retested, len(op.squares.labels))
    return retests.with_second_tests(clearances, columns, terms.nearest, count, narrowed_test)
