"""A curved net's file is proved, and one with too little slack is not."""

from dataclasses import replace

import numpy as np
import pytest

from smnn_compile import prover
from smnn_compile.bounds import curves as bounds
from smnn_compile.kinds import to_ir
from smnn_compile.rounding.counts import Errors
from smnn_compile.targets.onnx.emit import emit
from smnn_compile.targets.onnx.schedule import schedule
from tests.curved import FORMS, random_net
from tests.prover.test_prove import optimized, renamed, shrunk, slimmed


def file_of(net):
    return emit(schedule(to_ir(net)), {})


def multiple_of(content, net, times=1):
    space = net.space
    names = [f"x{j}" for j in range(space.d)]
    stated = {"features": names, "classes": [*"abc"[: net.k], "unknown"], "scale": "none"}
    if percent := space.moves.percent:
        text = f"{times * percent.fixed[0]}+{100 * times * percent.share[0]}%"
        stated |= {"radius": 2, "norm": "inf", "tolerance": dict.fromkeys(names, text)}
    else:
        stated |= {"radius": times * space.radius * space.moves.units[0], "norm": space.norm}
    proof = prover.prove(content, stated)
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


def test_a_percent_is_not_proved_from_fixed_ramps():
    net, _ = random_net(percent=1)
    moves = replace(net.space.moves, percent=None, units=np.full(3, 0.05))
    assert multiple_of(file_of(replace(net, space=replace(net.space, moves=moves))), net) < 0.6
