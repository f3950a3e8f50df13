from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import smnn_compile
from smnn_compile.construct.simplicial import vertex_map
from smnn_compile.geometry.meshes import subdivision
from smnn_compile.geometry.space import Space
from smnn_compile.kinds import to_ir
from smnn_compile.targets.onnx.schedule import schedule
from smnn_compile.targets.onnx.tensors import interpret
from tests.support import assert_holds, check_file_of, datasets, iris, moons, stripes, with_radius


def build(X, y, **options):
    return smnn_compile.build(X, y, complex="subdivided", **{"vertices": "all"} | options)


@settings(max_examples=16)
@given(
    datasets(dimensions=(1, 2), sizes=(2, 9, 20)),
    st.sampled_from([1e-5, 0.02, 0.2]),
    st.sampled_from([1, 2, np.inf]),
    st.sampled_from([{}, {"subdivisions": 2}, {"subdivisions": 1, "form": "dense"}]),
)
def test_no_pair_breaks_the_promise(data, radius, norm, options):
    X, y = data
    assume(np.ptp(X, axis=0).max() > radius)
    assert_holds(build(X, y, radius=radius, norm=norm, **options), X)


def test_in_three_dimensions(monkeypatch):
    monkeypatch.setattr(vertex_map, "BUDGET", 5000)
    X, y = stripes(12, 3, noise=0)
    model = build(X, y, radius=0.05)
    np.testing.assert_array_equal(model.predict(X), y.astype(str))
    assert_holds(model, X)


def test_it_answers_nearly_all_that_the_band_does_with_no_band():
    (X, y), queries = moons(300), moons(3000, seed=1)[0]
    model, banded = build(X, y, radius=0.1), smnn_compile.build(X, y, radius=0.1, vertices="all")
    np.testing.assert_array_equal(model.run(X).label, y)
    ours, theirs = model.run(queries).label, banded.run(queries).label
    assert (ours == theirs)[theirs != 2].mean() > 0.95
    assert ("in_G" in banded.ir(), "in_G" in model.ir()) == (True, False)


def test_the_search_breaks_a_vertex_map_made_for_a_smaller_radius():
    X, y = stripes(30, 2, noise=0)
    net = build(X, y, radius=0.02).definition.net
    claimed = with_radius(net, 0.04)
    assert "promise is broken" in check_file_of(net, claimed, X).problems[-1]


def test_a_point_that_its_simplex_does_not_hold_is_unknown():
    X, y = moons(40)
    net = build(X, y, radius=0.1).definition.net
    mesh = net.mesh
    hole = np.flatnonzero((mesh.labels[mesh.simplices] == 0).all(axis=1))[0]
    middle = mesh.points[mesh.simplices[hole]].mean(axis=0, keepdims=True)
    holed = replace(net, mesh=replace(mesh, simplices=np.delete(mesh.simplices, hole, axis=0)))
    for form in ("auto", "dense"):
        graphs = (schedule(to_ir(replace(n, form=form))) for n in (net, holed))
        assert [interpret(graph, middle)["label"][0] for graph in graphs] == [0, 2]


def test_example_2_as_the_docs_work_it():
    rows, labels = [[-1], [0], [1]], ["end", "p", "end"]
    models = [build(rows, labels, radius=0.4, subdivisions=rounds) for rounds in (1, 2, 3)]
    assert [model.report["training"]["right"] for model in models] == [0, 3, 3]
    answers = models[2].predict([[0.18], [0.19], [0.5], [0.81], [0.82]])
    assert answers.tolist() == ["p", "unknown", "unknown", "unknown", "end"]


@pytest.mark.parametrize("d", [1, 2, 3])
def test_both_subdivisions_tile_the_simplex_and_share_their_faces(d):
    points, simplices = np.vstack([np.zeros(d), np.eye(d)]), np.arange(d + 1)[None]
    space, rng = Space.around(points, "none", 0.1, 2.0, "float64"), np.random.default_rng(0)
    points, simplices = subdivision.barycentric(space, points, simplices)
    assert len(simplices) == [2, 6, 24][d - 1]
    for _ in range(8):
        wanted = np.append(True, rng.random(len(simplices) - 1) < 0.3)
        points, split, halves = subdivision.split_longest_edges(space, points, simplices, wanted)
        assert split.any()
        simplices = np.vstack([simplices[~split], halves])
    assert np.abs(
        np.linalg.det(points[simplices[:, 1:]] - points[simplices[:, :1]])
    ).sum() == pytest.approx(1)
    facets = np.sort(np.vstack([np.delete(simplices, i, axis=1) for i in range(d + 1)]), axis=1)
    facets, counts = np.unique(facets, axis=0, return_counts=True)
    middles = points[facets].mean(axis=1)
    on_hull = (middles.min(axis=1) < 1e-12) | (middles.sum(axis=1) > 1 - 1e-12)
    np.testing.assert_array_equal(counts, np.where(on_hull, 1, 2))


def test_past_the_limit_it_names_what_would_fit():
    with pytest.raises(smnn_compile.TooLargeError, match="Use --subdivisions 3,"):
        build(*moons(300), radius=0.1, subdivisions=9)
    with pytest.raises(smnn_compile.TooLargeError, match="Use --vertices 25 or fewer"):
        build(*iris(), radius=0.1)
