"""The line net under tolerances and ranges."""

from dataclasses import replace

import numpy as np
import pytest

import smnn_compile
from smnn_compile.geometry.moves import Moves
from smnn_compile.kinds import to_ir
from smnn_compile.targets.onnx.schedule import schedule
from tests.support import check_file_of, run_graph, stripes


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_it_keeps_unequal_and_zero_tolerances_and_its_ranges(dtype):
    X, y = stripes(200, 3)
    options = {"net": "lines", "epochs": 100, "range": {"x2": (0, None), "x3": (None, 1)}}
    net = smnn_compile.build(X, y, radius=0.02, dtype=dtype, **options).definition.net
    # The metric stays the radius's, so it differs from the moves.
    net = replace(net, space=replace(net.space, moves=Moves.within(np.array([0.01, 0, 0.003]))))
    result = check_file_of(net, net, X)
    assert result.problems == []
    assert result.exact_rows > 0
    first, second = result.closest_pair.inputs
    assert first[1] == second[1]
    rows = np.array([[0.1, 0, 1], [0.1, -1e-30, 1], [0.1, 0, 1 + 2.0**-23]])
    assert run_graph(schedule(to_ir(net)))(rows)["label"].tolist() == [0, 4, 4]
