"""The input stage. Every kernel after it sees only the features, and their space."""

from smnn_compile.errors import InputError
from smnn_compile.geometry.space import Space
from smnn_compile.ir import ops
from smnn_compile.targets.c.floating.code import Code


def read_columns(code: Code, op: ops.ReadColumns) -> Space:
    space = op.space
    if space.dtype != "float32":
        raise InputError("C code computes in float. Build the model with --dtype float32.")
    code.add("columns", space=space, boxed=space.domain.box is not None)
    code.work += 3 * space.d
    if space.columns:
        code.work += 2 * space.inputs + space.d
        code.stack_bytes += 4 * space.d
    return space
