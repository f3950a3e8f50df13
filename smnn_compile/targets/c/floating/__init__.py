"""C in single precision. Each test, as it rounds, implies the exact one (docs/rounding.md)."""

from smnn_compile.errors import InputError
from smnn_compile.ir import Graph
from smnn_compile.ir import mathematical as maths
from smnn_compile.targets.c.floating.lines import add_lines
from smnn_compile.targets.c.floating.source import Source
from smnn_compile.targets.c.floating.vertices import add_vertices
from smnn_compile.targets.c.program import Program, find

NOTE = (
    "Give raw readings, in the units of the training data. A row gets unknown if it is too near "
    "another class, is far from all the training rows, or has a bad cell. The code needs IEEE 754 "
    "floats and sqrtf. Fused multiply-adds and flushed subnormals are safe; -ffast-math is not."
)


def program(graph: Graph, name: str) -> Program:
    if graph.input.dtype != "float32":
        raise InputError("C code computes in float. Build the model with --dtype float32.")
    if find(graph, maths.in_complex):
        raise InputError(
            "The subdivided complex has no C code. Build the model with --complex witness or "
            "delaunay."
        )
    if find(graph, maths.restrict):
        raise InputError("The dense form has no C code. Build the model without --form dense.")
    source = Source()
    (add_lines if find(graph, maths.total) else add_vertices)(source, graph)
    body, constant_bytes = source.render(name)
    return Program(name, body, constant_bytes, source.stack_bytes, notes=(NOTE,))
