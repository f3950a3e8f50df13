"""Run a graph in NumPy, at the graph's own precision."""

import numpy as np

from smnn_compile.targets.onnx.tensors.graph import Schedule
from smnn_compile.targets.onnx.tensors.node import Node


def interpret(graph: Schedule, rows: np.ndarray) -> dict[str, np.ndarray]:
    values: dict[Node, np.ndarray] = {}
    uses_left = dict(graph.uses)
    for node in graph.nodes:
        if node.op is None:
            values[node] = np.asarray(rows, node.dtype) if node.value is None else node.value
            continue
        try:
            # Rows may hold infinities, which overflow quietly in a runtime too.
            with np.errstate(over="ignore"):
                values[node] = node.op.compute(*(values[x] for x in node.inputs), **node.attrs)
        except (IndexError, ValueError) as error:
            error.add_note(f"while computing {graph.names[node]}")
            raise
        for operand in node.inputs:
            uses_left[operand] -= 1
            if not uses_left[operand]:
                del values[operand]
    return {name: values[node] for name, node in graph.outputs.items()}
