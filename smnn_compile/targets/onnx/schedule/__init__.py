"""From the IR to plain tensor ops that runtimes compute fast: one rule for each op.

Each rule rounds towards unknown: a test, as computed, implies the exact one (docs/rounding.md).
"""

from collections.abc import Callable
from typing import Any

from smnn_compile.ir import ops
from smnn_compile.ir.graph import Graph, Op, Rules
from smnn_compile.targets.onnx.schedule import answers, columns
from smnn_compile.targets.onnx.schedule.curved import box, planes, ramps
from smnn_compile.targets.onnx.schedule.lines import bound, scores
from smnn_compile.targets.onnx.schedule.mesh import maps
from smnn_compile.targets.onnx.schedule.vertices import band, margin, shares, squares
from smnn_compile.targets.onnx.tensors import Node, Schedule, optimize, scope

RULES: Rules = {
    ops.ReadColumns: columns.read_columns,
    ops.SquaredDistances: squares.squared_distances,
    ops.Bend: ramps.Ramps,
    ops.PlaneScores: planes.Planes,
    ops.CentreSoftmax: planes.centre_softmax,
    ops.WinsBox: box.wins_box,
    ops.BestPlane: planes.best_plane,
    ops.PlaneMargin: planes.plane_margin,
    ops.Softmin: shares.softmin,
    ops.WitnessShares: shares.witness_shares,
    ops.SimplicialMap: maps.simplicial_map,
    ops.DenseMap: maps.dense_map,
    ops.LineScores: scores.line_scores,
    ops.Softmax: scores.softmax,
    ops.Evidence: scores.evidence,
    ops.ClearsBand: band.clears_band,
    ops.ClearsBound: bound.clears_bound,
    ops.Agrees: answers.agrees,
    ops.Answer: answers.answer,
    ops.Leader: answers.leader,
    ops.NearestClass: margin.nearest_class,
    ops.Guess: answers.guess,
    ops.BisectorMargin: margin.bisector_margin,
    ops.LeadMargin: bound.lead_margin,
    ops.AtLeast: answers.at_least,
}


def schedule(graph: Graph) -> Schedule:
    def naming(rule: Callable[..., Any]) -> Callable[..., Any]:
        def named_rule(op: Op, **operands: Any) -> Any:
            with scope(graph.names[op]):
                return rule(op, **operands)

        return named_rule

    values = graph.lower({op: naming(rule) for op, rule in RULES.items()})
    outputs = {name: x if isinstance(x, Node) else x.output for name, x in values.items()}
    return optimize(Schedule(outputs))
