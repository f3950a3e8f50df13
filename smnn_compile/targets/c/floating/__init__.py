"""C in single precision. Each test, as it rounds, implies the exact one (docs/rounding.md)."""

from functools import partial

from smnn_compile.ir import ops
from smnn_compile.ir.graph import Graph, Rules
from smnn_compile.targets.c.floating import answers, columns, curves, lines, mesh, vertices
from smnn_compile.targets.c.floating.code import Code
from smnn_compile.targets.c.program import Program

NOTE = (
    "Give raw readings, in the units of the training data. A row gets unknown if it is too near "
    "another class, is far from all the training rows, or has a bad cell. The code needs IEEE 754 "
    "floats and sqrtf. Fused multiply-adds and flushed subnormals are safe; -ffast-math is not."
)
# Each takes the code so far, and then the op and its operands.
RULES: Rules = {
    ops.ReadColumns: columns.read_columns,
    ops.SquaredDistances: vertices.squared_distances,
    ops.Softmin: vertices.shares,
    ops.WitnessShares: vertices.shares,
    ops.ClearsBand: vertices.clears_band,
    ops.NearestClass: answers.same_leader,
    ops.BisectorMargin: vertices.bisector_margin,
    ops.Bend: curves.bend,
    ops.PlaneScores: curves.plane_scores,
    ops.WinsBox: curves.wins_box,
    ops.BestPlane: answers.same_leader,
    ops.PlaneMargin: curves.plane_margin,
    ops.SimplicialMap: mesh.simplicial_map,
    ops.DenseMap: mesh.simplicial_map,
    ops.LineScores: lines.line_scores,
    ops.Softmax: answers.same_leader,
    ops.ClearsBound: lines.clears_bound,
    ops.LeadMargin: lines.lead_margin,
    ops.Agrees: answers.agrees,
    ops.Answer: answers.leader,
    ops.Leader: answers.leader,
    ops.Guess: answers.guess,
    ops.AtLeast: answers.at_least,
}


def program(graph: Graph, name: str) -> Program:
    """The graph's outputs are `label`, `guess` and `margin`."""
    code = Code(name)
    code.add("preamble")
    outputs = graph.lower({op: partial(rule, code) for op, rule in RULES.items()})
    answers.add_interface(code, **outputs)
    body = "\n".join(code.kernels.values())
    k = outputs["label"].k
    return Program(name, k, body, code.constant_bytes, code.stack_bytes, code.work, notes=(NOTE,))
