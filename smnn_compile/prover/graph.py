"""Read an ONNX file as a graph with one spelling for each meaning."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

MOST_BYTES, MOST_NODES, MOST_ELEMENTS, MOST_AXES = 500_000_000, 20_000, 2**26, 8
# Shapes are inferred for this many rows. No tensor that a file can store has so long an axis.
ROWS = 2**31 - 1
OPSET = 13
_SWAPPED = {"Less": "Greater", "GreaterOrEqual": "LessOrEqual"}
_RESHAPES = ("Reshape", "Flatten", "Squeeze", "Unsqueeze")
# With other ops, a shape could depend on the batch in ways that one count of rows does not show.
_OPS = (
    *("Add", "Sub", "Mul", "Div", "Max", "Neg", "Abs", "Sqrt", "Relu", "Clip", "Softmax"),
    *("Equal", "Greater", "LessOrEqual", *_SWAPPED, "And", "Or", "Not", "Where"),
    *("MatMul", "Gemm", "ReduceSum", "ReduceMin", "ReduceMax", "ArgMin", "ArgMax"),
    *("Gather", "GatherElements", "ScatterElements", "Slice", "Concat", "Transpose", *_RESHAPES),
    *("Constant", "Identity", "Cast"),
)


class BadFileError(ValueError):
    """The file is no ONNX model with a promise, or is past a limit."""


class NotProvedError(Exception):
    """The proof has no rule for some node, or is too much work."""


@dataclass(frozen=True, eq=False)
class Node:
    """A tensor. `Affine` is a·b or a·b + c, and `Take` is a gather by constant indices."""

    op: str
    inputs: tuple["Node", ...]
    name: str
    shape: tuple[int, ...]  # with `ROWS` for the batch
    dtype: np.dtype
    axis: int = 0
    value: Any = None  # a constant's array, a `Take`'s indices, or a `Transpose`'s order

    @property
    def size(self) -> int:
        """The number of elements, for each row."""
        return math.prod(length for length in self.shape if length != ROWS)

    @property
    def has_rows(self) -> bool:
        return ROWS in self.shape

    @cached_property
    def _origin(self) -> tuple["Node", np.ndarray]:
        if self.has_rows and self.op in ("Reshape", "Take"):
            source, elements = self.inputs[0]._origin
            return source, moved(self, [elements])
        require(self.shape[:1] == (ROWS,), self, "a value for each row")
        return self, np.arange(self.size).reshape(1, *self.shape[1:])


def unlike(node: Node, expected: str) -> NotProvedError:
    return NotProvedError(f"the node {node.name!r} is not {expected}")


def require(holds: object, node: Node, expected: str) -> None:
    if not holds:
        raise unlike(node, expected)


def properties(content: bytes) -> dict[str, str]:
    return {entry.key: entry.value for entry in _parsed(content).metadata_props}


def label_of(content: bytes) -> Node:
    """The first output."""
    model = _parsed(content)
    _require_plain(model)
    try:
        onnx.checker.check_model(model)
        return _label(model.graph)
    except NotProvedError:
        raise
    except Exception as error:  # onnx and NumPy each have types of their own
        raise BadFileError("it is not a valid ONNX model") from error


def upstream(node: Node, stops: Callable[[Node], bool]) -> Node:
    """Follow the first operand that varies by row, as far as a node that stops the walk."""
    while not stops(node):
        require(any(x.has_rows for x in node.inputs), node, "made from the input as a net's is")
        node = next(x for x in node.inputs if x.has_rows)
    return node


def _parsed(content: bytes) -> onnx.ModelProto:
    if len(content) > MOST_BYTES:
        raise BadFileError(f"it is past the limit of {MOST_BYTES // 10**6} MB")
    try:
        return onnx.load_from_string(content)
    except Exception as error:  # protobuf's own type
        raise BadFileError("it is not an ONNX model") from error


def _require_plain(model: onnx.ModelProto) -> None:
    graph = model.graph
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    tensors = [*graph.initializer, *(attribute.t for attribute in attributes)]
    if any(tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in tensors):
        raise BadFileError("it keeps weights in another file")
    if len(graph.node) > MOST_NODES:
        raise BadFileError(f"it is past the limit of {MOST_NODES:,} nodes")
    kinds = onnx.AttributeProto
    plain = (kinds.INT, kinds.INTS, kinds.FLOAT, kinds.TENSOR)
    if model.functions or graph.sparse_initializer or any(a.type not in plain for a in attributes):
        raise BadFileError("it has subgraphs, functions or sparse tensors")
    versions = {x.version for x in model.opset_import if x.domain in ("", "ai.onnx")}
    if versions != {OPSET} or any(node.domain for node in graph.node):
        raise BadFileError(f"it has ops outside ONNX's opset {OPSET}")
    # An input that is also a constant would let the caller replace that constant.
    if len(graph.input) != 1 or graph.input[0].name in {x.name for x in graph.initializer}:
        raise BadFileError("it does not have exactly one input")
    if [x.name for x in graph.output[:1]] != ["label"]:
        raise BadFileError("its first output is not called label")


def _label(graph: onnx.GraphProto) -> Node:
    """The shapes that the file states are ignored, and found again from the input's."""
    X = graph.input[0]
    X.type.tensor_type.shape.dim[0].dim_value = ROWS
    nodes = {x.name: _constant(x.name, numpy_helper.to_array(x)) for x in graph.initializer}
    nodes[X.name] = _typed("Input", (), X.name, X.type)
    held = nodes[X.name].size  # by the prover, at most, to follow the elements of a row
    for proto in graph.node:
        attributes = {a.name: helper.get_attribute_value(a) for a in proto.attribute}
        inputs = tuple(nodes[x] for x in proto.input if x)
        types = _inferred(proto, {x: nodes[x] for x in proto.input if x})
        for name in proto.output:
            node = _typed(proto.op_type, inputs, name, types[name])
            require(proto.op_type in _OPS, node, "an op that the prover knows")
            require(_fits_every_batch(node, attributes), node, "of one shape for every batch")
            # An operand that is left out would shift the later ones.
            nodes[name] = _canonical(node, attributes) if all(proto.input) else _opaque(node)
            held += node.size if node.has_rows or node.op == "Slice" else 0
        if held > 2 * MOST_ELEMENTS:
            raise NotProvedError("the net is past the prover's limit of memory")
    return nodes["label"]


def _inferred(proto: onnx.NodeProto, inputs: dict[str, Node]) -> dict[str, onnx.TypeProto]:
    """One node at a time, since a few unchecked ones could make a shape of a billion axes."""
    types, small = {}, {}
    for name, x in inputs.items():
        types[name] = helper.make_tensor_type_proto(
            helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
        )
        if x.op == "Constant" and x.size <= MOST_AXES:
            small[name] = numpy_helper.from_array(x.value)
    # These two have no rule of their own, and the same shapes and types as Less.
    op = "Less" if proto.op_type in ("LessOrEqual", "GreaterOrEqual") else proto.op_type
    schema = onnx.defs.get_schema(op, OPSET)
    return onnx.shape_inference.infer_node_outputs(schema, proto, types, small)


def _typed(op: str, inputs: tuple[Node, ...], name: str, kind: onnx.TypeProto) -> Node:
    tensor = kind.tensor_type
    shape = tuple(length.dim_value for length in tensor.shape.dim)
    node = Node(op, inputs, name, shape, helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    is_fixed = tensor.HasField("shape") and min(shape, default=1) > 0 and shape.count(ROWS) <= 1
    if not is_fixed or len(shape) > MOST_AXES or node.size > MOST_ELEMENTS:
        raise unlike(node, f"of a fixed size, up to {MOST_ELEMENTS:,} numbers for each row")
    return node


def _fits_every_batch(node: Node, attributes: dict[str, Any]) -> bool:
    """Whether the shapes that were found for `ROWS` rows hold for any number of them."""
    match node.op, node.inputs:
        case "Squeeze", (_, *axes):
            # With no axes, it would also take that of a batch of one.
            return any(x.size for x in axes)
        case "Slice", (x, *_):
            return node.has_rows == x.has_rows
        case "Gemm", (_, _, bias):
            # Inference would let a bias of two rows pass, and so would a batch of two.
            return _broadcast(node, bias) == node.shape
    return attributes.get("keepdims", 1) in (0, 1)


def _broadcast(*nodes: Node) -> tuple[int, ...] | None:
    try:
        return np.broadcast_shapes(*(x.shape for x in nodes))
    except ValueError:
        return None


def _constant(name: str, value: np.ndarray) -> Node:
    return Node("Constant", (), name, value.shape, value.dtype, value=value)


def _opaque(node: Node) -> Node:
    return replace(node, op="Opaque")


def _canonical(node: Node, attributes: dict[str, Any]) -> Node:
    op, inputs = node.op, node.inputs
    if op == "Constant":
        return _constant(node.name, numpy_helper.to_array(attributes["value"]))
    if op in ("Identity", "Cast") and node.dtype == inputs[0].dtype:
        return inputs[0]
    if op == "Reshape" and node.shape == inputs[0].shape:
        return inputs[0]
    if op in _SWAPPED:
        return replace(node, op=_SWAPPED[op], inputs=inputs[::-1])
    if op in _RESHAPES:
        kept = node.has_rows == inputs[0].has_rows and node.size == inputs[0].size
        return replace(node, op="Reshape", inputs=inputs[:1]) if kept else _opaque(node)
    if op == "Transpose":
        order = tuple(attributes.get("perm", range(len(node.shape))[::-1]))
        return _transposed(replace(node, value=order))
    if op in ("MatMul", "Gemm"):
        return _affine(node, attributes)
    if op in ("Add", "Mul", "Max") and len(inputs) == 2:
        return _commuted(node)
    if op == "Slice":
        return _slice(node)
    return _along_an_axis(node, attributes)


def _transposed(node: Node) -> Node:
    """Some rows of a transpose, transposed back, are some columns."""
    (rows,) = node.inputs
    if node.value != (1, 0) or rows.op != "Take" or rows.axis != 0 or rows.value.ndim != 1:
        return node
    (source,) = rows.inputs
    if source.op != "Transpose" or source.value != (1, 0):
        return node
    return replace(node, op="Take", inputs=source.inputs, axis=1, value=rows.value)


def _affine(node: Node, attributes: dict[str, Any]) -> Node:
    if attributes.get("alpha", 1) != 1 or attributes.get("beta", 1) != 1:
        return _opaque(node)
    inputs = list(node.inputs)
    for i, x in enumerate(node.inputs[:2]):
        if len(x.shape) < 2:
            return _opaque(node)
        if attributes.get(("transA", "transB")[i]):
            inputs[i] = Node("Transpose", (x,), x.name, x.shape[::-1], x.dtype, value=(1, 0))
    return replace(node, op="Affine", inputs=tuple(inputs))


def _commuted(node: Node) -> Node:
    """What varies by row comes first. A runtime may add a bias inside the product's own sum."""
    a, b = sorted(node.inputs, key=lambda x: not x.has_rows)
    if node.op == "Add" and a.op == "Affine" and len(a.inputs) == 2 and a.shape == node.shape:
        return replace(node, op="Affine", inputs=(*a.inputs, b))
    if node.op == "Mul" and b.op == "Constant" and a.shape == node.shape and (b.value == -1).all():
        return replace(node, op="Neg", inputs=(a,))
    return replace(node, inputs=(a, b))


def _slice(node: Node) -> Node:
    x, *parts = node.inputs
    if len(parts) < 3 or any(part.op != "Constant" or part.size != 1 for part in parts):
        return _opaque(node)
    start, end, axis, *step = (part.value.item() for part in parts)
    if step not in ([], [1]) or x.shape[axis] == ROWS:
        return _opaque(node)
    indices = np.arange(*slice(start, end).indices(x.shape[axis]))
    axis %= len(x.shape)
    if x.op in ("Add", "Sub", "Mul") and x.shape[axis] == 2 and len(indices) == 1:
        # A float64 file computes some ops twice over, to keep an optimizer from deleting them.
        halves = [half for operand in x.inputs if (half := _half(operand, axis))]
        if len(halves) == 2 and _broadcast(*halves) == node.shape:
            return _canonical(replace(node, op=x.op, inputs=tuple(halves)), {})
    return replace(node, op="Take", inputs=(x,), axis=axis, value=indices)


def _half(x: Node, axis: int) -> Node | None:
    if x.op == "Constant" and (x.value == x.value.flat[0]).all():
        return _constant(x.name, np.asarray(x.value.flat[0]))
    doubled = x.op == "Concat" and x.axis == axis and x.inputs == (x.inputs[0],) * 2
    return x.inputs[0] if doubled else None


def _along_an_axis(node: Node, attributes: dict[str, Any]) -> Node:
    if not node.inputs or not node.inputs[0].shape:
        return node
    x, last = node.inputs[0], node.inputs[-1]
    axes = [attributes.get("axis", 0)]
    if node.op.startswith("Reduce"):
        stored = last.value.tolist() if last is not x and last.op == "Constant" else []
        axes = attributes.get("axes", stored)
        node = replace(node, inputs=(x,))
    if len(axes) != 1:
        return _opaque(node)
    node = replace(node, axis=axes[0] % len(x.shape))
    if node.op == "Gather" and last.op == "Constant" and x.shape[node.axis] != ROWS:
        return replace(node, op="Take", inputs=(x,), value=last.value)
    return node


def moved(node: Node, arrays: list[np.ndarray], extra: tuple[int, ...] = ()) -> np.ndarray:
    """What a Reshape, Take, Transpose or Concat makes of these arrays, with any `extra` axes last.

    An operand that varies by row must keep its rows on the first axis.
    """
    if node.has_rows:
        first = all(x.shape[:1] == (ROWS,) for x in (node, *node.inputs))
        if not first or (node.op != "Reshape" and node.axis == 0):
            raise unlike(node, "an op that keeps the rows apart")
    if node.op == "Reshape":
        shape = (len(arrays[0]), *node.shape[1:]) if node.has_rows else node.shape
        return arrays[0].reshape((*shape, *extra))
    if node.op == "Take":
        return arrays[0].take(node.value, node.axis)
    if node.op == "Transpose":
        return arrays[0].transpose(node.value)
    return np.concatenate(arrays, node.axis)


def origin(node: Node) -> tuple[Node, np.ndarray]:
    """The tensor whose elements this one only copies, and which of a row's each element is."""
    return node._origin


def with_constant(node: Node, op: str) -> tuple[Node, ...]:
    """x and c, from x·c or x − c. An optimizer deletes such an op if it changes nothing."""
    if node.op == op and not node.inputs[-1].has_rows:
        return operands(node, op, 2, "")
    return node, _constant(node.name, np.array(op == "Mul", node.dtype))


def operands(node: Node, op: str, count: int, expected: str) -> tuple[Node, ...]:
    """The operands of this op. Each that varies by row has its rows where the result has them."""
    require(node.op == op and len(node.inputs) == count, node, expected)
    if op not in ("Gather", "Reshape") and not op.startswith("Reduce"):
        for x in node.inputs:
            if x.has_rows and (len(x.shape), x.shape[0]) != (len(node.shape), node.shape[0]):
                raise unlike(node, "an op that keeps the rows apart")
    return node.inputs
