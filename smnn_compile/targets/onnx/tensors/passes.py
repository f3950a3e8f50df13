"""Rewrites from graph to graph.

The rounding bounds count the operations of a sum and allow any order. No pass adds an operation
or multiplies constants together ahead of the input, so every bound survives every pass.
"""

from collections.abc import Callable, Hashable
from dataclasses import replace

from smnn_compile.targets.onnx.tensors import ops
from smnn_compile.targets.onnx.tensors.graph import Schedule
from smnn_compile.targets.onnx.tensors.node import Node, constant, scope

SMALL_BYTES = 256
# Transposing pays from this many columns on, if they are at least this share of the source's.
MANY_COLUMNS, LEAST_SHARE = 16, 1 / 8


def optimize(graph: Schedule) -> Schedule:
    for step in (fold_constants, simplify, transpose_gathers, share_subexpressions, fuse_affine):
        graph = step(graph)
    return graph


def fold_constants(graph: Schedule, most_bytes: float = SMALL_BYTES) -> Schedule:
    """op(constants) → constant, unless that is larger than its operands and than `most_bytes`."""

    def rule(node: Node, old: Node) -> Node:
        if node.op is None or any(x.value is None for x in node.inputs):
            return node
        freed = sum(x.type.nbytes for x in old.inputs if graph.uses[x] == 1)
        if node.type.nbytes > max(freed, most_bytes):
            return node
        value = node.op.compute(*(x.value for x in node.inputs), **node.attrs)
        return replace(constant(value), name=node.name, equation=node.equation)

    return rewrite(graph, rule)


def transpose_gathers(graph: Schedule) -> Schedule:
    """x[:, j] → xᵀ[j]ᵀ. onnxruntime gathers columns one number at a time, but copies rows whole."""

    def rule(node: Node, _: Node) -> Node:
        if node.op is not ops.gather or node.attrs.get("axis") != 1:
            return node
        x, index = node.inputs
        if len(x.shape) != 2 or index.value is None:
            return node
        if index.value.size < max(MANY_COLUMNS, LEAST_SHARE * x.shape[1]):
            return node
        with scope(node.equation):
            rows = ops.gather(ops.transpose(x), constant(index.value.ravel(), name=index.name))
            # Even where it changes nothing, a reshape stops onnxruntime from moving the transpose.
            return ops.reshape(ops.transpose(rows), shape=index.shape)

    return rewrite(graph, rule)


def simplify(graph: Schedule) -> Schedule:
    """Drop layout changes that change nothing, and turn x·(c, c, …, c) into x·c."""

    def rule(node: Node, _: Node) -> Node:
        if node.op is ops.reshape and node.inputs[0].op is ops.reshape:
            node = replace(node, inputs=node.inputs[0].inputs)
        if (
            node.op in (ops.reshape, ops.cut, ops.cast, ops.concat)
            and node.type == node.inputs[0].type
        ):
            return node.inputs[0]
        if node.op in (ops.add, ops.sub, ops.mul):
            x, c = node.inputs
            if c.value is not None and x.type == node.type and (c.value == c.value.flat[0]).all():
                scalar = replace(constant(c.value.flat[0]), name=c.name, equation=c.equation)
                return replace(node, inputs=(x, scalar))
        return node

    return rewrite(graph, rule)


def share_subexpressions(graph: Schedule) -> Schedule:
    """Compute, or store, each distinct value once."""
    first: dict[Hashable, Node] = {}

    def rule(node: Node, _: Node) -> Node:
        content = None if node.value is None else node.value.tobytes()
        key = (node.op, node.type, node.inputs, tuple(sorted(node.attrs.items())), content)
        return first.setdefault(key, node)

    return rewrite(graph, rule)


def fuse_affine(graph: Schedule) -> Schedule:
    """x·W + b → affine(x, W, b), which saves a pass over the product."""

    def rule(node: Node, old: Node) -> Node:
        if node.op is ops.add:
            product, bias = node.inputs
            alone = product.op is ops.matmul and graph.uses[old.inputs[0]] == 1
            if alone and len(node.shape) == 2 and product.type == node.type:
                return replace(node, op=ops.affine, inputs=(*product.inputs, bias))
        return node

    return rewrite(graph, rule)


def rewrite(graph: Schedule, rule: Callable[[Node, Node], Node]) -> Schedule:
    """Rebuild from the input up. The rule sees each node on its new operands, and the old node."""
    new: dict[Node, Node] = {}
    for node in graph.nodes:
        inputs = tuple(new[x] for x in node.inputs)
        new[node] = rule(node if inputs == node.inputs else replace(node, inputs=inputs), node)
    return Schedule({name: new[node] for name, node in graph.outputs.items()})
