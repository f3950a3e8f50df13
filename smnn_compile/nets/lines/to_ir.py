"""A line net as equations."""

import numpy as np

from smnn_compile.geometry.ruler import can_move
from smnn_compile.ir import Graph, Node, constant, ops
from smnn_compile.ir import mathematical as maths
from smnn_compile.nets.guard import admit, answer, explain
from smnn_compile.nets.lines import lipschitz
from smnn_compile.nets.lines.net import LineNet
from smnn_compile.nets.lines.stack import Stack


def to_ir(net: LineNet) -> Graph:
    x, inside = admit(net.space)
    z = maths.homogeneous(x, space=net.space).named("z")
    features = maths.on_lines(z, constant(net.features_on_lines, np.int32, "lines"))
    values = _small_nets(features.named("line_inputs"), net.lines, "line")
    outputs = []
    for name, (stack, reads) in zip(("point", "family"), net.heads, strict=False):
        inputs = ops.gather(values, constant(reads, np.int32, f"lines_of_{name}"), axis=1)
        outputs.append(_small_nets(inputs.named(f"{name}_inputs"), stack, name))
    offset = constant(net.offset, name="offset")
    summed = maths.total(offset, *outputs, tile=net.tile).named("sum")
    shares, conditions = ops.softmax(summed).named("shares"), [inside]

    # Taken from the shares, so that it is the label even where they round to a tie.
    leader = ops.argmax(shares, axis=1, keep=True).named("leader")
    leads = maths.shortfall(summed, leader).named("leads")
    K = constant(lipschitz.lipschitz(net), name="K")
    if net.has_band:
        own = ops.equality_mask(constant(np.arange(net.k), name="classes"), leader, dtype="bool")
        needed = maths.lipschitz_bound(K, leader, distance=lipschitz.band_width(net) / 2)
        clear = maths.clears(leads, needed.named("needed"), own.named("own_class"))
        conditions.append(clear.named("clear"))
    # Outside the domain the nets saw a stand-in, so they have no evidence to give.
    results = answer(shares, conditions, net.k) | {"evidence": maths.mask(summed, inside)}
    if net.explains:
        margin = maths.lead_distance(leads, K, leader, space=net.space).named("to_rival")
        proved = margin if can_move(net.space) else None
        results |= explain(results["label"], inside, leader, proved, net.space, net.k)
    return Graph(results)


def from_ir(total: Node) -> LineNet:
    """The net whose evidence this equation sums, for a target that fuses its layers."""
    offset, *outputs = total.inputs
    values = outputs[0].inputs[0].inputs[0]
    z, table = values.inputs[0].inputs
    lines, points, *families = (Stack(*(c.array for c in n.inputs[1:])) for n in (values, *outputs))
    # The last family of parallel lines lists the points in order.
    placement = table.array[-table.shape[1] :].ravel()
    family, tile = next(iter(families), None), total.attrs["tile"]
    return LineNet(z.attrs["space"], placement, lines, points, family, offset.array, tile)


def _small_nets(inputs: Node, stack: Stack, name: str) -> Node:
    parts = zip(("inner", "bias", "outer"), stack.arrays, strict=True)
    weights = (constant(array, name=f"{name}_{part}") for part, array in parts)
    return maths.small_nets(inputs, *weights).named(f"{name}_outputs")
