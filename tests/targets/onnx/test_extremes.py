"""Promises whose sizes are near the ends of the file's type."""

import numpy as np
import pytest
from smnn_compile.targets.onnx.schedule.vertices.passes import drop_agreement

import smnn_compile
from smnn_compile.errors import InputError
from smnn_compile.geometry.space import Space
from smnn_compile.kinds import to_ir
from smnn_compile.nets.simplicial.net import SimplicialNet
from smnn_compile.targets.onnx.tensors import mathematical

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


def test_agreement_is_kept_where_a_product_cannot_find_the_nearest_rivals():
    # The last two are the closest rivals, and each has a decoy that a product cannot tell apart.
    V = np.zeros((9, 8))
    V[:5, 0], V[5:, 0] = -1, 1
    V[:5, 4], V[5, 1], V[6, 2], V[8, 3] = np.arange(5) / 4, 1e-9, 1e-9, 1e-20
    labels = np.array([0, 0, 0, 0, 0, 0, 1, 0, 1])
    V[7:, 5] = 1e-9
    space = Space.around(V, "none", 0.5, 2.0, "float64")
    graph = to_ir(SimplicialNet(space, 2, V, labels, tau=2.0, by_product=True))
    assert any(node.op is mathematical.agrees for node in drop_agreement(graph).nodes)
