"""The promise, tested on the file in onnxruntime."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import smnn_compile
from smnn_compile.geometry import norms
from smnn_compile.kinds import oracle_of, to_ir
from smnn_compile.targets.onnx.schedule import schedule
from tests.support import (
    assert_holds,
    band_strategy,
    check_file_of,
    datasets,
    iris,
    run_graph,
    separation,
    stripes,
    with_radius,
)

NORMS = st.sampled_from([1, 2, np.inf])
RADII = st.sampled_from([1e-5, 0.01, 0.1, 0.4])
# Rows and features that lead to each way of computing the band.
BANDS = [
    *((n, d, norm, "table") for n, d in [(40, 2), (60, 12), (400, 40)] for norm in (1, 2, np.inf)),
    *((n, d, norm, "listed") for n, d in [(900, 2), (700, 3)] for norm in (1, 2, np.inf)),
    (1300, 12, 1, "differences"),
    (1300, 12, np.inf, "differences"),
    (1300, 12, 2, "product"),
    (2600, 6, 2, "product"),
]


@cache
def banded(n, d, norm):
    X, y = stripes(n, d)
    return X, smnn_compile.build(X, y, radius=0.02, norm=norm, vertices="all")


@settings(max_examples=30)
@given(
    datasets(),
    RADII,
    NORMS,
    st.sampled_from([{}, {"complex": "witness"}, {"scale": "minmax"}, {"dtype": "float64"}]),
)
def test_no_pair_breaks_the_promise(data, radius, norm, options):
    X, y = data
    assume(np.ptp(X, axis=0).max() > radius)
    assert_holds(smnn_compile.build(X, y, radius=radius, norm=norm, vertices="all", **options), X)


@settings(max_examples=8)
@given(datasets(dimensions=(1, 2, 3), sizes=(500,)), RADII, NORMS)
def test_no_pair_breaks_the_promise_of_listed_vertices(data, radius, norm):
    X, y = data
    y = np.where(np.arange(len(y)) % 9, X[:, 0] > np.median(X[:, 0]), y)
    # Float32 cannot cover the rounding of numbers near 1,000 within the least of these radii.
    dtype = "float64" if radius < 1e-5 * X.max() else "float32"
    model = smnn_compile.build(X, y, radius=radius / 2, norm=norm, vertices="all", dtype=dtype)
    assert_holds(model, X)
    assume(band_strategy(model) == "listed")


@settings(max_examples=12)
@given(datasets(dimensions=(1, 2, 3)), RADII)
def test_no_pair_breaks_the_promise_of_the_dense_form(data, radius):
    X, y = data
    assume(np.ptp(X, axis=0).max() > radius and separation(X, y) < radius)
    assert_holds(smnn_compile.build(X, y, radius=radius, vertices="all", form="dense"), X)


@pytest.mark.parametrize(("n", "d", "norm", "strategy"), BANDS)
def test_the_search_breaks_a_band_that_is_2_percent_narrow(n, d, norm, strategy):
    X, model = banded(n, d, norm)
    assert band_strategy(model) == strategy
    honest = model.definition.net
    narrow = with_radius(honest, 0.98 * 0.02)
    assert check_file_of(honest, honest, X[:50]).holds
    result = check_file_of(narrow, honest, X[:50])
    assert result.closest_pair.distance <= 0.02
    assert any("promise is broken" in problem for problem in result.problems)


@pytest.mark.parametrize(("n", "d", "norm", "strategy"), BANDS)
def test_rounding_never_answers_inside_the_band(n, d, norm, strategy):
    """Rows within a few float32 steps of the band's edge, where only the slack protects it."""
    _, model = banded(n, d, norm)
    assert band_strategy(model) == strategy
    net, rng = model.definition.net, np.random.default_rng(0)
    a, b = oracle_of(net).crossings(rng, 1000)
    step = norms.steepest(a - b, norm) * net.space.widths / 2
    rows = net.space.unplace((a + b) / 2 + step + 1e-7 * rng.standard_normal(a.shape))
    answered = model.run(rows).label != net.k
    inside = oracle_of(net).expect(net.space.place(rows)).probabilities[:, -1] == 1
    assert 0.05 < inside.mean() < 0.95
    assert not (answered & inside).any()


def test_scores_that_round_to_a_tie_never_give_the_other_class():
    net = smnn_compile.build(
        [[-1, 0], [1, 0]], [0, 1], radius=1e-6, complex="witness", vertices="all"
    )
    net = replace(net.definition.net, tau=1e4)
    rows = np.column_stack([np.geomspace(1e-7, 0.1, 300), np.ones(300)])
    label = run_graph(schedule(to_ir(net)))(rows)["label"]
    assert set(label) == {1, 2}


def test_iris_keeps_every_label_just_below_its_separation():
    X, y = iris()
    assert (smnn_compile.build(X, y, radius=0.22, vertices="all").predict(X) == y).all()


@settings(max_examples=20)
@given(datasets(dimensions=(1, 2, 3, 4, 7, 50), sizes=(2, 9, 40, 300)))
def test_every_row_keeps_its_label_at_97_percent_of_the_separation(data):
    X, y = data
    assume(separation(X, y) > 0)
    # The band must also cover the inputs' rounding, for which 3% of a tiny gap has no room.
    fine = separation(X, y) > 1e-5 * np.abs(X).max() * X.shape[1] ** 0.5
    options = {"vertices": "all", "dtype": "float32" if fine else "float64"}
    model = smnn_compile.build(X, y, radius=0.97 * separation(X, y), **options)
    np.testing.assert_array_equal(model.predict(X), y.astype(str))


def test_a_repeated_point_takes_the_majority_and_a_tie_is_unknown():
    X = [[0, 0]] * 3 + [[1, 0]] * 2 + [[0, 1]]
    for complex_ in ("delaunay", "witness"):
        for radius in (0, 0.1):
            model = smnn_compile.build(
                X, list("aabcdb"), radius=radius, vertices="all", complex=complex_
            )
            assert model.predict([[0, 0], [1, 0], [0, 1]]).tolist() == ["a", "unknown", "b"]
