"""Small nets of every kind, and every way to change one equation of a graph."""

from dataclasses import fields, replace
from functools import cache

import numpy as np

from smnn_compile.compiler.pipeline import compile_dataset
from smnn_compile.contract.options import Options
from smnn_compile.data import as_dataset
from smnn_compile.geometry.curves import Curves
from smnn_compile.geometry.meshes.mesh import Mesh
from smnn_compile.geometry.space import Box, Space
from smnn_compile.ir.graph import Graph
from smnn_compile.nets.lines.net import LineNet
from tests.curved import random_net
from tests.support import stripes

LINES = {"net": "lines", "epochs": 60, "vertices": "auto"}
# Rows, features and options.
NETS = {
    "witness": (100, 6, {}),
    "witness, fitted": (
        300,
        6,
        {"vertices": 12, "effort": 0.1, "explain": True, "complex": "witness"},
    ),
    "witness, radius 0": (40, 5, {"radius": 0, "explain": True}),
    "witness with no table": (700, 5, {"norm": 1}),
    "gaps": (60, 6, {"explain": True}),
    "narrowed": (60, 6, {"radius": 0.2}),
    "delaunay": (400, 2, {"norm": "inf"}),
    "dense": (30, 2, {"form": "dense"}),
    "subdivided": (9, 1, {"complex": "subdivided"}),
    "subdivided and dense": (9, 1, {"complex": "subdivided", "form": "dense"}),
    "lines": (100, 5, LINES | {"parallels": True}),
    "lines, explained": (60, 3, LINES | {"explain": True}),
}
CURVED = {"curved": {"n": 9, "explains": True}, "curved, retested": {"n": 40, "retested": 1}}


@cache
def net_of(name, dtype="float64"):
    if name in CURVED:
        return random_net(dtype=dtype, **CURVED[name])[0]
    n, d, options = NETS[name]
    options = {"radius": 0.02, "vertices": "all", "dtype": dtype} | options
    dataset = as_dataset(*stripes(n, d))
    if name == "gaps":
        dataset.X[::5, 1] = np.nan
    net = compile_dataset(dataset, Options(**options)).definition.net
    if name == "narrowed":
        domain = replace(net.space.domain, box=Box(np.zeros(d), np.ones(d)))
        net = replace(net, space=replace(net.space, domain=domain), retested=3)
    return net


def rows_of(name):
    if name in CURVED:
        return np.vstack([random_net()[1], np.full(3, 99), np.full(3, np.nan)])
    d = NETS[name][1]
    return np.vstack([stripes(200, d, seed=1)[0], np.full(d, 9), np.full(d, np.nan)])


def changed_graphs(graph):
    """For each constant of each op: a description, and a function that gives the changed graph."""
    for op in graph.ops:
        for field in fields(op):
            if (value := _another(field.name, getattr(op, field.name))) is not None:
                change = {op: {field.name: value}}
                yield f"{graph.names[op]}.{field.name}", lambda c=change: rebuilt(graph, c)


def rebuilt(graph, changes):
    new = {}
    for op in graph.ops:
        operands = {name: new[operand] for name, operand in op.operands.items()}
        new[op] = replace(op, **operands | changes.get(op, {}))
    return Graph({name: new[op] for name, op in graph.outputs.items()})


def _another(name, value):
    match value:
        case Space():
            return replace(value, moves=replace(value.moves, units=3 * value.moves.units))
        case Curves():
            return replace(value, start=value.start - 0.5, stop=value.stop - 0.5)
        case Mesh():
            return replace(value, labels=np.where(value.labels < 2, 1 - value.labels, value.labels))
        case LineNet():
            return replace(value, offset=value.offset + (value.classes == 0).astype("float32"))
        case np.ndarray() if name == "labels":
            return np.where(value < 2, 1 - value, value)
        case np.ndarray():
            return value * (3 if name == "K" else 0.875)
        case float():
            return 3 * value + 0.0625
    return 0 if name == "retested" else None
