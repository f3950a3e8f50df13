"""The band's test. A rival's *clearance* is its square less its span."""

import numpy as np

from smnn_compile.bounds.margins import Tie
from smnn_compile.ir import ops as ir
from smnn_compile.targets.onnx.schedule import retests
from smnn_compile.targets.onnx.schedule.answers import Label
from smnn_compile.targets.onnx.schedule.vertices import narrowing
from smnn_compile.targets.onnx.schedule.vertices.margin import untied
from smnn_compile.targets.onnx.schedule.vertices.spans import Terms, terms_of
from smnn_compile.targets.onnx.schedule.vertices.squares import NO_CLASS, Listed, Squares
from smnn_compile.targets.onnx.tensors import Node, constant, ops


def clears_band(op: ir.ClearsBand, squares: Squares | Listed) -> Label:
    space = op.squares.space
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


def _retested(op: ir.ClearsBand, squares: Squares, terms: Terms, tiles: list[Node]) -> Node:
    """Each vertex's clearance, or its narrowed one if that is greater and it is among the first
    few to fail.
    """
    assert terms.columns is not None
    clearances = ops.concat(*tiles, axis=1)
    first = retests.once_each(clearances, terms.columns, squares.blocks, squares.label, op.retested)
    values = narrowing.lowered_values(squares, terms)
    if first.retested == first.vertices:
        every = ops.gather(values, constant(first.columns, np.int32, "columns"), axis=1)
        spans = narrowing.narrowed_spans(squares, constant([first.columns], np.int32, "columns"))
        return ops.maximum(first.clearances, ops.sub(every, spans))

    def narrowed_test(q: Node) -> Node:
        return ops.sub(ops.pick(values, q, axis=1), narrowing.narrowed_spans(squares, q))

    return retests.with_second_tests(first, terms.nearest, narrowed_test)
