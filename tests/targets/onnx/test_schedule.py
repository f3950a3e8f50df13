"""The first level reads as the mathematics, and each pass keeps its values."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import smnn_compile
from smnn_compile.compiler.pipeline import compile_dataset
from smnn_compile.contract.options import Options
from smnn_compile.data import as_dataset
from smnn_compile.geometry.space import Box
from smnn_compile.ir import interpret, mathematical, ops
from smnn_compile.kinds import to_ir
from smnn_compile.targets.onnx.schedule import PASSES
from tests.support import MODELS, RELEASED, stripes

# Rows, features and options. Float64 leaves the two levels no room to differ.
NETS = {
    "witness": (300, 6, {}),
    "witness, fitted": (300, 6, {"vertices": 12, "effort": 0.1}),
    "witness by differences": (700, 5, {"norm": 1}),
    "gaps": (60, 6, {"explain": True}),
    "lines, explained": (
        60,
        3,
        {"net": "lines", "epochs": 60, "vertices": "auto", "explain": True},
    ),
    "narrowed": (60, 6, {}),
    "delaunay": (400, 2, {"norm": "inf"}),
    "dense": (30, 2, {"form": "dense"}),
    "subdivided": (9, 1, {"complex": "subdivided"}),
    "subdivided and dense": (9, 1, {"complex": "subdivided", "form": "dense"}),
    "lines": (100, 5, {"net": "lines", "parallels": True, "epochs": 60, "vertices": "auto"}),
}


@cache
def levels(name):
    """The graph before any pass, and after each."""
    n, d, options = NETS[name]
    options = {"radius": 0.02, "vertices": "all", "dtype": "float64"} | options
    dataset = as_dataset(*stripes(n, d))
    if name == "gaps":
        dataset.X[::5, 1] = np.nan
    net = compile_dataset(dataset, Options(**options)).definition.net
    if name == "narrowed":
        domain = replace(net.space.domain, box=Box(np.zeros(d), np.ones(d)))
        net = replace(net, space=replace(net.space, domain=domain), retested=3)
    graphs = [to_ir(net)]
    for step in PASSES:
        graphs.append(step(graphs[-1]))
    return graphs


@pytest.mark.parametrize("name", NETS)
def test_each_pass_keeps_the_values(name):
    d = NETS[name][1]
    rows = np.vstack([stripes(300, d, seed=1)[0], np.full(d, 9), np.full(d, np.nan)])
    first, *later = (interpret(graph, rows) for graph in levels(name))
    assert len(set(first["label"])) > 3
    for outputs in later:
        for output, values in first.items():
            np.testing.assert_allclose(outputs[output], values, atol=1e-9)
    assert {node.op for node in levels(name)[-1].nodes} <= {None, *ops.ALL}


def test_these_nets_reach_every_op_and_every_pass():
    assert {node.op for name in NETS for node in levels(name)[0].nodes} >= set(mathematical.ALL)
    for i in range(len(PASSES)):
        assert any(levels(name)[i].nodes != levels(name)[i + 1].nodes for name in NETS)


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.onnx")), ids=lambda path: path.stem)
def test_the_printed_ir_is_short_and_every_equation_has_a_name(path):
    model = smnn_compile.load(path)
    equations = re.findall(r"^  (\w+): .* = (\w+)", model.ir(), re.M)
    assert 10 < len(equations) <= 40
    assert not [name for name, op in equations if name.startswith(op) and op not in ("spans",)]
    assert model.ir() + "\n" == path.with_suffix(".ir.txt").read_text()


def test_the_scheduled_ir_says_whether_it_is_the_files():
    fresh = smnn_compile.build(*stripes(30, 2), radius=0.02, vertices="all")
    assert fresh.ir(scheduled=True).startswith("graph(")
    assert "a different graph" in smnn_compile.load(RELEASED[0]).ir(scheduled=True)
