"""A small typed graph language, in two levels: `mathematical` ops, and the plain `ops`."""

from smnn_compile.ir import ops
from smnn_compile.ir.graph import Graph
from smnn_compile.ir.interpreter import interpret
from smnn_compile.ir.node import BATCH, Node, Op, ShapeError, Type, constant, placeholder
from smnn_compile.ir.passes import optimize, rewrite
from smnn_compile.ir.text import to_text

__all__ = [
    "BATCH",
    "Graph",
    "Node",
    "Op",
    "ShapeError",
    "Type",
    "constant",
    "interpret",
    "ops",
    "optimize",
    "placeholder",
    "rewrite",
    "to_text",
]
