import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smnn_compile.geometry import neighbours, norms
from smnn_compile.geometry.separation import separation_of
from smnn_compile.geometry.space import Space
from tests.support import datasets, separation, stripes

NORMS = st.sampled_from([1.0, 2.0, np.inf])


@given(datasets(), NORMS)
def test_the_separation_is_the_least_distance_between_classes(data, norm):
    X, y = data
    found = separation_of(Space.around(X, "none", 0.1, norm, "float32"), X, y)
    a, b = found.rows
    assert found.exact
    assert y[a] != y[b]
    assert found.distance == pytest.approx(separation(X, y, norm), rel=1e-6)


def test_past_its_budget_the_separation_is_an_upper_bound(monkeypatch):
    X, y = stripes(600, 8)
    monkeypatch.setattr(neighbours, "PAIR_BUDGET", 1e6)
    found = separation_of(Space.around(X, "none", 0.1, 2.0, "float32"), X, y)
    assert not found.exact
    assert found.distance >= separation(X, y)


@given(datasets(), NORMS)
def test_the_steepest_unit_vector_attains_the_dual_norm(data, norm):
    vectors = data[0][1:] - data[0][0]
    steepest = norms.steepest(vectors, norm)
    assert (norms.length(steepest, norm) <= 1 + 1e-12).all()
    np.testing.assert_allclose(
        (steepest * vectors).sum(axis=1), norms.length(vectors, norms.DUAL[norm])
    )
