import autograd
import autograd.numpy as anp
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import smnn_compile
from smnn_compile.construct.simplicial import sizes
from smnn_compile.construct.simplicial.fit import agreement, descend, fitter
from smnn_compile.construct.simplicial.fit.margins import (
    PERSISTENCE,
    LabelledVertices,
    Objective,
    TrainingBand,
    margins,
)
from smnn_compile.construct.simplicial.fit.privacy import off_the_rows
from smnn_compile.geometry.space import Space
from tests.support import assert_holds, datasets, iris, moons, stripes

RNG = np.random.default_rng(0)
AXES = np.array([0.1, 0.0, 0.3, 0.2])
ROWS = RNG.normal(size=(9, 4))
LABELS = np.array([0, 0, 1, 1, 1, 2])


@pytest.mark.parametrize("bounded", [0, 1])
@pytest.mark.parametrize(
    ("band", "half_span"),
    [
        (TrainingBand(np.full(4, 0.1), 2), lambda v, z: 0.1 * anp.sqrt(v @ v)),
        (TrainingBand(AXES, 2), lambda v, z: anp.sqrt((v * AXES) @ (v * AXES))),
        (TrainingBand(AXES, np.inf), lambda v, z: anp.abs(v) @ AXES),
        (TrainingBand(AXES, 1), lambda v, z: anp.abs(v * AXES).max()),
        (TrainingBand.of_boxes(np.abs(ROWS) * AXES), lambda v, z: anp.abs(v * z) @ AXES),
    ],
)
def test_the_margins_gradient(band, half_span, bounded):
    # One rival, so that every norm ranks the bisectors alike.
    P, Z = RNG.normal(size=(3, 4)), ROWS
    vertices, y = LabelledVertices(P, np.array([0, 0, 1])), np.zeros(9, int)

    def margin(P, z):
        p = P[np.argmin(((vertices.points[:2] - z) ** 2).sum(axis=1))]
        v = p - P[2]
        return (v @ (z - (p + P[2]) / 2) - half_span(v, z)) / anp.sqrt(v @ v)

    def loss(m):
        logistic = anp.log1p(anp.exp(-m / 0.5))
        return (1 / (1 + anp.exp(m / 0.5)) if bounded else logistic) + PERSISTENCE * logistic

    found = margins(vertices, Z, y, band, 1)[0]
    np.testing.assert_allclose(np.minimum(found, 0), [min(margin(P, z), 0) for z in Z])
    expected = autograd.grad(lambda P: sum(loss(margin(P, z)) for z in Z))(P)
    np.testing.assert_allclose(
        Objective(band, 0.5, 0.05, bounded).gradient(vertices, Z, y)[0], expected
    )


def test_the_scores_gradient():
    P, Z, y = RNG.normal(size=(6, 2)), RNG.normal(size=(200, 2)), RNG.integers(3, size=200)
    scores = agreement.Scores(
        Space.around(Z, "none", 0.1, 2.0, "float64"), LabelledVertices(P, LABELS)
    )
    gradient, before = scores.gradient(Z, y, np.ones(200)), scores.leads(Z, y)
    step = 1e-7 * RNG.normal(size=P.shape)
    P += step
    change = expit(-scores.leads(Z, y) / agreement.LEAD) - expit(-before / agreement.LEAD)
    assert change.sum() == pytest.approx((gradient * step).sum(), rel=1e-3)


@pytest.mark.parametrize("complex_", ["witness", "delaunay"])
@settings(max_examples=10)
@given(datasets(sizes=(9, 40)), st.sampled_from([0.01, 0.2]), st.sampled_from([1, 2, np.inf]))
def test_fitted_vertices_keep_the_promise(complex_, data, radius, norm):
    X, y = data
    assume(np.ptp(X, axis=0).max() > radius and (complex_ == "witness" or X.shape[1] <= 4))
    model = smnn_compile.build(
        X, y, radius=radius, norm=norm, vertices=7, complex=complex_, effort=0.1
    )
    assert_holds(model, X)


def test_few_fitted_vertices_get_the_witness_complex_unless_delaunays_is_asked_for():
    training, held_out = moons(600, noise=0.25), moons(2000, seed=1, noise=0.25)
    default, asked = (
        smnn_compile.build(*training, radius=0.1, vertices=20, complex=c, effort=0.3)
        for c in ("auto", "delaunay")
    )
    assert (default.metadata["complex"], asked.metadata["complex"]) == ("witness", "delaunay")
    assert min(model.evaluate(*held_out).accuracy for model in (default, asked)) > 0.88


@pytest.mark.parametrize("norm", [1, 2, "inf"])
def test_fitting_beats_all_rows_on_overlapping_classes(norm):
    training, held_out = moons(600, noise=0.25), moons(2000, seed=1, noise=0.25)
    default, all_rows = (
        smnn_compile.build(*training, radius=0.2, norm=norm, vertices=v, effort=0.2)
        for v in ("auto", "all")
    )
    assert default.evaluate(*held_out).accuracy > all_rows.evaluate(*held_out).accuracy + 0.05
    assert len(default.content) < len(all_rows.content) / 5


def test_the_fit_is_the_same_in_other_units():
    (X, y), queries = moons(200, noise=0.25), moons(1000, seed=1, noise=0.3)[0]
    first, *others = (
        smnn_compile.build(X * unit, y, radius=0.1 * unit, vertices=10).run(queries * unit).label
        for unit in (1, 1e-6, 1e6)
    )
    np.testing.assert_array_equal(others, [first, first])


def test_a_rare_class_keeps_a_vertex():
    X, y = stripes(1000, 6)
    X[:3] += 2
    y[:3] = 9
    model = smnn_compile.build(X, y, radius=0.05, vertices=8)
    assert model.metadata["vertices"] == 8
    assert model.predict(X[:3]).tolist() == ["9"] * 3


def test_an_outlier_does_not_spoil_the_fit():
    X, y = stripes(300, 2)
    spoilt = np.vstack([X, [999_999, 0]]), np.append(y, 0)
    plain, other = (smnn_compile.build(*rows, radius=0.02, vertices=8) for rows in ((X, y), spoilt))
    assert other.evaluate(X, y).accuracy > plain.evaluate(X, y).accuracy - 0.04


@pytest.mark.parametrize(("d", "whole_class"), [(2, True), (2, False), (300, True)])
def test_a_row_far_beyond_the_range_of_float32_does_not_stop_the_fit(d, whole_class):
    X, y = stripes(60, d)
    X[0], y[0] = 1e45, 4 if whole_class else 0
    model = smnn_compile.build(X, y, radius=0.01, vertices=5, dtype="float64", effort=0.1)
    assert_holds(model, X)
    assert np.median(np.abs(model.definition.net.vertices)) < 10


def test_auto_takes_all_rows_only_for_the_papers_net_where_each_keeps_its_label(monkeypatch):
    def fitted(rows, **options):
        return smnn_compile.build(*rows, effort=0.1, **options).metadata["fitted"]

    # In norm inf these rows are 1 apart, but lose their labels from 1.25/1.5.
    pair = [[0, 0], [1, 0.5]], [0, 1]
    assert [fitted(pair, radius=r, complex=c) for r in (0, 0.1) for c in ("auto", "witness")] == [
        True
    ] * 4
    for named in ({"complex": "delaunay"}, {"complex": "subdivided"}, {"form": "dense"}):
        assert [fitted(pair, radius=r, norm="inf", **named) for r in (0, 0.8, 0.85)] == [
            False,
            False,
            True,
        ]
    monkeypatch.setattr(sizes.Sizes, "file_bytes", lambda _, n: n * 1e6)
    assert fitted(moons(40), radius=0, complex="delaunay")


@settings(max_examples=12)
@given(datasets(dimensions=(1, 2, 7), sizes=(2, 9, 40)), st.sampled_from([0, 0.01]))
def test_no_fitted_vertex_is_near_a_row(data, radius):
    X, y = data
    y[-1] = y.max() + 1  # a class of one
    model = smnn_compile.build(X, y, radius=radius, dtype="float64", effort=0.1)
    gaps = cdist(X, X)
    spacing = np.where(gaps > 0, gaps, np.inf).min(axis=1)
    assert (cdist(model.definition.net.vertices, X) > 0.1 * spacing).all()


def test_vertices_at_one_row_keep_their_order_when_they_leave_it():
    X, scale = np.array([[0.0, 0.0], [1.0, 0.0]]), np.ones(2)
    points = np.array([[0.002, 0], [0.001, 0], [0, -0.003], [0, 0]])
    away = cdist(off_the_rows(points, X, scale, scale), X)[:, 0]
    assert np.argsort(away).tolist() == [3, 1, 0, 2]
    assert away.min() > 0.1


def test_the_report_says_where_all_rows_would_do_better():
    def advises(X, y):
        return "--vertices all" in " ".join(
            smnn_compile.build(X, y, radius=0.1, effort=0.2).report["reasons"]
        )

    board = np.indices((6, 6)).reshape(2, -1).T
    rng = np.random.default_rng(0)
    codes = np.tile(rng.normal(size=(150, 3)) * 10, (3, 1)), np.tile(rng.integers(3, size=150), 3)
    assert advises(board, board.sum(axis=1) % 2)
    assert advises(*codes)
    assert not advises(*moons(300, noise=0.3))


def test_too_few_vertices_and_too_large_a_radius():
    with pytest.raises(smnn_compile.InputError, match="fewer than the 3 classes"):
        smnn_compile.build(*iris(), radius=0.1, vertices=2)


@pytest.mark.parametrize("options", [{}, {"net": "lines", "epochs": 40}], ids=str)
def test_a_net_that_is_mostly_unknown_is_kept_with_a_warning(options):
    y = np.arange(600) % 2
    X = np.random.default_rng(0).normal(4 * y)[:, None]
    model = smnn_compile.build(X, y, tolerance=2.2, **options)
    assert model.evaluate(X, y).wrong < 0.05 * len(y)
    assert "no better" in model.report["warnings"][0]
    assert_holds(model, X)


@pytest.mark.parametrize("options", [{}, {"net": "lines"}], ids=str)
def test_accuracy_ignores_the_units(options):
    (X, y), units = stripes(500, 3, noise=0), [1e-3, 1, 1e3]
    model = smnn_compile.build(X[:300] * units, y[:300], radius=1e-6, effort=0.3, **options)
    assert model.evaluate(X[300:] * units, y[300:]).accuracy > 0.9
    assert assert_holds(model, X * units).closest_pair.distance > 1e-6


def test_wide_tolerances_on_columns_that_say_nothing_cost_nothing():
    X = np.random.default_rng(0).standard_normal((800, 20))
    y = 1 * (X[:, 0] > 0)
    X[:, 0] += 2 * y
    model = smnn_compile.build(X[:400], y[:400], tolerance=0.9, effort=0.4)
    assert model.evaluate(X[400:], y[400:]).accuracy > 0.9


def test_more_vertices_are_chosen_only_for_a_gain():
    X = np.random.default_rng(0).standard_normal((1500, 2))
    halves, quarters = (
        smnn_compile.build(X, y, radius=0.05, effort=0.2).metadata["vertices"]
        for y in (X[:, 0] > 0, X[:, 0] * X[:, 1] > 0)
    )
    assert halves == 2 < quarters < 100


def test_probabilities_rank_the_rows_even_of_a_class_that_is_never_answered():
    rng = np.random.default_rng(0)
    y = 1 * (rng.random(3000) < 0.06)
    X = rng.standard_normal((3000, 5)) + 0.5 * y[:, None]
    shares = smnn_compile.build(X[:1000], y[:1000], radius=0.01, effort=0.3).predict_proba(X[1000:])
    best = roc_auc_score(y[1000:], X[1000:].sum(axis=1))
    assert roc_auc_score(y[1000:], shares[:, 1]) > best - 0.05
    assert np.mean(shares.max(axis=1) > 0.99995) < 0.1


def test_balance_answers_a_rare_class():
    rng = np.random.default_rng(0)
    y = 1 * (rng.random(3000) < 0.05)
    X = rng.standard_normal((3000, 2)) + y[:, None]
    plain, balanced = (
        smnn_compile.build(X, y, radius=0.01, effort=0.1, balance=b).run(X[y == 1]).label == 1
        for b in (False, True)
    )
    assert plain.mean() < 0.3 < 0.65 < balanced.mean()


def test_ranges_narrow_the_band_even_if_every_training_row_is_answered_without():
    rng, y = np.random.default_rng(0), np.arange(520) % 2
    X = 1.0 * ((rng.random((2, 200)) < 0.5)[y] ^ (rng.random((520, 200)) < 0.36))
    options = {"radius": 2.0, "vertices": 6, "effort": 0.3}
    plain, ranged = (
        smnn_compile.build(X[:120], y[:120], **options, **more) for more in ({}, {"range": (0, 1)})
    )
    assert plain.report["training"]["right"] == 120
    gain = ranged.evaluate(X[120:], y[120:]).accuracy - plain.evaluate(X[120:], y[120:]).accuracy
    assert gain > 0.05


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.integers(0, 100))
def test_dropout_leaves_every_class_a_vertex(counts, seed):
    labels = np.repeat(np.arange(len(counts)), counts)
    awake = descend._awake(labels, np.random.default_rng(seed))
    assert set(labels[awake]) == set(labels)
    assert (np.diff(awake) > 0).all()


def test_a_crowd_on_wide_rows_is_fitted_with_dropout_to_the_narrowed_band(monkeypatch):
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    strokes = (np.arange(40) % 2 == y[:, None]) ^ (rng.random((400, 40)) < 0.2)
    X = np.repeat(1.0 * strokes, 7, axis=1)
    calls, real = [], descend.descend
    monkeypatch.setattr(fitter, "CROWD", 20)
    monkeypatch.setattr(descend, "descend", lambda *args: calls.append(args) or real(*args))
    narrowings, narrowing = [], fitter.Fitter._narrowing
    monkeypatch.setattr(
        fitter.Fitter, "_narrowing", lambda f: narrowings.append(narrowing(f)) or narrowings[-1]
    )
    options = {"radius": 2.0, "range": (0, 1), "vertices": 30, "complex": "witness", "effort": 0.3}
    model = smnn_compile.build(X[:200], y[:200], **options)
    assert {dropout for *_, dropout in calls} == {True}
    # A fifth of the cells are already at the bound that favours the rival.
    assert narrowings[0] == pytest.approx(0.8**0.5, abs=0.03)
    assert model.evaluate(X[200:], y[200:]).accuracy > 0.9
