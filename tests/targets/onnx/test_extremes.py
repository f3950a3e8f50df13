"""Promises whose sizes are near the ends of the file's type."""

import numpy as np
import pytest

import smnn_compile
from smnn_compile.errors import InputError

WITNESS = {"vertices": "all", "complex": "witness"}


@pytest.mark.parametrize("options", [WITNESS, {"net": "lines", "epochs": 20}])
def test_a_margin_of_more_tolerances_than_float32_holds_stays_finite(options):
    X = np.array([[-3e9], [-2e9], [2e9], [3e9]])
    model = smnn_compile.build(X, [0, 0, 1, 1], tolerance=2e-30, explain=True, **options)
    margin = model.run(X).margin
    assert np.isfinite(margin).all()
    assert (margin > 1e30).all()


@pytest.mark.parametrize(("dtype", "radius"), [("float32", 1e25), ("float64", 1e130)])
def test_a_band_whose_spans_would_overflow_is_refused(dtype, radius):
    X = {"size": [0.0, 1, 2, 3], "kind": ["a", "b", "a", "b"]}
    with pytest.raises(InputError, match="smaller radius"):
        smnn_compile.build(X, [0, 0, 1, 1], radius=radius, dtype=dtype, **WITNESS)
