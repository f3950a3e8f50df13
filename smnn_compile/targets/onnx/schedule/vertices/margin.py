"""The guess and its margin: the band's own terms, read as a ratio (docs/rounding.md)."""

import numpy as np

from smnn_compile.bounds.margins import LONGEST_MOVE, Tie
from smnn_compile.geometry.ruler import MOST_BANDS, ruler
from smnn_compile.ir import ops as ir
from smnn_compile.targets.onnx.schedule.answers import Label, margin_of
from smnn_compile.targets.onnx.schedule.vertices.spans import terms_of
from smnn_compile.targets.onnx.schedule.vertices.squares import Listed, Squares
from smnn_compile.targets.onnx.tensors import Node, ops


def nearest_class(op: ir.NearestClass, squares: Squares | Listed) -> Label:
    return Label.of(squares.of_every_vertex().label, squares.row.inside, op.squares.k)


def untied(nearest: Node, squares: Squares, tie: Tie) -> Node:
    """p's square, raised by what a tie can take."""
    if not squares.by_product:
        return ops.add(nearest, ops.add(ops.mul(nearest, tie.of_nearest), tie.fixed))
    whole = ops.relu(ops.add(nearest, squares.row.square))
    slack = ops.add(ops.mul(whole, tie.of_nearest), tie.fixed)
    return ops.add(nearest, ops.add(slack, ops.mul(squares.row.square, tie.of_size)))


def bisector_margin(op: ir.BisectorMargin, squares: Squares | Listed) -> Node:
    squares, space = squares.of_every_vertex(), ruler(op.squares.space)
    terms = terms_of(squares, space)
    tie = Tie.of(op.squares.space, squares.by_product, op.squares.k, op.tau, op.sharpness)
    if squares.by_product:
        tie = tie.with_tabled_slack(space)
    nearest = untied(terms.nearest, squares, tie)

    def bands(nearest: Node) -> Node:
        ratios = []
        for values, spans in terms.tiles:
            divisor = ops.add(ops.relu(spans), 2 * np.sqrt(space.underflow))
            ratio = ops.div(ops.relu(ops.sub(values, nearest)), divisor)
            # A table marks p's own class by a large negative span.
            ratios.append(ops.sub(ratio, ops.sub(spans, ops.relu(spans))))
        least = ops.reduce_min(terms.rivals(ratios), axis=1, keep=True)
        return ops.clip(least, limit=MOST_BANDS)

    # The first pass bounds the move, and so the tie.
    move = ops.clip(ops.mul(bands(nearest), space.widest / 2), limit=LONGEST_MOVE)
    cleared = bands(ops.add(nearest, ops.mul(ops.mul(move, move), tie.of_move)))
    return margin_of(cleared, space, squares.row.inside)
