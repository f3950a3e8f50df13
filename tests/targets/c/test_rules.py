"""The C target computes the IR: a changed equation changes the code's answers, or is refused."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from smnn_compile.errors import InputError
from smnn_compile.ir import ops
from smnn_compile.ir.graph import Graph, NoRuleError
from smnn_compile.kinds import explaining, to_ir
from smnn_compile.targets.c import floating, integer, runtime
from smnn_compile.targets.c.files import files
from tests.curved import random_net
from tests.ir.changes import changed_graphs, net_of, rows_of
from tests.ir.interpreter import interpret

TARGETS = {"floats": floating, "integers": integer}
WITNESS = ["witness, fitted", "witness, radius 0", "gaps", "narrowed"]
CURVED = {
    "curved": {"explains": True},
    "curved, many vertices": {"n": 37, "retested": 37, "norm": 2},
}
NETS = {"floats": [*WITNESS, *CURVED, "delaunay", "lines"], "integers": [*WITNESS, *CURVED]}
# What slack may cost: of 200 rows, and of a margin. A change that is felt does far more.
MOST_WITHHELD = 3
MOST_LOST = 2e-3
MOST_LOST_CURVED = 0.05  # these margins are in tolerances of 1/240 of the range


def graph_of(name, target):
    net = random_net(**CURVED[name])[0] if name in CURVED else net_of(name, "float32")
    if name == "witness, radius 0":
        net = replace(net, sharpness=50.0)  # only with no band does the label need a softmin
    if target == "integers" and not net.explains:
        net = explaining(net)
    return to_ir(net, explained=True).only("label", "guess", "margin")


def answers(program, rows):
    metadata = {
        "features": [f"x{j}" for j in range(rows.shape[1])],
        "classes": [str(c) for c in range(program.k)],
        "dtype": "float32",
        "radius": 0,
        "norm": "2",
        "scale": "none",
        "net": "simplicial",
    }
    sources = files(program, metadata, rows[:1], np.zeros(1, int))
    return runtime.Compiled(program, sources, runtime.compiler())(rows)


def assert_same_but_for_slack(expected, found, unknown, what, most_lost):
    """Slack may only withhold an answer, or understate a margin."""
    for output in ("label", "guess"):
        withheld = found[output] != expected[output]
        assert (found[output][withheld] == unknown).all(), f"{what}: {output}"
        assert withheld.sum() <= MOST_WITHHELD, f"{what}: {output}"
    lost = expected["margin"] - found["margin"]
    assert lost.min() >= -1e-8, what  # a floor is stored as the nearest float
    assert lost[found["label"] == expected["label"]].max() < most_lost, what


@pytest.mark.parametrize(("target", "name"), [(t, name) for t in TARGETS for name in NETS[t]])
def test_a_change_to_any_equation_changes_the_code_as_it_does_the_interpreter(target, name):
    graph, rows = graph_of(name, target), random_net()[1] if name in CURVED else rows_of(name)
    if name == "narrowed":
        rows = np.clip(3 * rows - 1, 0, 1)  # only a row near an end has a narrower band
    most_lost = MOST_LOST_CURVED if name in CURVED else MOST_LOST
    before = interpret(graph, rows)
    found = {}  # by source, since some changes rightly leave it as it was
    felt = set()
    for what, change in [("unchanged", lambda: graph), *changed_graphs(graph)]:
        if name in CURVED and what == "label.retested":
            continue  # C retests every rival that needs it
        try:
            changed = change()
            program = TARGETS[target].program(changed, "m")
        except NoRuleError:
            assert what != "unchanged"
            continue
        if program.body not in found:
            found[program.body] = answers(program, rows)
        after = interpret(changed, rows)
        assert_same_but_for_slack(after, found[program.body], program.k, what, most_lost)
        moved = np.abs(after["margin"] - before["margin"]) > most_lost
        if (moved | (after["label"] != before["label"])).sum() > MOST_WITHHELD:
            felt.add(what.partition(".")[2])
    assert len(felt) >= 3
    assert name != "narrowed" or "retested" in felt


def test_these_nets_reach_every_rule():
    reached = {type(op) for name in NETS["floats"] for op in graph_of(name, "floats").ops}
    assert set(floating.RULES) - reached == {ops.DenseMap}


@pytest.mark.parametrize(
    ("target", "name"),
    [
        ("floats", "dense"),
        ("floats", "subdivided"),
        ("integers", "delaunay"),
        ("integers", "lines"),
    ],
)
def test_a_net_with_no_kernel_is_refused_with_advice(target, name):
    with pytest.raises(InputError, match=r"[Bb]uild the model"):
        TARGETS[target].program(graph_of(name, target), "m")


@pytest.mark.parametrize("target", TARGETS)
def test_an_op_with_no_rule_is_refused(target):
    @dataclass(frozen=True, eq=False)
    class Stretch(ops.ReadColumns):
        factor: float = 1.1

    net = net_of("gaps", "float32")
    squares = ops.SquaredDistances(Stretch(net.space), net.vertices, net.labels, net.k, True)
    with pytest.raises(NoRuleError, match="Stretch"):
        TARGETS[target].program(Graph({"label": ops.ClearsBand(squares)}), "m")
