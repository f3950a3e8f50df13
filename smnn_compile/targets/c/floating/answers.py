"""Labels, guesses and margins, as every net gives them."""

from typing import NamedTuple

from smnn_compile.geometry.space import Space
from smnn_compile.ir import ops
from smnn_compile.ir.graph import Op
from smnn_compile.targets.c.floating.code import Code, Function
from smnn_compile.targets.c.program import require


class Guess(NamedTuple):
    label: Function
    leader: Function


class Floored(NamedTuple):
    op: ops.AtLeast
    label: Function
    margin: Function | None


def same_leader(code: Code, op: Op, **operand: Function) -> Function:
    """For an op that takes the class which leads in its operand, or keeps their order."""
    (label,) = operand.values()
    return label


def agrees(code: Code, op: ops.Agrees, label: Function, shares: Function) -> Function:
    require((label.k, label.search) == (shares.k, shares.search), "two sets of vertices")
    if (label.name, shares.name) == ("clears_band", "nearest_class"):
        return label
    code.add("agrees", label=label, shares=shares)
    return label._replace(name="agrees")


def leader(
    code: Code, op: ops.Answer | ops.Leader, shares: Function, label: Function | None = None
) -> Function:
    require(label is None, "shares that a label withholds")
    require(op.k == shares.k, "two numbers of classes")
    return shares


def guess(code: Code, op: ops.Guess, label: Function, leader: Function) -> Guess:
    require(label.k == leader.k, "two numbers of classes")
    return Guess(label, leader)


def at_least(
    code: Code, op: ops.AtLeast, features: Space, label: Function, margin: Function | None = None
) -> Floored:
    return Floored(op, label, margin)


def add_interface(code: Code, label: Function, guess: Guess, margin: Floored) -> None:
    """The two public functions. One search serves the guess and its margin."""
    require(guess.label == margin.label == label, "two labels")
    require((margin.margin or guess.leader).search == guess.leader.search, "two sets of vertices")
    code.add(
        "interface",
        encodes=margin.op.features.space.columns is not None,
        label=label,
        leader=guess.leader,
        margin=margin.margin,
        floor=margin.op.floor,
    )
