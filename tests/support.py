"""Datasets and checks that several test files use."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from smnn_compile.geometry.norms import SCIPY_METRIC
from smnn_compile.geometry.space import Domain
from smnn_compile.kinds import oracle_of, to_ir
from smnn_compile.targets.onnx.emit import emit
from smnn_compile.targets.onnx.runtimes import in_session, onnxruntime_session
from smnn_compile.targets.onnx.schedule import schedule
from smnn_compile.verify.checks import Effort, check

MODELS = Path(__file__).parent.parent / "models"
RELEASED = sorted(Path(__file__).parent.glob("stored/*/*.onnx"))
IRIS = MODELS / "iris.csv"
EFFORT = Effort(probes=600, pairs=96, rounds=3, edges=64)


def iris():
    cells = np.loadtxt(IRIS, str, delimiter=",", skiprows=1)
    return cells[:, :4].astype(float), cells[:, 4]


def stripes(n, d, seed=0, noise=0.3):
    """Uniform points in three or four classes that overlap by `noise`."""
    rng = np.random.default_rng(seed)
    X = rng.random((n, d)).astype(np.float32).astype(float)
    return X, (3 * X[:, 0] + noise * rng.random(n)).astype(int)


def moons(n, seed=0, noise=0.06):
    rng = np.random.default_rng(seed)
    y, angle = np.arange(n) % 2, rng.random(n) * np.pi
    X = np.column_stack([np.cos(angle), np.sin(angle)]) * (1 - 2 * y)[:, None] + np.outer(
        y, [1, 0.5]
    )
    return X + noise * rng.standard_normal((n, 2)), y


@st.composite
def datasets(draw, dimensions=(1, 2, 3, 4, 7), sizes=(2, 9, 40)):
    """Rows of size about 1, exact in float32, in the shapes that trouble geometry code."""
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    n, d = draw(st.sampled_from(sizes)), draw(st.sampled_from(dimensions))
    X = rng.random((n, d))
    shape = draw(st.sampled_from(["uniform", "lattice", "twins", "clusters", "flat", "moved"]))
    if shape == "lattice":
        X = np.round(X * 4) / 4
    elif shape == "twins":
        X[::2][: n // 2] = X[1::2] + 1e-6 * rng.standard_normal((n // 2, d))
    elif shape == "clusters":
        X += 30 * rng.integers(2, size=(n, 1))
    elif shape == "flat":
        X[:, -1] = X[:, 0]
    elif shape == "moved":
        X += 1000
    X[0] += 1
    y = rng.integers(draw(st.integers(2, 4)), size=n)
    y[:2] = 0, 1
    return X.astype(np.float32).astype(float), y


def separation(X, y, norm=2):
    return cdist(X, X, SCIPY_METRIC[norm])[y[:, None] != y].min()


def with_radius(net, radius):
    return replace(net, space=replace(net.space, moves=replace(net.space.moves, radius=radius)))


def with_enclosure(net, enclosure):
    return replace(net, space=replace(net.space, domain=Domain(enclosure)))


def run_graph(graph):
    session = onnxruntime_session(emit(graph, {}), threads=1)
    return lambda X: in_session(session)(np.asarray(X, graph.input.dtype))


def band_strategy(model):
    """Which way of computing the band the model's schedule took."""
    names = {node.name for node in model.graph.nodes}
    marks = {
        "listed_labels": "listed",
        "span_table": "table",
        "product": "product",
        "spans": "differences",
    }
    return next((strategy for name, strategy in marks.items() if name in names), None)


def check_file_of(built, claimed, X):
    """Check the file of one net against the definition of another, or the same."""
    graph = schedule(to_ir(built))
    return check(
        emit(graph, {}), oracle_of(claimed), {"onnxruntime": run_graph(graph)}, [X], EFFORT
    )


def assert_holds(model, X):
    result = check(model.content, model.oracle, {"onnxruntime": model.runner()}, [X], EFFORT)
    assert result.problems == []
    return result
