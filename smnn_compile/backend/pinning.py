"""A copy of a file for runtimes that compile it ahead of time."""

from typing import Any

import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from smnn_compile import seal

# Stored values can take three times the file, which has to stay under 2 GB.
MOST_FOLDED_BYTES = 500_000_000


def pin_batch(content: bytes, batch: int) -> bytes:
    """The same function on a fixed number of rows."""
    model = onnx.load_from_string(content)
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_value = batch
    if len(content) <= MOST_FOLDED_BYTES:
        _store_constants(model)
    return seal.sealed(model.SerializeToString())


def _store_constants(model: onnx.ModelProto) -> None:
    """Store what no input changes. Generated C would compute it in every call, on its stack."""
    graph, opsets = model.graph, {"": model.opset_import[0].version}
    known = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    rest = []
    for node in graph.node:
        if all(name in known for name in node.input):
            operands = {name: known[name] for name in node.input}
            evaluator: Any = ReferenceEvaluator(node, opsets=opsets)
            known[node.output[0]] = evaluator.run(None, operands)[0]
        else:
            rest.append(node)
    read = dict.fromkeys(name for node in rest for name in node.input if name in known)
    stored = [numpy_helper.from_array(known[name], name) for name in read]
    graph.CopyFrom(helper.make_graph(rest, graph.name, graph.input, graph.output, stored))
