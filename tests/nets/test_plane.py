"""The incidence facts that the net and its bound rest on."""

import numpy as np
import pytest

from smnn_compile.nets.lines import plane

ORDERS = pytest.mark.parametrize("P", [2, 3, 5, 7, 11])


def incidence(P):
    table = np.zeros((P * P + P, P * P), int)
    np.put_along_axis(table, plane.points_on_lines(P), 1, axis=1)
    return table


@pytest.mark.parametrize(
    ("d", "P"), [(1, 2), (3, 2), (4, 3), (8, 3), (9, 5), (25, 7), (49, 11), (784, 29)]
)
def test_the_order_is_the_least_prime_whose_square_is_above_d(d, P):
    assert plane.order_for(d) == P
    placement = plane.place_features(d, np.random.default_rng(0))
    assert sorted(placement) == [plane.MISSING] * (P * P - d) + list(range(d))


@ORDERS
def test_a_line_has_p_points_and_a_point_p_plus_1_lines(P):
    assert (incidence(P).sum(axis=1) == P).all()
    for point, lines in enumerate(plane.lines_through_points(P)):
        assert lines.tolist() == np.flatnonzero(incidence(P)[:, point]).tolist()


@ORDERS
def test_each_input_reaches_an_output_by_one_path_but_for_the_wart(P):
    paths = incidence(P).T @ incidence(P)
    np.testing.assert_array_equal(paths, 1 + P * np.eye(P * P))


@ORDERS
def test_each_family_of_parallels_covers_every_point_once(P):
    np.testing.assert_array_equal(incidence(P)[plane.lines_of_families(P)].sum(axis=1), 1)
