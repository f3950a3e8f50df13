"""A curved net's file is proved, and one with too little slack is not."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from smnn_compile import prover
from smnn_compile.bounds import curves as bounds
from smnn_compile.rounding.counts import Errors
from tests.curved import FORMS, random_net
from tests.prover.models import file_of, metadata_of
from tests.prover.test_prove import optimized, renamed, shrunk, slimmed


def multiple_of(content, net, times=1):
    proof = prover.prove(content, metadata_of(net, times))
    assert proof.multiple is not None, proof.reason
    return proof.multiple


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("rewrite", [renamed, slimmed, optimized])
def test_each_form_proves_its_own_promise_and_no_more(form, rewrite, tmp_path):
    net, _ = random_net(**FORMS[form])
    content = rewrite(file_of(net), tmp_path)
    assert 1 <= multiple_of(content, net) < 1.001
    assert multiple_of(content, net, 2) == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize("form", ["two planes", "retested", "wide", "wide, retested"])
@pytest.mark.parametrize(("owner", "name"), [(bounds, "score_error"), (Errors, "ramp")])
def test_too_little_slack_is_refused(form, owner, name, monkeypatch):
    net, _ = random_net(**FORMS[form])
    # Without large inputs or a lead for the softmax, nothing else can make up for it.
    net = replace(net, planes=net.planes * 64, biases=net.biases * 64)
    shrunk(owner, name, 0, monkeypatch)
    assert multiple_of(file_of(net), net) < 1


def test_a_wide_net_is_proved_where_its_sums_round_most():
    net, _ = random_net(d=300, n=2, k=2)
    # Opposite planes through the curves' middle leave no slack to spare.
    planes = np.outer([64.0, -64.0], np.ones(300))
    net = replace(net, planes=planes, biases=np.rint(-planes @ net.curves.top / 2))
    assert multiple_of(file_of(net), net) >= 1


def test_a_percent_is_not_proved_from_fixed_ramps():
    net, _ = random_net(percent=1)
    moves = replace(net.space.moves, percent=None, units=np.full(3, 0.05))
    assert multiple_of(file_of(replace(net, space=replace(net.space, moves=moves))), net) < 0.6


def test_many_classes_with_one_vertex_each_are_proved():
    net, _ = random_net(n=40, k=40, retested=0)
    metadata = metadata_of(net, 1) | {"classes": [*map(str, range(40)), "unknown"]}
    assert prover.prove(file_of(net), metadata).proved


def test_the_memory_of_a_proof_does_not_grow_with_the_square_of_the_ramps():
    net, _ = random_net(d=250, n=12, ramps=4, retested=0)
    content = file_of(net)
    tracemalloc.start()
    try:
        assert multiple_of(content, net) >= 1
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    one_table = 8 * (2 * len(net.curves.start)) ** 2
    assert peak < 2 * one_table
