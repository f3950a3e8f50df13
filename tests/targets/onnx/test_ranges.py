"""Ranges, tolerances and a metric of the net's own, from the definition to the file."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smnn_compile.construct.simplicial import vertex_map
from smnn_compile.construct.simplicial.vertices import contested_sizes, with_majority_labels
from smnn_compile.export.vectors import choose_vectors
from smnn_compile.geometry.meshes.delaunay import triangulate
from smnn_compile.geometry.moves import Moves
from smnn_compile.geometry.separation import separation_of
from smnn_compile.geometry.space import Box, Space
from smnn_compile.kinds import oracle_of, to_ir
from smnn_compile.nets.simplicial.net import SimplicialNet
from smnn_compile.rounding.counts import Errors
from smnn_compile.targets.onnx.emit import emit
from smnn_compile.targets.onnx.schedule import blocks, retests, schedule
from smnn_compile.targets.onnx.schedule.vertices import spans
from smnn_compile.targets.onnx.tensors import Schedule, placeholder
from smnn_compile.verify.comparison import expect
from tests.ir.interpreter import interpret
from tests.support import check_file_of, datasets, run_graph, stripes

NORMS = (1.0, 2.0, math.inf)


def net_of(X, y, moves, box=None, dtype="float32", spread=None, **fields):
    space, k = Space.of(X, moves, dtype, box), int(y.max()) + 1
    space = space if spread is None else space.measured_in(spread, X)
    chosen = with_majority_labels(X, y, k)
    space = space.covering_inputs(contested_sizes(*chosen))
    return SimplicialNet(space, k, *chosen, tau=1.5, **fields)


def saturated(n, d, seed=0):
    """Rows in the unit cube, with many cells on its walls."""
    X, y = stripes(n, d, seed, noise=0.9)
    return np.clip(2 * X - 0.5, 0, 1).astype(np.float32).astype(float), y


def cube_net(norm, n=24, d=5, radius=0.2, **fields):
    box = Box(np.zeros(d), np.ones(d))
    return net_of(*saturated(n, d), Moves(norm, radius, np.ones(d)), box, **fields)


def labels_of(net, X):
    return run_graph(schedule(to_ir(net)))(X)["label"]


@st.composite
def promises(draw, dimensions):
    """Rows, moves with unequal and zero units, ranges that may lack an end, and a metric."""
    X, y = draw(datasets(dimensions, sizes=(9, 40)))
    rng, d = np.random.default_rng(draw(st.integers(0, 10_000))), X.shape[1]
    units = rng.choice([0, 0.01, 0.3, 1], d)
    units[rng.integers(d)] = 1
    moves = Moves(draw(st.sampled_from(NORMS)), draw(st.sampled_from([1e-3, 0.05, 0.3])), units)
    ends = np.quantile(X, [0.2, 0.8], axis=0).astype(np.float32).astype(float)
    box = Box(*np.where(rng.random((2, d)) < 0.7, ends, [[-np.inf], [np.inf]]))
    spread = 10 ** rng.uniform(-1, 1, d) if draw(st.booleans()) else None
    dtype = draw(st.sampled_from(["float32", "float64"]))
    return np.clip(X, box.low, box.high), y, moves, box, dtype, spread


@settings(max_examples=20)
@given(promises((1, 2, 4, 7)), st.sampled_from([0, 1, 3, 100]), st.booleans())
def test_the_witness_complex_keeps_any_promise(promise, retested, by_product):
    net = net_of(*promise, retested=retested, by_product=by_product)
    assert check_file_of(net, net, promise[0]).problems == []


@settings(max_examples=8)
@given(promises((2,)), st.sampled_from(["auto", "dense", "subdivided"]))
def test_the_meshes_keep_any_promise(promise, kind):
    net = net_of(*promise, form="dense" if kind == "dense" else "auto")
    mesh = triangulate(net.space, net.vertices, net.labels, net.k, 0)
    if kind == "subdivided":
        mesh = vertex_map.subdivide(net.space, mesh, net.k, 2, 100_000)
    net = replace(net, mesh=mesh, subdivided=kind == "subdivided")
    assert check_file_of(net, net, promise[0]).problems == []


def test_the_lookup_of_vertices_keeps_unequal_and_zero_tolerances():
    X, y = stripes(400, 3)
    box = Box(np.zeros(3), np.full(3, np.inf))
    net = net_of(X, y, Moves.within(np.array([0.01, 0, 0.03])), box, spread=np.array([1, 2, 0.5]))
    net = replace(net, mesh=triangulate(net.space, net.vertices, net.labels, net.k, 0))
    assert check_file_of(net, net, X).problems == []


def test_a_row_on_a_bound_is_answered_and_the_next_float_is_not():
    X, box = np.array([[1.0, 5], [2, 6]]), Box(np.array([1, -np.inf]), np.array([np.inf, 6]))
    net = net_of(X, np.array([0, 1]), Moves.within(np.array([0.1, 0])), box)
    rows = np.float32(
        [*X, [np.nextafter(np.float32(1), 0), 5], [2, np.nextafter(np.float32(6), 7)]]
    )
    rows = np.vstack([rows, [[1, 4.9], [2.1, 6], [np.nan, 5], [np.inf, 5]]])
    expected = [0, 1, 2, 2, 0, 1, 2, 2]
    assert labels_of(net, rows).tolist() == expected
    assert interpret(to_ir(net), rows)["label"].tolist() == expected
    assert expect(oracle_of(net), rows).probabilities.argmax(axis=1).tolist() == expected


def test_a_file_that_ignores_the_ranges_by_one_float_is_caught():
    net = cube_net(2.0, radius=0.01)
    wider = Box(np.zeros(5), np.full(5, 1 + 2.0**-23))
    loose = replace(net, space=replace(net.space, domain=replace(net.space.domain, box=wider)))
    assert "answered where the reference" in check_file_of(loose, net, net.vertices).problems[0]


def test_the_vectors_hold_answered_rows_on_a_bound_and_their_twins():
    X, box = np.array([[1.5], [2.5]]), Box(np.array([1.25]), np.array([np.inf]))
    net = net_of(X, np.array([0, 1]), Moves.within(np.array([0.1])), box)
    vectors = choose_vectors(oracle_of(net), run_graph(schedule(to_ir(net))))
    label_at = dict(zip(vectors.X[:, 0].tolist(), vectors.outputs["label"], strict=True))
    assert (label_at[1.25], label_at[1.25 - 2.0**-23]) == (0, 2)


@pytest.mark.parametrize("by_product", [False, True])
@pytest.mark.parametrize("norm", NORMS)
def test_more_retests_answer_more_rows_as_both_levels_and_the_reference_say(norm, by_product):
    rows, answered = saturated(600, 5, seed=1)[0], []
    for retested in (0, 1, 4, 24):
        net = cube_net(norm, radius=0.3, dtype="float64", retested=retested, by_product=by_product)
        labels = labels_of(net, rows)
        assert (labels == interpret(to_ir(net), rows)["label"]).all()
        assert (labels == expect(oracle_of(net), rows).probabilities.argmax(axis=1)).all()
        answered.append((labels != net.k).sum())
    assert answered[0] < answered[1] <= answered[2] <= answered[3]


def test_the_narrowed_band_holds_where_the_spans_come_in_tiles(monkeypatch):
    monkeypatch.setattr(spans, "most_tabled", lambda space: 0)
    monkeypatch.setattr(spans, "TILE_COLUMNS", 32)
    monkeypatch.setattr(blocks, "SIZES", (32,))
    net = cube_net(2.0, n=150, d=33, radius=0.5, retested=4, by_product=True)
    assert sum(node.name == "product" for node in schedule(to_ir(net)).nodes) > 1
    rows = saturated(200, 33, seed=1)[0]
    assert (labels_of(net, rows) != labels_of(replace(net, retested=0), rows)).any()
    assert check_file_of(net, net, rows).problems == []


@pytest.mark.parametrize("retested", [3, 24])
@pytest.mark.parametrize("norm", NORMS)
def test_a_narrowed_band_that_is_a_little_too_narrow_is_caught(norm, retested, monkeypatch):
    net, rows = cube_net(norm, retested=retested), saturated(200, 5, seed=1)[0]
    assert check_file_of(net, net, rows).problems == []
    monkeypatch.setattr(Errors, "narrowing", -1e-4)
    assert any("exact check fails" in text for text in check_file_of(net, net, rows).problems)


@pytest.mark.parametrize(("m", "count"), [(1, 1), (2, 2), (9, 9), (12, 5), (13, 1), (101, 16)])
def test_the_first_flags_are_found_in_order(m, count):
    flags = np.random.default_rng(0).random((50, m)) < np.linspace(0, 1, 50)[:, None]
    chosen = retests._first_flagged(placeholder("X", "float32", m), count)
    found = run_graph(Schedule({"chosen": chosen}))(flags)["chosen"]
    assert found.tolist() == [[*np.flatnonzero(row), *[m - 1] * count][:count] for row in flags]


@pytest.mark.parametrize("norm", [1.0, math.inf])
def test_the_file_is_linear_in_the_vertices(norm):
    X, y = stripes(400, 16)
    net = net_of(X, y, Moves(norm, 0.05, np.ones(16)), by_product=True)
    assert len(emit(schedule(to_ir(net)), {})) < 60_000
    assert check_file_of(net, net, X).problems == []


@pytest.mark.parametrize("d", [3, 9])
def test_the_separation_is_in_the_promises_distance(d):
    X, y = stripes(80, d)
    X[:, 1] = np.round(3 * X[:, 1])
    moves = Moves.within(np.resize([0.5, 0, 0.01], d) + 0.1 * (np.arange(d) > 2))
    found = separation_of(Space.of(X, moves, "float32").measured_in(np.ones(d), X), X, y)
    assert found.distance == moves.distance(X[:, None] - X)[y[:, None] != y].min()
    X[:, 1] = y
    assert separation_of(Space.of(X, moves, "float32"), X, y) is None
