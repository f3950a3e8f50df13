"""A schedule → ONNX, in the subset that every supported runtime computes correctly."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from smnn_compile.storage import seal
from smnn_compile.targets.onnx.tensors import BATCH, Node, Op, Schedule, ops

OPSET = 13
IR_VERSION = 7
# On rows this short, repeating a sum in every column is faster than broadcasting it.
FEW_COLUMNS = 16
# A protocol buffer, and so an ONNX file, ends at 2 GiB.
MAX_FILE_BYTES = 1_800_000_000


def emit(graph: Schedule, metadata: Mapping[str, str], batch: int | None = None) -> bytes:
    """A scheduled graph as a sealed file. `batch` pins the number of rows."""
    names = graph.names
    model = helper.make_model(
        helper.make_graph(
            [],
            "smnn",
            [_declare(names[graph.input], graph.input, batch)],
            [_declare(name, node, batch) for name, node in graph.outputs.items()],
        ),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="smnn-compile",
    )
    for node in graph.nodes:
        if node.op is not None:
            write = _Writer(model.graph, node, names[node])
            _LOWERINGS[node.op](write, *(names[x] for x in node.inputs), **node.attrs)
            last = model.graph.node[-1]
            last.output[0] = names[node]
            last.name = names[node]
    read = {name for node in model.graph.node for name in node.input}
    for node in graph.nodes:
        if node.value is not None and names[node] in read:
            model.graph.initializer.append(numpy_helper.from_array(node.value, names[node]))
    helper.set_model_props(model, dict(metadata))
    return seal.sealed(model.SerializeToString())


def holds_graph(content: bytes, graph: Schedule) -> bool:
    """Whether emitting this graph gives the file's own nodes and weights."""
    ours, theirs = (onnx.load_from_string(file) for file in (emit(graph, {}), content))
    theirs.ClearField("metadata_props")
    return bool(ours == theirs)


def checker_complaint(content: bytes) -> str | None:
    """What `onnx.checker` has against a file, if anything."""
    try:
        onnx.checker.check_model(content, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError) as error:
        return str(error).splitlines()[0]
    return None


def tensor_bytes(array: np.ndarray, name: str) -> bytes:
    return numpy_helper.from_array(array, name).SerializeToString()


def _declare(name: str, node: Node, batch: int | None) -> onnx.ValueInfoProto:
    shape = [(batch or "N") if length == BATCH else length for length in node.shape]
    return helper.make_tensor_value_info(name, _code(node.dtype), shape)


def _code(dtype: np.dtype | str) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class _Writer:
    """Appends the ONNX nodes of one IR node. Operands are names, or arrays to store."""

    def __init__(self, graph: onnx.GraphProto, node: Node, name: str) -> None:
        self.graph, self.node, self.name, self.count = graph, node, name, 0

    def __call__(self, op_type: str, *operands: str | np.ndarray, **attrs: Any) -> str:
        inputs = [x if isinstance(x, str) else self._store(x) for x in operands]
        output = self._fresh_name()
        self.graph.node.append(helper.make_node(op_type, inputs, [output], output, **attrs))
        return output

    def _store(self, array: np.ndarray) -> str:
        name = self._fresh_name()
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def _fresh_name(self) -> str:
        self.count += 1
        return f"{self.name}__{self.count}"


def _ints(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def _same(op_type: str) -> Callable[..., str]:
    return lambda write, *inputs, **attrs: write(op_type, *inputs, **attrs)


def _binary(op_type: str) -> Callable[..., str]:
    return lambda write, *names: _elementwise(write, op_type, write.node.inputs, names)


def _elementwise(write: _Writer, op_type: str, nodes: Sequence[Node], names: Sequence[str]) -> str:
    shape = write.node.shape
    if not any(map(_is_fragile, nodes)):
        # onnxruntime pairs a scalar with a column one row at a time, but a 1×1 matrix all at once.
        column = shape == (BATCH, 1)
        operands = (
            x.value.reshape(1, 1) if column and x.value is not None and x.shape == () else name
            for x, name in zip(nodes, names, strict=True)
        )
        return write(op_type, *operands)
    # Repeat the number along an axis, which has to be doubled first if its length is 1.
    axis = int(np.argmax(shape))
    length = max(shape[axis], 2)
    repeated = [length if i == axis else 1 for i in range(len(shape))]

    def widened(x: Node, name: str) -> str | np.ndarray:
        if x.value is not None and x.value.size == 1:
            return np.full(repeated, x.value.item())
        return name if shape[axis] > 1 else write("Concat", name, name, axis=axis)

    result = write(op_type, *map(widened, nodes, names))
    return result if shape[axis] > 1 else write("Slice", result, _ints(0), _ints(1), _ints(axis))


def _is_fragile(x: Node) -> bool:
    """onnxruntime's optimizer reads a lone float64 as a float32. So it deletes x·(1 + 10⁻¹⁵)."""
    if x.value is None or x.value.size != 1 or x.dtype != np.float64:
        return False
    with np.errstate(over="ignore", under="ignore"):
        return bool(x.value.astype(np.float32) != x.value)


def _extreme(op_type: str) -> Callable[..., str]:
    return lambda write, x, axis, keep=False: write(op_type, x, axes=[axis], keepdims=int(keep))


def _arg_extreme(op_type: str) -> Callable[..., str]:
    return lambda write, x, axis, keep=False: write(op_type, x, axis=axis, keepdims=int(keep))


def _sum(write: _Writer, x: str, axis: int, keep: bool = False) -> str:
    return write("ReduceSum", x, _ints(axis), keepdims=int(keep))


def _normalize(write: _Writer, x: str) -> str:
    columns = write.node.shape[1]
    if columns > FEW_COLUMNS:
        return write("Div", x, _sum(write, x, axis=1, keep=True))
    return write("Div", x, write("MatMul", x, np.ones((columns, columns), write.node.dtype)))


def _clip(write: _Writer, x: str, limit: float) -> str:
    return write("Clip", x, *(np.array(end, write.node.dtype) for end in (-limit, limit)))


def _affine(write: _Writer, a: str, b: str, bias: str) -> str:
    if write.node.dtype == np.float32:
        return write("Gemm", a, b, bias)
    # tract cannot load a float64 Gemm.
    product = Node(write.node.type)
    return _elementwise(
        write, "Add", [product, write.node.inputs[2]], [write("MatMul", a, b), bias]
    )


def _merge(write: _Writer, x: str, axis: int) -> str:
    # Keeping the rank lets 0 copy the batch axis from wherever it is.
    shape = [max(length, 0) for length in write.node.shape]
    shape.insert(axis + 1, 1)
    return write("Squeeze", write("Reshape", x, _ints(*shape)), _ints(axis + 1))


def _equality_mask(write: _Writer, a: str, b: str, dtype: str) -> str:
    if write.node.inputs[0].dtype.kind == "f":
        # Equal is wrong for floats in some runtimes.
        equal = write("And", write("GreaterOrEqual", a, b), write("LessOrEqual", a, b))
    else:
        equal = write("Equal", a, b)
    return equal if dtype == "bool" else write("Cast", equal, to=_code(dtype))


_LOWERINGS: dict[Op, Callable[..., str]] = {
    ops.add: _binary("Add"),
    ops.sub: _binary("Sub"),
    ops.mul: _binary("Mul"),
    ops.div: _binary("Div"),
    ops.maximum: _binary("Max"),
    ops.absolute: _same("Abs"),
    ops.sqrt: _same("Sqrt"),
    ops.relu: _same("Relu"),
    ops.clip: _clip,
    ops.greater: _binary("Greater"),
    ops.at_most: _same("LessOrEqual"),
    ops.both: _same("And"),
    ops.either: _same("Or"),
    ops.where: _same("Where"),
    ops.cast: lambda write, x, dtype: write("Cast", x, to=_code(dtype)),
    ops.equality_mask: _equality_mask,
    ops.matmul: _same("MatMul"),
    ops.affine: _affine,
    ops.normalize: _normalize,
    ops.softmax: lambda write, x: write("Softmax", x, axis=1),
    ops.reduce_sum: _sum,
    ops.reduce_min: _extreme("ReduceMin"),
    ops.reduce_max: _extreme("ReduceMax"),
    ops.argmin: _arg_extreme("ArgMin"),
    ops.argmax: _arg_extreme("ArgMax"),
    ops.gather: _same("Gather"),
    ops.pick: _same("GatherElements"),
    ops.put: _same("ScatterElements"),
    # 0 copies the first axis, where -1 would fail on an empty batch.
    ops.reshape: lambda write, x, shape: write("Reshape", x, _ints(0, *shape)),
    ops.merge: _merge,
    ops.transpose: lambda write, x, order=(1, 0): write("Transpose", x, perm=order),
    ops.concat: _same("Concat"),
    ops.cut: lambda write, x, axis, start, stop: write(
        "Slice", x, _ints(start), _ints(stop), _ints(axis)
    ),
}
