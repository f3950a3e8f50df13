"""The first and last equations of every net: admit rows, and answer unknown."""

from functools import reduce

import numpy as np

from smnn_compile.geometry.space import Space
from smnn_compile.ir import Node, constant, mathematical, ops, placeholder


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


def explain(
    label: Node, inside: Node, leader: Node, margin: Node | None, space: Space, k: int
) -> dict[str, Node]:
    """`guess` and `margin`, from the class that leads before the band and what is proved of it."""
    dtype, classes = space.dtype, constant(np.arange(k + 1), name="labels_and_unknown")
    given = ops.equality_mask(classes, ops.reshape(label, shape=(1,)), dtype=dtype)
    answered = ops.mul(given, 1.0 * (np.arange(k + 1) < k)).named("answer_given")
    within = ops.cast(inside, dtype=dtype).named("within")
    # Being outside outvotes the rest, and an answer outvotes the leader.
    votes = ops.add(ops.equality_mask(classes, leader, dtype=dtype), ops.mul(answered, 2.0))
    votes = ops.add(votes, ops.matmul(ops.sub(1.0, within), 4 * np.eye(1, k + 1, k)))

    half = np.array(space.radius / 2, dtype)
    half = half if float(half) >= space.radius / 2 else np.nextafter(half, np.array(np.inf, dtype))
    proved = ops.matmul(answered, np.full((k + 1, 1), half)).named("half_radius")
    proved = proved if margin is None else ops.maximum(proved, ops.mul(margin, within))
    return {
        "guess": ops.argmax(votes.named("votes"), axis=1),
        "margin": ops.reshape(proved, shape=()),
    }
