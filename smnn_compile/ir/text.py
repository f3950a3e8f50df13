"""Print a graph as one typed equation a line, each under its meaning."""

from dataclasses import fields

import numpy as np

from smnn_compile.geometry.curves import Curves
from smnn_compile.geometry.meshes.mesh import Mesh
from smnn_compile.geometry.space import Space
from smnn_compile.ir import ops
from smnn_compile.ir.graph import Graph, Op
from smnn_compile.nets.lines.net import LineNet

_TYPES = {
    ops.ReadColumns: "Features",
    ops.SquaredDistances: "Distances",
    ops.Bend: "Box",
    ops.PlaneScores: "Scores",
    ops.LineScores: "Scores",
    ops.Evidence: "Scores",
    ops.Shares: "Shares",
    ops.Label: "Label",
    ops.Margin: "Margin",
}


def to_text(graph: Graph) -> str:
    space = next(op.space for op in graph.ops if isinstance(op, ops.ReadColumns))
    lines = [f"graph(X: {space.dtype}[N,{space.inputs}]):"]
    for op in graph.ops:
        kind = next(name for base, name in _TYPES.items() if isinstance(op, base))
        lines += [f"  # {line.strip()}" for line in (op.__doc__ or "").splitlines()]
        lines += [f"  {graph.names[op]}: {kind} = {type(op).__name__}({_arguments(op, graph)})", ""]
    return "\n".join([*lines, f"  return {', '.join(graph.outputs)}"])


def _arguments(op: Op, graph: Graph) -> str:
    words = ["X"] if isinstance(op, ops.ReadColumns) else []
    for field in fields(op):
        value = getattr(op, field.name)
        if isinstance(value, Op):
            words.append(graph.names[value])
        elif isinstance(value, np.ndarray) or value:
            words.append(_constant(field.name, value))
    return ", ".join(words)


def _constant(name: str, value: object) -> str:
    match value:
        case Space():
            return f"features={value.d}, radius={value.radius:g}, norm={value.norm:g}"
        case Curves():
            return f"ramps={len(value.feature)}"
        case Mesh():
            return f"points={len(value.points)}, simplices={len(value.simplices)}"
        case LineNet():
            heads = ", ".join(f"{head}={len(stack.inner)}" for head, stack in value.stacks.items())
            sizes = f"lines={len(value.lines.inner)}, values={value.width}"
            return f"{sizes}, {heads}, pieces={len(value.offset)}"
        case np.ndarray():
            return f"{name}[{','.join(map(str, value.shape))}]"
        case True:
            return name
    return f"{name}={value:.6g}"
