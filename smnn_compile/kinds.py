"""The kinds of net. Nothing else branches on which one it has."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

from smnn_compile.construct.lines import construction as lines
from smnn_compile.construct.problem import Construction, Problem
from smnn_compile.construct.simplicial import construction as simplicial
from smnn_compile.geometry.ruler import covering_margins
from smnn_compile.ir import equations
from smnn_compile.ir.graph import Graph
from smnn_compile.nets.lines import rivals as lines_rivals
from smnn_compile.nets.lines.net import LineNet
from smnn_compile.nets.net import Net, RivalFinder, Skeleton
from smnn_compile.nets.simplicial import rivals as simplicial_rivals
from smnn_compile.nets.simplicial.net import SimplicialNet, skeleton
from smnn_compile.verify.exact import lines as lines_exact
from smnn_compile.verify.exact import simplicial as simplicial_exact
from smnn_compile.verify.intervals import lines as lines_intervals
from smnn_compile.verify.intervals import simplicial as simplicial_intervals
from smnn_compile.verify.landmarks import lines as lines_marks
from smnn_compile.verify.landmarks import simplicial as simplicial_marks
from smnn_compile.verify.oracle import Oracle


class Kind(NamedTuple):
    name: str
    definition: type
    construct: Callable[[Problem], Construction]
    to_ir: Callable[[Any, bool], Graph]
    rivals: Callable[[Any], RivalFinder]
    checks: tuple[ModuleType, ModuleType, ModuleType]  # from intervals/, exact/ and landmarks/
    skeleton: Callable[[Any], Skeleton | None] = lambda net: None


_SIMPLICIAL = (
    equations.of_simplicial,
    simplicial_rivals.rivals,
    (simplicial_intervals, simplicial_exact, simplicial_marks),
)
_LINES = equations.of_lines, lines_rivals.rivals, (lines_intervals, lines_exact, lines_marks)
KINDS = {
    "simplicial": Kind("simplicial", SimplicialNet, simplicial.construct, *_SIMPLICIAL, skeleton),
    "lines": Kind("lines", LineNet, lines.construct, *_LINES),
}


def kind_of(net: Net) -> Kind:
    return next(kind for kind in KINDS.values() if isinstance(net, kind.definition))


def to_ir(net: Net, explained: bool = False) -> Graph:
    """An `explained` graph gives `guess` and `margin`, even if the net's file does not."""
    return kind_of(net).to_ir(net, explained or net.explains)


def explaining(net: Net) -> Net:
    """The same net, for a file that also gives `guess` and `margin`."""
    return replace(net, space=covering_margins(net.space), explains=True)  # type: ignore[type-var]


def oracle_of(net: Net) -> Oracle:
    intervals, exact, marks = kind_of(net).checks
    prove, landmarks, crossings = (
        partial(part, net) for part in (exact.prove, marks.landmarks, marks.crossings)
    )
    return Oracle(
        net.space, net.k, intervals.expectations(net), prove, landmarks, crossings, net.explains
    )
