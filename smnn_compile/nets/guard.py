"""The first and last equations of every net: admit rows, and answer unknown."""

from functools import reduce

from smnn_compile.geometry.space import Space
from smnn_compile.ir import Node, mathematical, ops, placeholder


def admit(space: Space) -> tuple[Node, Node]:
    """The rows to compute on, and whether each is in the domain."""
    X = placeholder("X", space.dtype, space.inputs)
    if space.columns:
        X = mathematical.encode(X, columns=space.columns).named("features")
    inside = mathematical.in_domain(X, space=space).named("inside")
    return mathematical.admit(X, inside, space=space).named("x"), inside


def answer(shares: Node, conditions: list[Node], k: int) -> dict[str, Node]:
    """The outputs: the shares where every condition holds, and otherwise unknown."""
    answered = reduce(lambda a, b: ops.both(a, b).named(f"{a.name}_and_{b.name}"), conditions)
    answered = answered.named("answered") if len(conditions) > 1 else answered
    probabilities = mathematical.answer(shares, answered, k=k)
    return {"label": ops.argmax(probabilities, axis=1), "probabilities": probabilities}
