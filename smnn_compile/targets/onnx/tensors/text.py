"""Print a graph as one typed equation a line."""

from smnn_compile.targets.onnx.tensors.graph import Schedule
from smnn_compile.targets.onnx.tensors.node import Node


def to_text(graph: Schedule) -> str:
    def operand(node: Node) -> str:
        return (
            f"{node.value[()]!s}" if _is_literal(node) and node.value is not None else names[node]
        )

    names = graph.names
    lines = [f"graph({names[graph.input]}: {graph.input.type}):"]
    for node in graph.nodes:
        if node.op is not None:
            words = [*map(operand, node.inputs), *map(_attribute, node.attrs.items())]
            lines.append(f"  {names[node]}: {node.type} = {node.op.name}({', '.join(words)})")
        elif node.value is not None and not _is_literal(node):
            lines.append(f"  {names[node]}: {node.type} = constant")
    return "\n".join([*lines, f"  return {', '.join(graph.outputs)}"])


def _attribute(item: tuple[str, object]) -> str:
    name, value = item
    return f"{name}={value:.6g}" if isinstance(value, float) else f"{name}={value}"


def _is_literal(node: Node) -> bool:
    return node.value is not None and node.shape == () and node.name is None
