from fractions import Fraction

import numpy as np
import pytest

import smnn_compile
from smnn_compile.robust.space import Space


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_scale_is_never_above_the_exact_one(dtype):
    X = np.resize([[0.1, 0], [-0.1, 0]], (100_000, 2))
    for scaling, spread in (("standard", 0.1), ("minmax", 0.2)):
        scale = Space.around(X, scaling, 1.0, 2.0, dtype).scale[0]
        assert 1 - 1e-6 < Fraction(scale) * Fraction(spread) <= 1


def test_the_promise_survives_a_runtime_that_flushes_subnormals():
    b = float(np.float32(1e-34))
    rows = [[b - 5.01e-31], [0], [b], [5.01e-31]]
    model = smnn_compile.build(
        rows, [0, 0, 1, 1], radius=b - 9e-39, complex="subdivided", vertices="all"
    )
    # Flushing moves this input to 0, as such a runtime would.
    labels = model.run(np.array([[0], [b]], np.float32)).label
    assert sorted(labels) != [0, 1]
