"""The kinds of net. Nothing else branches on which one it has."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from smnn_compile.construct.lines import construction as lines
from smnn_compile.construct.problem import Construction, Problem
from smnn_compile.construct.simplicial import construction as simplicial
from smnn_compile.geometry.curves import Curves
from smnn_compile.geometry.ruler import covering_margins
from smnn_compile.ir import equations
from smnn_compile.ir.graph import Graph
from smnn_compile.nets.curved import rivals as curved_rivals
from smnn_compile.nets.curved.net import CurvedNet
from smnn_compile.nets.lines import rivals as lines_rivals
from smnn_compile.nets.lines.net import LineNet
from smnn_compile.nets.net import Net, RivalFinder, Skeleton
from smnn_compile.nets.simplicial import rivals as simplicial_rivals
from smnn_compile.nets.simplicial.net import SimplicialNet, skeleton
from smnn_compile.verify.exact import curved as curved_exact
from smnn_compile.verify.exact import lines as lines_exact
from smnn_compile.verify.exact import simplicial as simplicial_exact
from smnn_compile.verify.exact.rational import Tested
from smnn_compile.verify.intervals import curved as curved_intervals
from smnn_compile.verify.intervals import lines as lines_intervals
from smnn_compile.verify.intervals import simplicial as simplicial_intervals
from smnn_compile.verify.landmarks import curved as curved_marks
from smnn_compile.verify.landmarks import lines as lines_marks
from smnn_compile.verify.landmarks import simplicial as simplicial_marks
from smnn_compile.verify.oracle import Expectation, Oracle

MOST_SWEPT_SIZES = 7


class Kind(NamedTuple):
    name: str
    definition: type
    construct: Callable[[Problem], Construction]
    # The option that sets the net's size, and its values in a sweep, given the numbers of classes
    # and of distinct states in the data.
    size_option: str
    swept_sizes: Callable[[int, int], Sequence[int]]
    # The rest take a net of this kind first. `Oracle` describes the last four.
    to_ir: Callable[[Any, bool], Graph]
    rivals: Callable[[Any], RivalFinder]
    skeleton: Callable[[Any], Skeleton | None]
    curves: Callable[[Any], Curves | None]
    expectations: Callable[[Any], Callable[[np.ndarray], Expectation]]
    prove: Callable[..., Tested]
    landmarks: Callable[..., np.ndarray]
    crossings: Callable[..., tuple[np.ndarray, np.ndarray]]


def _vertex_counts(k: int, states: int) -> list[int]:
    """From one vertex a class to one for every 8 states, at least doubling each time."""
    most = max(2, states / (8 * k))
    per_class = np.geomspace(1, most, min(MOST_SWEPT_SIZES, int(math.log2(most)) + 1))
    return [k * round(count) for count in per_class.tolist()]


_SIMPLICIAL = Kind(
    name="simplicial",
    definition=SimplicialNet,
    construct=simplicial.construct,
    size_option="vertices",
    swept_sizes=_vertex_counts,
    to_ir=equations.of_simplicial,
    rivals=simplicial_rivals.rivals,
    skeleton=skeleton,
    curves=lambda net: None,
    expectations=simplicial_intervals.expectations,
    prove=simplicial_exact.prove,
    landmarks=simplicial_marks.landmarks,
    crossings=simplicial_marks.crossings,
)
# The simplicial construction gives one of these where held-out rows prefer it.
_CURVED = _SIMPLICIAL._replace(
    name="curved",
    definition=CurvedNet,
    to_ir=equations.of_curved,
    rivals=curved_rivals.rivals,
    skeleton=lambda net: None,
    curves=lambda net: net.curves,
    expectations=curved_intervals.expectations,
    prove=curved_exact.prove,
    landmarks=curved_marks.landmarks,
    crossings=curved_marks.crossings,
)
_LINES = Kind(
    name="lines",
    definition=LineNet,
    construct=lines.construct,
    size_option="width",
    swept_sizes=lambda k, states: (1, 2, 4, 8),
    to_ir=equations.of_lines,
    rivals=lines_rivals.rivals,
    skeleton=lambda net: None,
    curves=lambda net: None,
    expectations=lines_intervals.expectations,
    prove=lines_exact.prove,
    landmarks=lines_marks.landmarks,
    crossings=lines_marks.crossings,
)
KINDS = {kind.name: kind for kind in (_SIMPLICIAL, _CURVED, _LINES)}


def kind_of(net: Net) -> Kind:
    return next(kind for kind in KINDS.values() if isinstance(net, kind.definition))


def to_ir(net: Net, explained: bool = False) -> Graph:
    """An `explained` graph gives `guess` and `margin`, even if the net's file does not."""
    return kind_of(net).to_ir(net, explained or net.explains)


def explaining(net: Net) -> Net:
    """The same net, for a file that also gives `guess` and `margin`."""
    return replace(net, space=covering_margins(net.space), explains=True)  # type: ignore[type-var]


def oracle_of(net: Net) -> Oracle:
    kind = kind_of(net)
    return Oracle(
        space=net.space,
        k=net.k,
        expect=kind.expectations(net),
        prove=partial(kind.prove, net),
        landmarks=partial(kind.landmarks, net),
        crossings=partial(kind.crossings, net),
        explains=net.explains,
    )
