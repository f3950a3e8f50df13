"""Shape rules. Each maps operand types to a result type, or raises `ShapeError`."""

import math
from itertools import zip_longest

import numpy as np

from smnn_compile.targets.onnx.tensors.node import BATCH, ShapeError, Type

BOOL = np.dtype(bool)
INDEX = np.dtype(np.int64)


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise ShapeError(problem)


def _broadcast(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    lengths = [set(axis) - {1} for axis in zip_longest(*(s[::-1] for s in shapes), fillvalue=1)]
    require(all(len(axis) <= 1 for axis in lengths), "shapes do not broadcast")
    return tuple(axis.pop() if axis else 1 for axis in reversed(lengths))


def _common_dtype(*types: Type) -> np.dtype:
    require(len({t.dtype for t in types}) == 1, "operands differ in type")
    return types[0].dtype


def _splice(x: Type, axis: int, *lengths: int) -> tuple[int, ...]:
    """The shape of x with one axis replaced. Rows never mix, so it is not the batch axis."""
    require(0 <= axis < len(x.shape), f"there is no axis {axis}")
    require(x.shape[axis] != BATCH, "this would mix the rows of a batch")
    return (*x.shape[:axis], *lengths, *x.shape[axis + 1 :])


def elementwise(*types: Type, **_: object) -> Type:
    return Type(_common_dtype(*types), _broadcast(*(t.shape for t in types)))


def comparison(a: Type, b: Type) -> Type:
    return Type(BOOL, elementwise(a, b).shape)


def conversion(*types: Type, dtype: str) -> Type:
    return Type(np.dtype(dtype), elementwise(*types).shape)


def selection(condition: Type, a: Type, b: Type) -> Type:
    require(condition.dtype == BOOL, "the condition is not boolean")
    shape = _broadcast(condition.shape, a.shape, b.shape)
    # Some runtimes return junk when they have to stretch the condition.
    require(condition.shape == shape, "the condition must have the result's shape")
    return Type(_common_dtype(a, b), shape)


def product(a: Type, b: Type) -> Type:
    ranks = len(a.shape), len(b.shape)
    require(ranks in ((2, 2), (3, 2), (3, 3)), "ranks must be 2 by 2, 3 by 2 or 3 by 3")
    require(a.shape[-1] == b.shape[-2] != BATCH, "inner lengths differ")
    require(ranks[1] == 2 or a.shape[0] == b.shape[0], "stacks differ in length")
    return Type(_common_dtype(a, b), (*a.shape[:-1], b.shape[-1]))


def affine(a: Type, b: Type, bias: Type) -> Type:
    result = product(a, b)
    require(len(result.shape) == 2, "operands must be matrices")
    require(elementwise(result, bias) == result, "the bias is larger than the product")
    return result


def rowwise(x: Type) -> Type:
    require(len(x.shape) == 2 and x.shape[1] != BATCH, "the operand must hold rows")
    return x


def reduction(x: Type, *, axis: int, keep: bool = False) -> Type:
    return Type(x.dtype, _splice(x, axis, *([1] if keep else [])))


def arg_reduction(x: Type, *, axis: int, keep: bool = False) -> Type:
    return Type(INDEX, reduction(x, axis=axis, keep=keep).shape)


def gathering(table: Type, index: Type, *, axis: int = 0) -> Type:
    require(index.dtype.kind == "i", "the index is not an integer")
    return Type(table.dtype, _splice(table, axis, *index.shape))


def picking(x: Type, index: Type, *, axis: int) -> Type:
    require(index.dtype.kind == "i", "the index is not an integer")
    require(len(index.shape) == len(x.shape) > axis, "ranks differ")
    require(_splice(x, axis, index.shape[axis]) == index.shape, "the other axes differ")
    return Type(x.dtype, index.shape)


def putting(x: Type, index: Type, values: Type, *, axis: int) -> Type:
    require(picking(x, index, axis=axis) == values, "the values do not match the index")
    return x


def reshaping(x: Type, *, shape: tuple[int, ...]) -> Type:
    require(BATCH not in x.shape[1:] + shape, "the batch axis must come first")
    require(math.prod(x.shape[1:]) == math.prod(shape), f"sizes differ from {shape}")
    return Type(x.dtype, (x.shape[0], *shape))


def merging(x: Type, *, axis: int) -> Type:
    _splice(x, axis)
    rest = _splice(x, axis + 1)
    return Type(x.dtype, (*rest[:axis], x.shape[axis] * x.shape[axis + 1], *rest[axis + 1 :]))


def transposition(x: Type, *, order: tuple[int, ...] = (1, 0)) -> Type:
    require(sorted(order) == list(range(len(x.shape))), f"{order} does not permute the axes")
    return Type(x.dtype, tuple(x.shape[axis] for axis in order))


def concatenation(*types: Type, axis: int) -> Type:
    require(len({_splice(t, axis) for t in types}) == 1, "the other axes differ")
    length = sum(t.shape[axis] for t in types)
    return Type(_common_dtype(*types), _splice(types[0], axis, length))


def slicing(x: Type, *, axis: int, start: int, stop: int) -> Type:
    shape = _splice(x, axis, stop - start)
    require(0 <= start < stop <= x.shape[axis], f"{start}:{stop} is out of range")
    return Type(x.dtype, shape)
