"""The curved net's ops, which together give the constants of one kernel, curved.c."""

import math

import numpy as np

from smnn_compile.errors import InputError
from smnn_compile.geometry.ruler import most_margin
from smnn_compile.ir import ops
from smnn_compile.ir.graph import Graph, Rules
from smnn_compile.targets.c.integer.inputs import MARGIN_STEPS, Kernel, in_steps
from smnn_compile.targets.c.integer.planes import Planes
from smnn_compile.targets.c.program import require, require_ascending
from smnn_compile.targets.c.source import Source

# Shares of the answers: what codes of 32 bits must save, and what may be lost even so.
WORTH_32_BITS, MOST_COST = 0.01, 0.1
# The kernel computes them all together, so each is lowered to itself.
_OPS = ops.ReadColumns, ops.Bend, ops.PlaneScores, ops.WinsBox, ops.BestPlane, ops.PlaneMargin
RULES: Rules = dict.fromkeys([*_OPS, ops.Guess, ops.AtLeast], lambda op, **operands: op)


def kernel(graph: Graph, source: Source, whole: list[int], large: list[int]) -> Kernel:
    label, margin = _lower(graph)
    planes = _narrowest(label, whole, large)
    space = planes.space
    # With no radius, the ruler is a move that takes some value about one step.
    fastest = float((planes.slopes * space.moves.units).max())
    radius = space.radius or (2.0 ** math.floor(-math.log2(fastest)) if fastest else 0.0)
    step = radius / (2 * MARGIN_STEPS)
    rates, factor = planes.ruler(radius / 2)
    tables = [*planes.distances, *planes.box, *planes.plain, *rates]
    starts, bases, gains, shifts = np.hstack(tables)
    body = source.render(
        "integer/curved.c",
        planes=planes,
        limited=np.flatnonzero(planes.steps.limited),
        spreads=np.ptp(planes.weights, axis=0),
        ends=np.cumsum([len(table.starts) for table in tables]) - 1,
        starts=starts,
        bases=bases,
        gains=gains,
        shifts=shifts,
        ruler=round(MARGIN_STEPS * factor),
        most_margin=in_steps(most_margin(space), step) if margin.margin else 0,
        floor=in_steps(margin.floor, step),
    )
    # After the curves and the scores, each vertex that is tried meets every rival.
    n, d = planes.weights.shape
    tried = 1 if label.retested is not None else int(np.bincount(label.scores.labels).max())
    score = d + d // 8  # it is summed in eights
    source.work += 2 * d + len(starts) + n * (score + 2) + tried * (score + n * (1 + score + d))
    k = label.scores.k
    return Kernel(space, k, body, 14 * space.d, planes.steps, step, planes.cost, planes.labels_of)


def _lower(graph: Graph) -> tuple[ops.WinsBox, ops.AtLeast]:
    outputs = graph.lower(RULES)
    label, guess, margin = outputs["label"], outputs["guess"], outputs["margin"]
    kinds = type(label), type(guess), type(margin)
    require(kinds == (ops.WinsBox, ops.Guess, ops.AtLeast), "other outputs of a curved net")
    require(guess.label is margin.label is label, "two labels")
    require(isinstance(guess.leader, ops.BestPlane), "a guess with a band")
    require(guess.leader.scores is (margin.margin or label).scores is label.scores, "two planes")
    require(margin.features is label.scores.box.features, "two spaces")
    require(label.lead >= 0, "a negative lead")
    require_ascending(label.scores.labels, label.scores.k)
    return label, margin


def _narrowest(label: ops.WinsBox, whole: list[int], large: list[int]) -> Planes:
    columns = np.arange(label.scores.box.space.inputs)
    marked = np.isin(columns, whole)
    planes = Planes(label, marked & ~np.isin(columns, large), 16)
    wide = Planes(label, marked, 32)
    if planes.cost > WORTH_32_BITS and planes.cost > wide.cost + WORTH_32_BITS:
        planes = wide
    if not planes.fits or planes.cost > MOST_COST:
        raise InputError(
            "32 bits cannot resolve this model's scores: their steps would withhold about "
            f"{planes.cost:.0%} of the answers. Leave out --integer."
        )
    return planes
