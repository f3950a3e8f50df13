"""A graph is whatever its named outputs reach. Lowering it is one rule for each op."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, get_type_hints


class NoRuleError(TypeError):
    """An op cannot be computed from these operands, or not by this target."""


@dataclass(frozen=True, eq=False)
class Op:
    """One equation. Its fields are its operands, which are other ops, and its constants."""

    value: ClassVar[str]  # what to call its result

    def __post_init__(self) -> None:
        for name, hint in get_type_hints(type(self)).items():
            operand = getattr(self, name)
            if isinstance(operand, Op) and not isinstance(operand, hint):
                raise TypeError(f"{type(self).__name__} cannot take {operand.value} as its {name}.")

    @property
    def operands(self) -> dict[str, "Op"]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, Op)}


# A rule takes an op and, by name, what the target has made of its operands.
Rules = Mapping[type[Op], Callable[..., Any]]


@dataclass(frozen=True, eq=False)
class Graph:
    outputs: Mapping[str, Op]

    @cached_property
    def ops(self) -> list[Op]:
        """Each after its operands."""
        ordered: list[Op] = []

        def visit(op: Op) -> None:
            if op not in ordered:
                for operand in op.operands.values():
                    visit(operand)
                ordered.append(op)

        for output in self.outputs.values():
            visit(output)
        return ordered

    @cached_property
    def names(self) -> dict[Op, str]:
        """A distinct name for each op's result. Outputs keep theirs."""
        names = {op: name for name, op in self.outputs.items()}
        seen = Counter(names.values())
        for op in self.ops:
            if op not in names:
                seen[op.value] += 1
                names[op] = op.value if seen[op.value] == 1 else f"{op.value}_{seen[op.value]}"
        return names

    def only(self, *outputs: str) -> "Graph":
        return Graph({name: self.outputs[name] for name in outputs})

    def lower(self, rules: Rules) -> dict[str, Any]:
        """What the rules make of each output."""
        values: dict[Op, Any] = {}
        for op in self.ops:
            if type(op) not in rules:
                raise NoRuleError(f"This target has no rule for {type(op).__name__}.")
            operands = {name: values[operand] for name, operand in op.operands.items()}
            values[op] = rules[type(op)](op, **operands)
        return {name: values[op] for name, op in self.outputs.items()}
