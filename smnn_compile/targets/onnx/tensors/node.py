"""Typed, immutable values, each the result of one op."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

BATCH = -1
"""The length of the axis that counts rows, unknown until the graph runs."""

_equation: ContextVar[str] = ContextVar("equation", default="")


@contextmanager
def scope(equation: str) -> Iterator[None]:
    """Nodes that are built meanwhile are named after this equation."""
    token = _equation.set(equation)
    try:
        yield
    finally:
        _equation.reset(token)


class ShapeError(TypeError):
    """An op was given operands that its shape rule rejects."""


class Type(NamedTuple):
    dtype: np.dtype
    shape: tuple[int, ...]

    @property
    def nbytes(self) -> int:
        """The size of a value, or of one row's share if it has a batch axis."""
        return abs(math.prod(self.shape)) * self.dtype.itemsize

    def __str__(self) -> str:
        lengths = ",".join("N" if length == BATCH else str(length) for length in self.shape)
        return f"{self.dtype}[{lengths}]"


@dataclass(frozen=True, eq=False)
class Op:
    """An operation: its shape rule and its NumPy meaning. Call it to build a node."""

    name: str
    infer: Callable[..., Type]
    compute: Callable[..., np.ndarray]

    def __call__(self, *operands: "Node | ArrayLike", **attrs: Any) -> "Node":
        # Plain floats take the precision of the graph that they join.
        precision = next(
            (x.dtype for x in operands if isinstance(x, Node) and x.dtype.kind == "f"), None
        )
        inputs = tuple(x if isinstance(x, Node) else _lift(x, precision) for x in operands)
        try:
            result = self.infer(*(x.type for x in inputs), **attrs)
        except ShapeError as error:
            given = ", ".join(str(x.type) for x in inputs)
            raise ShapeError(f"{self.name}({given}): {error}") from None
        return Node(result, self, inputs, MappingProxyType(attrs))


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """A value in a graph: an op's result, a constant (`value` is set), or the graph's input."""

    type: Type
    op: Op | None = None
    inputs: tuple["Node", ...] = ()
    attrs: Mapping[str, Any] = field(default_factory=lambda: MappingProxyType({}))
    value: np.ndarray | None = None
    name: str | None = None
    equation: str = field(default_factory=_equation.get)

    @property
    def dtype(self) -> np.dtype:
        return self.type.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self.type.shape

    def named(self, name: str | None) -> "Node":
        return replace(self, name=name)

    def __repr__(self) -> str:
        return f"<{self.name or 'node'}: {self.type}>"


def placeholder(name: str, dtype: DTypeLike, width: int) -> Node:
    """A graph's input: any number of rows of `width` numbers."""
    return Node(Type(np.dtype(dtype), (BATCH, width)), name=name)


def constant(value: ArrayLike, dtype: DTypeLike | None = None, name: str | None = None) -> Node:
    array = np.array(value, dtype=dtype, order="C")
    array.flags.writeable = False
    return Node(Type(array.dtype, array.shape), value=array, name=name)


def _lift(value: ArrayLike, precision: np.dtype | None) -> Node:
    return constant(value, precision if np.asarray(value).dtype.kind == "f" else None)
