import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import smnn_compile
from smnn_compile.construct.simplicial.fit.curves import box_of, candidate_curves
from smnn_compile.geometry.moves import Moves
from smnn_compile.geometry.space import Box, Space
from smnn_compile.nets.curved.net import CurvedNet
from tests.support import assert_holds, datasets

QUICK = {"vertices": 20, "effort": 0.2}


def space_of(X, tolerance, box=None):
    return Space.of(X, Moves.within(np.full(X.shape[1], float(tolerance))), "float32", box)


def whole_numbers():
    X = np.random.default_rng(0).integers(6, size=(600, 3)).astype(float)
    return X, (X.sum(axis=1) > 7).astype(int)


def pixels():
    rng, y = np.random.default_rng(0), np.arange(600) % 2
    ink = (rng.random((2, 30)) < 0.5)[y] ^ (rng.random((600, 30)) < 0.25)
    return np.where(rng.random(ink.shape) < 0.1, rng.random(ink.shape), ink), y


def test_no_curve_reaches_out_to_a_few_wild_values():
    X = whole_numbers()[0]
    X[:6, 0] = -1e9
    found = candidate_curves(space_of(X, 0.4), X)
    assert found
    assert min(curves.start.min() for curves in found) > -100


def test_whole_numbers_get_a_staircase_that_is_flat_on_every_row():
    X = whole_numbers()[0]
    space = space_of(X, 0.3)
    (stairs,) = candidate_curves(space, X)
    centre, half = box_of(stairs, space, X)
    assert len(stairs.start) == 15
    assert not half.any()
    np.testing.assert_allclose(centre, X)


def test_pixels_get_one_ramp_in_the_middle():
    X = pixels()[0]
    step = candidate_curves(space_of(X, 0.2), X)[0]
    np.testing.assert_allclose(step.stop - step.start, [0.2] * 30, rtol=1e-5)
    assert 0.25 < step.start.min() < step.stop.max() < 0.75


def test_a_range_is_a_curve_that_is_flat_beyond_it():
    X = np.random.default_rng(0).random((300, 2))
    assert not candidate_curves(space_of(X, 0.1), X)
    (straight,) = candidate_curves(space_of(X, 0.1, Box(np.zeros(2), np.ones(2))), X)
    np.testing.assert_array_equal([straight.start, straight.stop], [[0, 0], [1, 1]])


def test_a_long_tail_is_compressed_by_knots_that_mark_no_row():
    X = np.random.default_rng(0).lognormal(0, 2, (300, 1))
    curves = candidate_curves(space_of(X, 0.001), X)[-1]
    slopes = curves.height / (curves.stop - curves.start)
    assert slopes[1] > 10 * slopes[-1]
    # Moving the rows at the quantiles does not move the knots.
    moved = X + 1e-3 * np.isin(np.arange(300), np.argsort(X[:, 0])[49::50])[:, None]
    others = candidate_curves(space_of(moved, 0.001), moved)[-1]
    np.testing.assert_allclose(others.start, curves.start, rtol=1e-5)


def test_a_value_that_one_row_has_gets_no_step():
    X = np.append(np.repeat([0.0, 1, 2], 50), 2.7)[:, None]
    stairs = candidate_curves(space_of(X, 0.1), X)[0]
    assert not np.isclose(np.cumsum(stairs.height), 2.7, atol=0.01).any()


@settings(max_examples=30)
@given(datasets(sizes=(9, 60)), st.sampled_from([0, 1e-6, 0.05, 3]), st.sampled_from([0, 1e7]))
def test_ramps_rise_in_order(data, tolerance, offset):
    X = np.repeat(data[0], 3, axis=0) + offset
    box = Box(*np.float32([X.min(axis=0), X.max(axis=0)]).astype(float))
    for curves in candidate_curves(space_of(X, tolerance, box), X):
        assert np.unique(curves.feature).tolist() == list(range(X.shape[1]))
        assert (curves.start < curves.stop).all()
        assert (curves.height > 0).all()
        assert (curves.stop[:-1] <= curves.start[1:])[np.diff(curves.feature) == 0].all()


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (whole_numbers, {"tolerance": 0.4}),
        (whole_numbers, {"radius": 0.8}),
        (pixels, {"tolerance": 0.3, "range": (0, 1)}),
    ],
)
def test_curves_win_where_the_band_would_swallow_the_rows(rows, options):
    X, y = rows()
    model = smnn_compile.build(X[:450], y[:450], **QUICK, **options)
    assert isinstance(model.definition.net, CurvedNet)
    assert model.evaluate(X[450:], y[450:]).accuracy > 0.8
    assert_holds(model, X)


def test_a_percent_is_small_for_small_readings_of_either_sign():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2)) * rng.choice([1, 30], (600, 1))
    y = (X[:, 0] > X[:, 1]).astype(int)
    model = smnn_compile.build(X, y, tolerance="2%", **QUICK)
    assert model.evaluate(X, y).accuracy > 0.85


def test_curved_vertices_stay_off_the_rows():
    X, y = whole_numbers()
    lone = np.array([[5.0, 0, 5]])
    X, y = np.vstack([X, lone]), np.append(y, 2)
    net = smnn_compile.build(X, y, tolerance=0.4, **QUICK).definition.net
    # A plane is 2β(q − c) and its bias −β(‖q‖² − ‖c‖²), which gives β and c by least squares.
    terms = np.column_stack([np.square(net.planes).sum(axis=1), net.planes])
    inverse, *c = np.linalg.lstsq(terms, -net.biases, rcond=None)[0]
    gaps = cdist(2 * inverse * net.planes + c, net.curves(X))
    assert gaps.min() > 0.1 * net.curves.height.min()
