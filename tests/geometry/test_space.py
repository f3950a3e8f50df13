from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import smnn_compile
from smnn_compile.geometry import norms
from smnn_compile.geometry.moves import enclosing_ball
from smnn_compile.geometry.space import Space


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_unit_of_the_radius_is_never_below_the_exact_spread(dtype):
    X = np.resize([[0.1, 0], [-0.1, 0]], (100_000, 2))
    for scaling, spread in (("standard", 0.1), ("minmax", 0.2)):
        unit = Space.around(X, scaling, 1.0, 2.0, dtype).moves.units[0]
        assert 1 <= Fraction(unit) / Fraction(spread) < 1 + 1e-6


@given(st.integers(0, 999), st.sampled_from([1.0, 2.0, np.inf]), st.integers(1, 9))
def test_the_enclosing_ball_holds_every_move_with_every_rounding(seed, norm, d):
    rng = np.random.default_rng(seed)
    widths, box = 10 ** rng.uniform(-3, 3, (2, d)) * (rng.random((2, d)) < 0.8)
    v = rng.standard_normal((200, d)) * 10 ** rng.uniform(-6, 0, (200, d))
    ball = enclosing_ball(widths, box, norm)
    spans = [norms.length(v * axes, norms.DUAL[norm]) for axes in (ball, widths)]
    assert (spans[0] >= spans[1] + np.abs(v) @ box).all()


def test_the_promise_survives_a_runtime_that_flushes_subnormals():
    b = float(np.float32(1e-34))
    rows = [[b - 5.01e-31], [0], [b], [5.01e-31]]
    model = smnn_compile.build(
        rows, [0, 0, 1, 1], radius=b - 9e-39, complex="subdivided", vertices="all"
    )
    # Flushing moves this input to 0, as such a runtime would.
    labels = model.run(np.array([[0], [b]], np.float32)).label
    assert sorted(labels) != [0, 1]
    assert model.run([rows[0], rows[-1]]).label.tolist() == [0, 1]
