"""A line net as equations."""

import numpy as np

from smnn_compile.geometry.ruler import can_move
from smnn_compile.ir import Graph, Node, constant, ops
from smnn_compile.ir import mathematical as maths
from smnn_compile.nets.guard import admit, answer, explain
from smnn_compile.nets.lines import lipschitz, plane
from smnn_compile.nets.lines.net import LineNet
from smnn_compile.nets.lines.stack import Stack


def to_ir(net: LineNet) -> Graph:
    x, inside = admit(net.space)
    z = maths.homogeneous(x, space=net.space).named("z")
    features = maths.on_lines(z, constant(net.features_on_lines, np.int32, "lines"))
    values = _small_nets(features.named("line_inputs"), net.lines, "line")
    outputs = []
    for head, (stack, reads) in zip(net.stacks, net.heads, strict=True):
        name = {plane.POINTS: "point", plane.FAMILIES: "family"}[head]
        inputs = ops.gather(values, constant(reads, np.int32, f"lines_of_{name}"), axis=1)
        outputs.append(_small_nets(inputs.named(f"{name}_inputs"), stack, name))
    offset = constant(net.offset, name="offset")
    summed = maths.total(offset, *outputs, tile=net.tile).named("sum")
    evidence = _greatest_pieces(summed, net)
    shares, conditions = ops.softmax(evidence).named("shares"), [inside]

    # Taken from the shares, so that it is the label even where they round to a tie.
    leader = ops.argmax(shares, axis=1, keep=True).named("leader")
    piece = _leading_piece(summed, leader, net)
    leads = maths.shortfall(summed, piece).named("leads")
    # The pieces of one class are not rivals.
    K = constant(lipschitz.lipschitz(net) * (net.classes[:, None] != net.classes), name="K")
    if net.has_band:
        own = ops.equality_mask(constant(net.classes, name="classes"), leader, dtype="bool")
        needed = maths.lipschitz_bound(K, piece, distance=lipschitz.band_width(net) / 2)
        clear = maths.clears(leads, needed.named("needed"), own.named("own_class"))
        conditions.append(clear.named("clear"))
    # Outside the domain the nets saw a stand-in, so they have no evidence to give.
    results = answer(shares, conditions, net.k) | {"evidence": maths.mask(evidence, inside)}
    if net.explains:
        margin = maths.lead_distance(leads, K, piece, space=net.space).named("to_rival")
        proved = margin if can_move(net.space) else None
        results |= explain(results["label"], inside, leader, proved, net.space, net.k)
    return Graph(results)


def from_ir(graph: Graph) -> LineNet:
    """The net of these equations, for a target that fuses its layers."""
    [total] = (node for node in graph.nodes if node.op is maths.total)
    offset, *outputs = total.inputs
    values = outputs[0].inputs[0].inputs[0]
    z, table = values.inputs[0].inputs
    lines, *heads = (Stack(*(c.array for c in n.inputs[1:])) for n in (values, *outputs))
    # The last family of parallel lines lists the points in order.
    placement = table.array[-table.shape[1] :].ravel()
    P, tile = table.shape[1], total.attrs["tile"]
    by_count = {len(stack.inner): stack for stack in heads}
    points, families = by_count.get(P * P), by_count.get(P + 1)
    space, pieces = z.attrs["space"], total.shape[1] // graph.outputs["evidence"].shape[1]
    return LineNet(space, placement, lines, points, families, offset.array, tile, pieces=pieces)


def _greatest_pieces(scores: Node, net: LineNet) -> Node:
    if net.pieces == 1:
        return scores
    by_class = ops.reshape(scores, shape=(net.k, net.pieces)).named("by_class")
    return ops.reduce_max(by_class, axis=2).named("greatest")


def _leading_piece(scores: Node, leader: Node, net: LineNet) -> Node:
    """[N, 1]: the piece that gives the leader its evidence."""
    if net.pieces == 1:
        return leader
    barred = np.where(np.arange(net.k)[:, None] == net.classes, 0, -np.inf)
    table = constant(barred, net.space.dtype, "barred")
    own = ops.add(scores, ops.gather(table, ops.reshape(leader, shape=())))
    return ops.argmax(own.named("own_scores"), axis=1, keep=True).named("piece")


def _small_nets(inputs: Node, stack: Stack, name: str) -> Node:
    parts = zip(("inner", "bias", "outer"), stack.arrays, strict=True)
    weights = (constant(array, name=f"{name}_{part}") for part, array in parts)
    return maths.small_nets(inputs, *weights).named(f"{name}_outputs")
