"""Typed graphs of plain tensor ops, which schedules are written in."""

from smnn_compile.targets.onnx.tensors import ops
from smnn_compile.targets.onnx.tensors.graph import Schedule
from smnn_compile.targets.onnx.tensors.interpreter import interpret
from smnn_compile.targets.onnx.tensors.node import (
    BATCH,
    Node,
    Op,
    ShapeError,
    Type,
    constant,
    placeholder,
    scope,
)
from smnn_compile.targets.onnx.tensors.passes import optimize
from smnn_compile.targets.onnx.tensors.text import to_text

__all__ = [
    "BATCH",
    "Node",
    "Op",
    "Schedule",
    "ShapeError",
    "Type",
    "constant",
    "interpret",
    "ops",
    "optimize",
    "placeholder",
    "scope",
    "to_text",
]
