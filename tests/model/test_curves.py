"""A default model with curves, through the API."""

import numpy as np
import pytest

import smnn_compile
from smnn_compile.errors import InputError
from smnn_compile.geometry.curves import Curves
from tests.support import stripes


@pytest.fixture(scope="module")
def tailed():
    """The class follows the logarithms of two long-tailed columns. A third is idle."""
    rng = np.random.default_rng(0)
    X = np.exp(3 * rng.standard_normal((600, 3)))
    y = np.where(X[:, 0] > X[:, 1], "first", "second")
    model = smnn_compile.build(X, y, tolerance="2%", effort=0.3)
    assert model.metadata["curves"]
    return model, X, y


def test_it_is_accurate_proved_and_small(tailed):
    model, X, y = tailed
    assert model.evaluate(X, y).accuracy > 0.9
    assert smnn_compile.prove(model.content)
    assert model.verify(X)
    assert model.metadata["unused"] == ["x3"]


def test_its_explanation_names_the_columns_and_their_directions(tailed):
    model, _, _ = tailed
    found = model.explain([[3.0, 1.0, np.nan]])
    assert (found.guess[0], found.rival[0]) == ("first", "second")
    assert found.margin[0] >= 1
    moves = set(zip(found.columns[0], found.directions[0], strict=True)) - {("", "")}
    assert moves
    assert moves <= {("x1", "down"), ("x2", "up")}


def test_its_curves_can_be_drawn_and_a_straight_nets_cannot(tailed, tmp_path):
    model, X, _ = tailed
    model.plot(tmp_path / "curves.svg", X, curves=True)
    assert (tmp_path / "curves.svg").read_text().count('id="axes_') == 2
    straight = smnn_compile.build(*stripes(30, 2), radius=0.01, vertices="all")
    with pytest.raises(InputError, match="no curves"):
        straight.plot(tmp_path / "none.svg", curves=True)


def test_a_knot_at_zero_changes_no_curve():
    curves = Curves(np.array([0, 0, 1]), np.array([-3.0, 1, -1]), np.array([1.0, 2, 4]), np.ones(3))
    cut = curves.cut_at_zero(np.array([True, False]))
    X = np.linspace(-5, 5, 82).reshape(-1, 2)
    assert cut.start.tolist() == [-3, 0, 1, -1]
    np.testing.assert_allclose(cut(X), curves(X))


def test_one_wild_cell_does_not_cost_the_other_rows_their_digits():
    X, y = stripes(300, 2, noise=0.05)
    X[0, 0] = 1e12
    model = smnn_compile.build(X, y, tolerance=0.002, effort=0.3)
    assert model.evaluate(X, y).accuracy > 0.9
