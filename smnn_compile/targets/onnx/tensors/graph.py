"""A graph is one input and whatever its named outputs reach."""

import math
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType

from smnn_compile.targets.onnx.tensors import ops
from smnn_compile.targets.onnx.tensors.node import BATCH, Node, ShapeError


class Schedule:
    def __init__(self, outputs: Mapping[str, Node]) -> None:
        self._outputs = MappingProxyType(dict(outputs))
        self._nodes = _in_order(list(outputs.values()))
        inputs = [node for node in self._nodes if node.op is None and node.value is None]
        if len(inputs) != 1:
            raise ShapeError(f"a graph has one input, not {len(inputs)}")
        self._input = inputs[0]

    @property
    def input(self) -> Node:
        return self._input

    @property
    def outputs(self) -> Mapping[str, Node]:
        return self._outputs

    @property
    def nodes(self) -> tuple[Node, ...]:
        """Every node, each after its operands."""
        return self._nodes

    @cached_property
    def uses(self) -> Mapping[Node, int]:
        operands = [operand for node in self.nodes for operand in node.inputs]
        return MappingProxyType(Counter([*operands, *self.outputs.values()]))

    @cached_property
    def names(self) -> Mapping[Node, str]:
        """A distinct name for every node. Outputs keep theirs."""
        names = {node: name for name, node in self.outputs.items()}
        seen = Counter(names.values())
        for node in self.nodes:
            if node not in names:
                stem = node.name or (node.op.name if node.op else "constant")
                if node.equation and node is not self.input:
                    stem = f"{node.equation}/{stem}"
                seen[stem] += 1
                names[node] = stem if seen[stem] == 1 else f"{stem}_{seen[stem]}"
        return MappingProxyType(names)

    @property
    def constant_bytes(self) -> int:
        return sum(node.type.nbytes for node in self.nodes if node.value is not None)

    @property
    def row_bytes(self) -> int:
        """The most that any one value takes for each row of a batch."""
        return max(node.type.nbytes for node in self.nodes if BATCH in node.shape)

    @property
    def row_work(self) -> float:
        """Roughly the cost of a row, in values written. A multiply-add counts a twentieth."""
        total = 0.0
        for node in self.nodes:
            terms = node.inputs[0].shape[-1] if node.op in (ops.matmul, ops.affine) else 0
            total += (BATCH in node.shape) * abs(math.prod(node.shape)) * (1 + terms / 20)
        return total


def _in_order(outputs: list[Node]) -> tuple[Node, ...]:
    # Tree descents make chains too deep for recursion.
    done: dict[Node, None] = {}
    stack = outputs[::-1]
    while stack:
        waiting = [operand for operand in stack[-1].inputs if operand not in done]
        if waiting:
            stack.extend(reversed(waiting))
        else:
            done[stack.pop()] = None
    return tuple(done)
