"""A curved net's file agrees with the reference, and passes the exact check."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smnn_compile.bounds import curves as bounds
from smnn_compile.kinds import to_ir
from smnn_compile.targets.onnx.schedule import schedule
from smnn_compile.targets.onnx.schedule.curved import ramps
from tests.curved import FORMS, random_net
from tests.ir.interpreter import interpret
from tests.support import check_file_of, run_graph


@pytest.mark.parametrize("form", FORMS)
def test_each_form_holds_and_answers_as_the_interpreter_does(form):
    net, X = random_net(**FORMS[form])
    result = check_file_of(net, net, X)
    assert result.problems == []
    assert result.exact_rows
    expected, found = (
        interpret(to_ir(net), X),
        run_graph(schedule(to_ir(net)))(X),
    )
    assert 0.3 < np.mean(expected["label"] < net.k) < 1
    for name, values in expected.items():
        assert np.isclose(found[name], values, rtol=2e-2, atol=2e-2).mean() > 0.98


@settings(max_examples=12)
@given(
    st.integers(0, 1000),
    st.sampled_from([1, 2, 5]),
    st.sampled_from([None, 0, 2]),
    st.sampled_from([0, 1, 60]),
    st.sampled_from(["float32", "float64"]),
    st.booleans(),
)
def test_any_curved_net_holds(seed, d, retested, percent, dtype, explains):
    net, X = random_net(seed, d, retested=retested, percent=percent, dtype=dtype, explains=explains)
    assert check_file_of(net, net, X).problems == []


def test_ramps_that_are_not_moved_far_enough_are_caught(monkeypatch):
    net, X = random_net()
    monkeypatch.setattr(ramps, "outer_ramps", lambda op: (op.curves, bounds.outer_ramps(op)[1]))
    assert any("exact check fails" in problem for problem in check_file_of(net, net, X).problems)
