"""The paper's examples, and those on which it cannot be followed as printed."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial import Delaunay

import smnn_compile
from smnn_compile.geometry.meshes.mesh import Mesh
from smnn_compile.geometry.space import Domain, Space
from smnn_compile.kinds import to_ir
from smnn_compile.nets.simplicial.net import SimplicialNet
from smnn_compile.targets.onnx.schedule import schedule
from tests.support import run_graph, stripes

FORMS = pytest.mark.parametrize("form", ["auto", "dense"])
QUERIES = [[4, 8], [6, 6], [5, 7], [7, 5]]
VALUES = [[0, 1, 0], [0.5, 0.5, 0], [0.25, 0.75, 0], [0.75, 0.25, 0]]


@FORMS
def test_example_1_in_the_papers_own_triangle(form):
    A, B, C, D, E = range(5)
    points = np.array([[4.0, 8], [8, 4], [5, 10], [0, 0], [15, 0]])
    # A lies on CD, so there are four triangles.
    mesh = Mesh(
        points, np.array([1, 0, 2, 2, 2]), np.array([[A, B, C], [A, B, D], [B, D, E], [B, C, E]])
    )
    space = replace(Space.around(points[:2], "none", 0.0, 2.0, "float32"), domain=Domain(4.0))
    net = SimplicialNet(space, 2, points[:2], mesh.labels[:2], mesh, form=form)
    np.testing.assert_allclose(
        run_graph(schedule(to_ir(net)))(QUERIES)["probabilities"], VALUES, atol=1e-6
    )


@FORMS
def test_example_1_from_its_rows(form):
    model = smnn_compile.build([[4, 8], [8, 4]], [1, 0], radius=0, form=form, complex="delaunay")
    np.testing.assert_allclose(model.predict_proba(QUERIES), VALUES, atol=1e-6)


@FORMS
def test_two_corners_of_one_class_both_count(form):
    model = smnn_compile.build(
        [[0, 0], [3, 0], [0, 3]], ["A", "A", "B"], radius=0, form=form, complex="delaunay"
    )
    np.testing.assert_allclose(model.predict_proba([[1, 1]]), [[2 / 3, 1 / 3, 0]], atol=1e-6)


def test_the_pair_that_theorem_3_misses_is_not_split():
    rows, labels, pair = [[0, 0], [0.5, 10], [1, 0]], ["a", "a", "b"], [[0.48, 3], [0.52, 3]]
    assert (
        smnn_compile.build(rows, labels, radius=0.1, complex="delaunay").predict(pair).tolist()
        == ["unknown"] * 2
    )


@pytest.mark.parametrize(
    ("n", "d", "form"),
    [(40, 2, "auto"), (3000, 2, "auto"), (1500, 3, "auto"), (200, 4, "auto"), (200, 3, "dense")],
)
def test_equals_scipy_where_the_simplices_coincide(n, d, form):
    X, y = stripes(n, d, noise=3)
    queries = stripes(2000, d, seed=1)[0]
    model = smnn_compile.build(X, y, radius=0, vertices="all", form=form)
    theirs = Delaunay(X)
    ours = {frozenset(simplex) for simplex in model.definition.net.mesh.simplices.tolist()}
    holders = theirs.find_simplex(queries)
    shared = np.array([s >= 0 and frozenset(theirs.simplices[s].tolist()) in ours for s in holders])
    assert shared.mean() > 0.5
    expected = LinearNDInterpolator(theirs, np.eye(y.max() + 2)[y])(queries[shared])
    np.testing.assert_allclose(model.predict_proba(queries[shared]), expected, atol=5e-5)
