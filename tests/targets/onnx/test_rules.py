"""The ONNX target computes the IR: every equation of it, from its own operands."""

import re
from dataclasses import dataclass

import numpy as np
import onnx
import pytest

import smnn_compile
from smnn_compile.ir import ops
from smnn_compile.ir.graph import Graph, NoRuleError
from smnn_compile.kinds import to_ir
from smnn_compile.targets.onnx.schedule import RULES, schedule
from tests.ir.changes import CURVED, NETS, changed_graphs, net_of, rows_of
from tests.ir.interpreter import interpret
from tests.support import MODELS, RELEASED, run_graph, stripes


def assert_same_outputs(graph, rows, what):
    """Float64 leaves the file and the interpreter no room to differ."""
    expected, found = interpret(graph, rows), run_graph(schedule(graph))(rows)
    for output, values in expected.items():
        np.testing.assert_allclose(found[output], values, atol=1e-7, err_msg=f"{what}: {output}")
    return expected


@pytest.mark.parametrize("name", [*NETS, *CURVED])
def test_a_change_to_any_equation_changes_the_file_as_it_does_the_interpreter(name):
    graph, rows = to_ir(net_of(name)), rows_of(name)
    before = assert_same_outputs(graph, rows, "unchanged")
    assert len(set(before["label"])) > 3
    felt = 0
    for what, changed in changed_graphs(graph):
        try:
            after = assert_same_outputs(changed(), rows, what)
        except NoRuleError:
            continue
        felt += any(not np.allclose(before[output], after[output]) for output in before)
    assert felt >= 1 + (len(graph.ops) > 4)


def test_these_nets_reach_every_rule():
    assert {type(op) for name in [*NETS, *CURVED] for op in to_ir(net_of(name)).ops} == set(RULES)


def test_an_op_with_no_rule_or_of_the_wrong_type_is_refused():
    @dataclass(frozen=True, eq=False)
    class Stretch(ops.ReadColumns):
        factor: float = 1.1

    net = net_of("witness")
    squares = ops.SquaredDistances(Stretch(net.space), net.vertices, net.labels, net.k, True)
    with pytest.raises(NoRuleError, match="Stretch"):
        schedule(Graph({"label": ops.ClearsBand(squares)}))
    with pytest.raises(TypeError, match="cannot take"):
        ops.ClearsBand(ops.Softmin(squares, 1.0))


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.onnx")), ids=lambda path: path.stem)
def test_the_printed_ir_is_short_and_names_every_node_of_the_file(path):
    model = smnn_compile.load(path)
    equations = re.findall(r"^  (\w+): \w+ = ", model.ir(), re.M)
    assert 3 < len(equations) <= 12
    assert model.ir() + "\n" == path.with_suffix(".ir.txt").read_text()
    for node in onnx.load(path).graph.node:
        assert re.split("/|__", node.name)[0] in equations


def test_the_scheduled_ir_says_whether_it_is_the_files():
    fresh = smnn_compile.build(*stripes(30, 2), radius=0.02, vertices="all")
    assert fresh.ir(scheduled=True).startswith("graph(")
    assert "a different graph" in smnn_compile.load(RELEASED[0]).ir(scheduled=True)
