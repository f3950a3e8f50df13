"""Inputs that are known to break triangulations and exporters."""

import itertools

import numpy as np
import pytest

import smnn_compile
from tests.support import assert_holds, separation

RNG = np.random.default_rng(0)
SQUARE = RNG.random((50, 2))
HALVES = (SQUARE[:, 0] > 0.5).astype(int)
GRID = np.array(list(itertools.product(range(7), repeat=2)))
ANGLES = RNG.random(60) * 2 * np.pi
CASES = {
    "moved by 1e5": (SQUARE + 1e5, HALVES),
    "latitudes and longitudes": (GRID * 1e-5 + [37.77, -122.42], GRID.sum(axis=1) % 2),
    "tiny": (SQUARE * 1e-20, HALVES),
    "huge": (SQUARE * 1e20, HALVES),
    "columns of 1e-8 and 1e8": (SQUARE * [1e-8, 1e8], HALVES),
    "an outlier": (np.vstack([SQUARE, [999_999, 0.5]]), np.append(HALVES, 1)),
    "an outlier in 8-D": (np.vstack([RNG.random((80, 8)), [999_999] * 8]), np.arange(81) % 2),
    "a lattice": (
        np.array(list(itertools.product([0, 8, 16], [0, 8, 16], [0, 8]))),
        np.arange(18) % 3,
    ),
    "a line": (np.outer(np.arange(30), [1, 2, 0.1]), np.arange(30) // 10),
    "a circle": (np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]), (ANGLES > 3).astype(int)),
    "a constant column": (np.column_stack([SQUARE, np.full(50, 7.1)]), HALVES),
    "a huge constant column": (np.column_stack([SQUARE, np.full(50, 1e15)]), HALVES),
    "one feature": (SQUARE[:, :1], HALVES),
    "one row": (SQUARE[:1], HALVES[:1]),
    "one class": (SQUARE, HALVES * 0),
    "fewer rows than features": (RNG.random((3, 4)), np.arange(3)),
    "far fewer rows than features": (RNG.random((5, 400)), np.arange(5) % 2),
    "500 classes": (RNG.random((600, 2)), np.arange(600) % 500),
    "500 classes in 10-D": (RNG.random((600, 10)), np.arange(600) % 500),
}


@pytest.mark.parametrize("share", [0, 0.5])
@pytest.mark.parametrize("name", CASES)
def test_every_row_is_right_and_the_file_holds(name, share):
    X, y = CASES[name]
    radius = share * (separation(X, y) if np.ptp(y) else 1)
    # In these, float32's step is about the radius, so covering its rounding closes the gap.
    coarse = radius and name in ("moved by 1e5", "latitudes and longitudes")
    dtype = "float64" if coarse else "float32"
    model = smnn_compile.build(X, y, radius=radius, vertices="all", dtype=dtype)
    np.testing.assert_array_equal(model.predict(X), y.astype(str))
    assert_holds(model, X)


@pytest.mark.parametrize("name", ["a constant column", "one feature", "one row", "one class"])
@pytest.mark.parametrize(
    "options", [{"vertices": "fit"}, {"net": "lines", "scale": "standard"}], ids=str
)
def test_trained_nets_on_degenerate_data(name, options):
    X, y = CASES[name]
    assert (
        smnn_compile.build(X, y, radius=0.01, effort=0.1, **options).evaluate(X, y).accuracy > 0.9
    )


@pytest.mark.parametrize(
    ("X", "y", "radius"),
    [
        (SQUARE + 1e7, HALVES, 0.01),
        (SQUARE + 1e7, np.arange(50) % 2, 0.01),
        (np.array([[0], [1], [1 + 1e-9], [2]]), np.array([0, 0, 1, 1]), 0),
        (SQUARE * 1e35, HALVES, 1e33),
        # Rounding brings the two rows from 0.0112 to 0.0078 apart.
        (np.array([[-0.003], [0.0082], [1]]) + 1e5, np.array([0, 1, 1]), 0.01),
    ],
)
def test_where_float32_is_too_coarse_the_message_names_float64(X, y, radius):
    with pytest.raises(smnn_compile.InputError, match="--dtype float64"):
        smnn_compile.build(X, y, radius=radius, vertices="all")
    model = smnn_compile.build(X, y, radius=radius, vertices="all", dtype="float64")
    np.testing.assert_array_equal(model.predict(X), y.astype(str))


def test_rows_that_merge_inside_the_band_get_a_note():
    model = smnn_compile.build(
        [[0], [1], [1 + 1e-9], [2]], [0, 0, 1, 1], radius=0.1, vertices="all"
    )
    assert "float32 cannot tell row 2 from row 3" in model.report["notes"][0]
    assert model.predict([[0], [1], [2]]).tolist() == ["0", "unknown", "1"]


def test_other_units_give_the_same_labels():
    queries = RNG.random((2000, 2)) * 1.4 - 0.2
    first, *others = (
        smnn_compile.build(SQUARE * unit, HALVES, radius=0.03 * unit, vertices="all")
        .run(queries * unit)
        .label
        for unit in (1, 1e-6, 1e6)
    )
    np.testing.assert_array_equal(others, [first, first])


def test_an_explicit_triangulation_refuses_to_lose_vertices():
    with pytest.raises(smnn_compile.InputError, match="--complex witness"):
        smnn_compile.build(*CASES["an outlier"], radius=0, complex="delaunay")


@pytest.mark.parametrize("complex_", ["delaunay", "witness"])
def test_queries_on_the_hull_midway_and_one_step_from_a_boundary(complex_):
    rows, labels = [[0, 0], [0, 2], [2, 0], [2, 2]], list("aabb")
    plain, banded = (
        smnn_compile.build(rows, labels, radius=r, complex=complex_, vertices="all")
        for r in (0, 0.5)
    )
    assert plain.predict([[0, 1], [2, 1]]).tolist() == ["a", "b"]
    np.testing.assert_allclose(plain.predict_proba([[1, 0]]), [[0.5, 0.5, 0]], atol=1e-6)

    def beside(x):
        return [[np.nextafter(np.float32(x), np.float32(side)), 0.5] for side in (0, 2)]

    np.testing.assert_allclose(plain.predict_proba(beside(1)), [[0.5, 0.5, 0]] * 2, atol=1e-4)
    inside = [beside(0.75)[1], [0.75, 0.5], *beside(1), [1.25, 0.5], beside(1.25)[0]]
    assert set(banded.predict(inside)) == {"unknown"}
    assert banded.predict([[0.7499, 0.5], [1.2501, 0.5]]).tolist() == ["a", "b"]
