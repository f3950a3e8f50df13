"""The band's test. A rival's *clearance* is its square less its span."""

import numpy as np

from smnn_compile.bounds.margins import Tie
from smnn_compile.ir import ops as ir
from smnn_compile.targets.onnx.schedule.answers import Label
from smnn_compile.targets.onnx.schedule.vertices import narrowing
from smnn_compile.targets.onnx.schedule.vertices.margin import untied
from smnn_compile.targets.onnx.schedule.vertices.spans import OWN_CLASS_OFFSET, Terms, terms_of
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
    # Each vertex is taken once, or its repeats would use up the second tests.
    places = np.unique(squares.blocks.items[terms.columns], return_index=True)[1]
    n, grid = len(places), narrowing.padded(len(places))
    if op.retested < n:
        places = np.resize(places, grid[0] * grid[1])
    columns = constant(terms.columns[places], np.int32, "columns")
    plain = ops.gather(ops.concat(*tiles, axis=1), constant(places, np.int32, "places"), axis=1)
    plain = ops.add(plain, _exemptions(op, squares, terms.columns[places], n))
    values = narrowing.lowered_values(squares, terms)
    if op.retested >= n:
        q = constant([terms.columns[places]], np.int32, "columns")
        narrowed = narrowing.narrowed_spans(squares, q)
        return ops.maximum(plain, ops.sub(ops.gather(values, columns, axis=1), narrowed))

    failed = ops.cast(ops.at_most(plain, terms.nearest), dtype=plain.dtype.name).named("failed")
    chosen = narrowing.first_flagged(ops.reshape(failed, shape=grid), op.retested)
    q = ops.gather(columns, chosen).named("retested")
    narrowed = narrowing.narrowed_spans(squares, q)
    second = ops.sub(ops.pick(values, q, axis=1), narrowed)
    return ops.put(plain, chosen, ops.maximum(ops.pick(plain, chosen, axis=1), second), axis=1)


def _exemptions(op: ir.ClearsBand, squares: Squares, columns: np.ndarray, n: int) -> Node:
    """[N, columns]: a large offset for p's own class, and for the repeats after the first n."""
    dtype, classes = squares.space.dtype, np.arange(op.squares.classes, dtype=np.int32)
    labels = constant(squares.labels[columns], np.int32, "labels")
    own = ops.equality_mask(constant(classes[:, None], name="classes"), labels, dtype=dtype)
    exempt = ops.add(own, 1.0 * (np.arange(len(columns)) >= n))
    return ops.gather(ops.mul(exempt, OWN_CLASS_OFFSET), ops.reshape(squares.label, shape=()))
