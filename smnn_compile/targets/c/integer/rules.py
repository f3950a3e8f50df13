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
from smnn_compile.targets.c.program import require, require_a_class, require_nearest_leads


class Vertices(NamedTuple):
    space: Space
    points: np.ndarray  # [n, d] features
    labels: np.ndarray
    k: int

    def candidates(self) -> "Vertices":
        """Those that have a class."""
        kept = self.labels < self.k
        return self._replace(points=self.points[kept], labels=self.labels[kept])

    def require_same(self, other: "Vertices") -> None:
        require(self.space is other.space and self.k == other.k, "two spaces")
        require(np.array_equal(self.points, other.points), "two sets of vertices")
        require(np.array_equal(self.labels, other.labels), "two sets of labels")


class Label(NamedTuple):
    """The nearest vertex's class. Shares are lowered to this too, as it leads in them."""

    vertices: Vertices
    tie: Tie  # what rounding can do to it in the ONNX file
    banded: bool = False
    retested: int = 0
    lead: float = 0.0


class Witness(NamedTuple):
    label: Label
    measured: bool  # whether a margin is computed
    floor: float


def lower(graph: Graph) -> Witness:
    outputs = graph.lower(RULES)
    label, witness = outputs["label"], outputs["margin"]
    require(outputs["guess"] is label, "two labels")
    require(graph.outputs["margin"].operands["label"] is graph.outputs["label"], "two labels")
    space, _, labels, _ = label.vertices
    has_rivals = space.radius > 0 and np.ptp(labels) > 0
    require(label.banded or not has_rivals, "a label with no band")
    return witness


def _read_columns(op: ops.ReadColumns) -> Space:
    """The input stage. `Lattice` has the way from its columns to its features."""
    return op.space


def _squared_distances(op: ops.SquaredDistances, features: Space) -> Vertices:
    require_a_class(op.labels, op.k)
    return Vertices(features, op.vertices.astype(float), op.labels, op.k)


def _tie(squares: ops.SquaredDistances, tau: float = 0.0, sharpness: float = 0.0) -> Tie:
    return Tie.of(squares.space, squares.by_product, squares.k, tau, sharpness)


def _softmin(op: ops.Softmin, squares: Vertices) -> Label:
    require_nearest_leads(op)
    return Label(squares, _tie(op.squares, tau=1.0, sharpness=op.sharpness))


def _witness_shares(op: ops.WitnessShares, squares: Vertices) -> Label:
    require_nearest_leads(op)
    return Label(squares, _tie(op.squares, op.tau))


def _clears_band(op: ops.ClearsBand, squares: Vertices) -> Label:
    require(op.lead >= 0, "a negative lead")
    return Label(squares, _tie(op.squares), banded=True, retested=op.retested, lead=op.lead)


def _agrees(op: ops.Agrees, label: Label, shares: Label) -> Label:
    label.vertices.require_same(shares.vertices)
    return label


def _answer(op: ops.Answer, shares: Label, label: Label | None = None) -> Label:
    require(label is None, "shares that a label withholds")
    return _leader(op, shares)


def _leader(op: ops.Leader | ops.Answer, shares: Label) -> Label:
    require(op.k == shares.vertices.k, "two numbers of classes")
    return shares


def _nearest_class(op: ops.NearestClass, squares: Vertices) -> Label:
    return Label(squares, _tie(op.squares))


def _guess(op: ops.Guess, label: Label, leader: Label) -> Label:
    """The kernel finds the guess among the label's own vertices."""
    require(not leader.banded, "a guess with a band")
    label.vertices.candidates().require_same(leader.vertices)
    return label


def _bisector_margin(op: ops.BisectorMargin, squares: Vertices) -> Label:
    return Label(squares, _tie(op.squares, op.tau, op.sharpness))


def _at_least(
    op: ops.AtLeast, features: Space, label: Label, margin: Label | None = None
) -> Witness:
    require(features is label.vertices.space, "two spaces")
    if margin:
        label.vertices.candidates().require_same(margin.vertices)
        # The kernel has one allowance for ties, which must serve both.
        label = label._replace(tie=Tie(*map(max, label.tie, margin.tie)))
    return Witness(label, margin is not None, max(op.floor, 0.0))


def _other_net(op: Op, **operands: object) -> NoReturn:
    raise InputError(
        "This kind of net has no integer C. Leave out --integer, or build the model "
        "with --complex witness."
    )


RULES: Rules = {
    ops.ReadColumns: _read_columns,
    ops.SquaredDistances: _squared_distances,
    ops.Softmin: _softmin,
    ops.WitnessShares: _witness_shares,
    ops.ClearsBand: _clears_band,
    ops.Agrees: _agrees,
    ops.Answer: _answer,
    ops.Leader: _leader,
    ops.NearestClass: _nearest_class,
    ops.Guess: _guess,
    ops.BisectorMargin: _bisector_margin,
    ops.AtLeast: _at_least,
    ops.SimplicialMap: _other_net,
    ops.DenseMap: _other_net,
    ops.LineScores: _other_net,
}
