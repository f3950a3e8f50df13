"""The cells' lists are complete: the lookup equals a search of everything."""

import itertools
from functools import partial

import numpy as np
import pytest
from scipy.optimize import linprog

import smnn_compile
from smnn_compile.geometry.index import simplex_lists
from smnn_compile.geometry.meshes.boxes import may_meet, may_reach
from smnn_compile.kinds import to_ir
from smnn_compile.targets.onnx.schedule import schedule
from smnn_compile.targets.onnx.schedule.sharing import shared_lists
from smnn_compile.targets.onnx.tensors import Schedule, interpret, ops, placeholder
from tests.support import assert_holds, stripes


def shapes():
    rng = np.random.default_rng(0)
    angle = rng.random(600) * 2 * np.pi
    circle = np.column_stack([np.cos(angle), np.sin(angle)])
    cube = np.array(list(itertools.product(range(8), repeat=3)), float)
    return {
        "circle and centre": np.vstack([circle, [0, 0]]),
        "lattice": cube,
        "lattice with holes": cube[rng.random(len(cube)) < 0.6] * 0.1,
        "lattice in 4-D": np.array(list(itertools.product(range(4), repeat=4)), float),
        "line": np.outer(np.arange(2000), [1, 0.5]),
        "far clusters": rng.random((600, 2)) + 1e4 * rng.integers(2, size=(600, 1)),
        "tight clusters": rng.random((5, 3)).repeat(120, axis=0) + rng.normal(0, 0.003, (600, 3)),
    }


@pytest.mark.parametrize("name", shapes())
def test_vertices_and_faces_are_found(name):
    X = np.unique(shapes()[name].astype(np.float32), axis=0).astype(float)
    y = np.random.default_rng(1).integers(3, size=len(X))
    model = smnn_compile.build(X, y, radius=0, vertices="all")
    assert model.metadata["complex"] == "delaunay"
    np.testing.assert_array_equal(model.run(X).label, y)
    mesh = model.definition.net.mesh
    corners = mesh.points[mesh.simplices[:: len(mesh.simplices) // 1500 + 1]]
    assert_holds(model, np.vstack([corners[:, :2].mean(axis=1), corners[:, :3].mean(axis=1)]))


def test_a_corner_on_a_cut_is_covered_on_both_sides(monkeypatch):
    X = shapes()["lattice with holes"]
    net = smnn_compile.build(X, np.arange(len(X)) % 3, radius=0, vertices="all").definition.net
    mesh, grow, met = net.mesh, simplex_lists.grow, []

    def corners(cells):
        lists = np.split(cells.items, cells.starts[1:])
        return [set(mesh.simplices[items[items < len(mesh.simplices)]].ravel()) for items in lists]

    def checked(split, cells):
        cut = split(cells)
        for i, (before, below, above) in enumerate(
            zip(*map(corners, (cells, cut.below, cut.above)), strict=True)
        ):
            points = mesh.points[list(before)]
            heights = np.abs((points - cut.anchor[:, i]) @ cut.normal[:, i])
            inside = ((cells.low[:, i] <= points) & (points <= cells.high[:, i])).all(axis=1)
            on_plane = set(np.array(list(before))[inside & (heights < 1e-15)])
            assert on_plane <= below & above
            met.extend(on_plane)
        return cut

    monkeypatch.setattr(
        simplex_lists,
        "grow",
        lambda space, split, *rest: grow(space, partial(checked, split), *rest),
    )
    schedule(to_ir(net))
    assert len(met) > 100


@pytest.mark.parametrize("d", [4, 5])
@pytest.mark.parametrize("on_a_lattice", [False, True])
def test_a_simplex_is_parted_from_a_box_only_if_it_misses_it(d, on_a_lattice):
    rng = np.random.default_rng(d)
    corners = 3 * rng.normal(size=(400, d, d + 1)) + rng.normal(size=(400, d, 1))
    corners = corners.round() if on_a_lattice else corners
    lifted = np.concatenate([corners, np.ones((400, 1, d + 1))], axis=1)
    maps = np.linalg.inv(lifted[np.abs(np.linalg.det(lifted)) > 1e-6]).transpose(1, 2, 0)
    maps = maps[:, :, may_reach(maps)][:, :, :120]
    meets = np.array(
        [
            linprog(np.zeros(d), -pair[:, :d], pair[:, d], bounds=(-1, 1)).status == 0
            for pair in maps.transpose(2, 0, 1)
        ]
    )
    kept = may_meet(maps)
    assert kept[meets].all()
    assert kept[~meets].sum() < (~meets).sum() / 4


@pytest.mark.parametrize("layout", ["uniform", "lattice"])
def test_sifted_lists_hold_each_point_s_simplex(layout):
    rng = np.random.default_rng(0)
    X = rng.random((130, 4)) if layout == "uniform" else shapes()["lattice in 4-D"] / 3
    y = rng.integers(3, size=len(X))
    queries = np.vstack([rng.random((700, 4)), rng.integers(7, size=(300, 4)) / 6])
    auto, dense = (
        smnn_compile.build(X, y, radius=0, vertices="all", form=form) for form in ("auto", "dense")
    )
    assert b"simplex_lists" in auto.content
    np.testing.assert_allclose(auto.predict_proba(queries), dense.predict_proba(queries), atol=1e-3)


@pytest.mark.parametrize(
    ("width", "spread", "share"), [(96, 150, 0.5), (128, 9000, 1.3), (300, 9, 1)]
)
def test_shared_lists_expand_to_the_lists(width, spread, share):
    lists = np.random.default_rng(0).integers(spread, size=(300, width), dtype=np.int32)
    lists += np.arange(300, dtype=np.int32)[:, None] * 3
    graph = Schedule(
        {"lists": ops.gather(shared_lists(lists, "lists"), placeholder("X", "int32", 1))}
    )
    np.testing.assert_array_equal(interpret(graph, np.arange(300)[:, None])["lists"][:, 0], lists)
    assert graph.constant_bytes <= share * lists.nbytes


def test_both_forms_are_one_function():
    X, y = stripes(500, 2, noise=1)
    queries = stripes(3000, 2, seed=1)[0] * 2 - 0.5
    auto, dense = (
        smnn_compile.build(X, y, radius=0.01, vertices="all", form=form).run(queries)
        for form in ("auto", "dense")
    )
    np.testing.assert_array_equal(auto.label, dense.label)
    np.testing.assert_allclose(auto.probabilities, dense.probabilities, atol=1e-4)


@pytest.mark.parametrize("d", [2, 12])
def test_the_file_grows_linearly_and_a_lookup_hardly_at_all(d):
    small, large = (
        smnn_compile.build(*stripes(n, d), radius=0.5 / n**0.5, vertices="all")
        for n in (1500, 6000)
    )
    assert len(large.content) < 5 * len(small.content)
    assert d > 4 or large.metadata["row_bytes"] == small.metadata["row_bytes"]


def test_witness_scores_follow_their_formula():
    X, y = stripes(200, 6, noise=1)
    queries = stripes(100, 6, seed=1)[0]
    model = smnn_compile.build(X, y, radius=0, vertices="all")
    squares = np.array([((queries[:, None] - X[y == c]) ** 2).sum(2).min(1) for c in range(4)]).T
    scores = np.maximum(model.metadata["tau"] - squares / squares.min(axis=1, keepdims=True), 0)
    expected = scores / scores.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.predict_proba(queries)[:, :4], expected, atol=1e-4)
    np.testing.assert_array_equal(model.predict_proba(X), np.eye(5)[y])
