"""One rule for each op. Each gives its part of the constants of one kernel, witness.c.

The lattice must fit the band, the ties and the ruler together, so no rule writes code alone.
"""

from typing import NamedTuple, NoReturn

import numpy as np

from smnn_compile.bounds.margins import Tie
from smnn_compile.errors import InputError
from smnn_compile.geometry.space import Space
from smnn_compile.ir import ops
from smnn_compile.ir.graph import Graph, Op, Rules
from smnn_compile.ir.ops import SquaredDistances
from smnn_compile.targets.c.program import require, require_a_class, require_nearest_leads


class Nearest(NamedTuple):
    """The nearest vertex's class. Shares and margins are lowered to this too."""

    squares: SquaredDistances
    tie: Tie  # what rounding can do to it in the ONNX file
    band: ops.ClearsBand | None = None


def lower(graph: Graph) -> tuple[Nearest, ops.AtLeast]:
    """The label, with an allowance for ties that also serves the margin, and that margin."""
    outputs = graph.lower(RULES)
    label, margin = outputs["margin"]
    require(outputs["guess"] is outputs["label"], "two labels")
    require(margin.label is graph.outputs["label"], "two labels")
    has_rivals = label.squares.space.radius > 0 and np.ptp(label.squares.labels) > 0
    require(label.band or not has_rivals, "a label with no band")
    return label, margin


def _squared_distances(op: SquaredDistances, features: Space) -> SquaredDistances:
    require_a_class(op.labels, op.k)
    return op


def _nearest(squares: SquaredDistances, tau: float = 0.0, sharpness: float = 0.0) -> Nearest:
    return Nearest(squares, Tie.of(squares.space, squares.by_product, squares.k, tau, sharpness))


def _shares(op: ops.Softmin | ops.WitnessShares, squares: SquaredDistances) -> Nearest:
    require_nearest_leads(op)
    if isinstance(op, ops.Softmin):
        return _nearest(squares, 1.0, op.sharpness)
    return _nearest(squares, op.tau)


def _clears_band(op: ops.ClearsBand, squares: SquaredDistances) -> Nearest:
    require(op.lead >= 0, "a negative lead")
    return _nearest(squares)._replace(band=op)


def _agrees(op: ops.Agrees, label: Nearest, shares: Nearest) -> Nearest:
    _require_same(label.squares, shares.squares, with_ties=True)
    return label


def _leader(op: ops.Answer | ops.Leader, shares: Nearest, label: Nearest | None = None) -> Nearest:
    require(label is None, "shares that a label withholds")
    require(op.k == shares.squares.k, "two numbers of classes")
    return shares


def _guess(op: ops.Guess, label: Nearest, leader: Nearest) -> Nearest:
    require(leader.band is None, "a guess with a band")
    _require_same(label.squares, leader.squares, with_ties=False)
    return label


def _at_least(
    op: ops.AtLeast, features: Space, label: Nearest, margin: Nearest | None = None
) -> tuple[Nearest, ops.AtLeast]:
    require(features is label.squares.space, "two spaces")
    if margin:
        _require_same(label.squares, margin.squares, with_ties=False)
        label = label._replace(tie=Tie(*map(max, label.tie, margin.tie)))
    return label, op


def _require_same(stored: SquaredDistances, other: SquaredDistances, with_ties: bool) -> None:
    """The kernel stores the label's vertices. A guess leaves out those whose labels tied."""
    kept = with_ties | (stored.labels < stored.k)
    require(stored.space is other.space and stored.k == other.k, "two spaces")
    require(np.array_equal(stored.vertices[kept], other.vertices), "two sets of vertices")
    require(np.array_equal(stored.labels[kept], other.labels), "two sets of labels")


def _other_net(op: Op, **operands: object) -> NoReturn:
    raise InputError(
        "This kind of net has no integer C. Leave out --integer, or build the model "
        "with --complex witness."
    )


RULES: Rules = {
    ops.ReadColumns: lambda op: op.space,
    SquaredDistances: _squared_distances,
    ops.Softmin: _shares,
    ops.WitnessShares: _shares,
    ops.ClearsBand: _clears_band,
    ops.Agrees: _agrees,
    ops.Answer: _leader,
    ops.Leader: _leader,
    ops.NearestClass: lambda op, squares: _nearest(squares),
    ops.Guess: _guess,
    ops.BisectorMargin: lambda op, squares: _nearest(squares, op.tau, op.sharpness),
    ops.AtLeast: _at_least,
    ops.SimplicialMap: _other_net,
    ops.DenseMap: _other_net,
    ops.LineScores: _other_net,
}
