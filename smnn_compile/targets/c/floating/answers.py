"""Labels, guesses and margins, as every net gives them."""

from typing import NamedTuple

from smnn_compile.bounds.margins import Scale
from smnn_compile.geometry.ruler import ruler
from smnn_compile.geometry.space import Space
from smnn_compile.ir import ops
from smnn_compile.ir.graph import Op
from smnn_compile.targets.c.floating.code import Code
from smnn_compile.targets.c.program import require


class Label(NamedTuple):
    """A C function of a row and of what was found for it: its scores, or its nearest vertex.

    No shares are computed. Shares, squares and scores are lowered to the class that leads in them.
    """

    function: str
    k: int
    vertices: int = 0  # how many are searched; none for scores
    finder: str = ""  # the C function that finds the best plane, in a curved net


class Margin(NamedTuple):
    function: str
    vertices: int = 0


class Guess(NamedTuple):
    label: Label
    leader: Label


class Floored(NamedTuple):
    space: Space
    label: Label
    margin: Margin | None
    floor: float


def same_leader(code: Code, op: Op, **operand: Label) -> Label:
    """For an op that takes the class which leads in its operand, or keeps their order."""
    (label,) = operand.values()
    return label


def agrees(code: Code, op: ops.Agrees, label: Label, shares: Label) -> Label:
    require((label.k, label.vertices) == (shares.k, shares.vertices), "two sets of vertices")
    if (label.function, shares.function) == ("clears_band", "nearest_class"):
        return label
    code.add("agrees", label=label, shares=shares)
    return label._replace(function="agrees")


def answer(code: Code, op: ops.Answer, shares: Label, label: Label | None = None) -> Label:
    require(label is None, "shares that a label withholds")
    return leader(code, op, shares)


def leader(code: Code, op: ops.Leader | ops.Answer, shares: Label) -> Label:
    require(op.k == shares.k, "two numbers of classes")
    return shares


def guess(code: Code, op: ops.Guess, label: Label, leader: Label) -> Guess:
    require(label.k == leader.k, "two numbers of classes")
    return Guess(label, leader)


def at_least(
    code: Code, op: ops.AtLeast, features: Space, label: Label, margin: Margin | None = None
) -> Floored:
    return Floored(features, label, margin, op.floor)


def add_margin_scale(code: Code, space: Space) -> None:
    code.add_helper("margin_scale", scale=Scale.of(ruler(space)))


def add_interface(code: Code, label: Label, guess: Guess, margin: Floored) -> None:
    """The two public functions. One search serves the guess and its margin."""
    require(guess.label == margin.label == label, "two labels")
    if margin.margin:
        require(margin.margin.vertices == guess.leader.vertices, "two sets of vertices")
    code.add(
        "interface",
        encodes=margin.space.columns is not None,
        label=label,
        leader=guess.leader,
        margin=margin.margin,
        floor=margin.floor,
    )
