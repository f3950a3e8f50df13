"""Integer code with steps so coarse that each term of its slack shows, on every x that it takes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smnn_compile.bounds.margins import Tie
from smnn_compile.geometry.columns import VALUE
from smnn_compile.geometry.moves import Moves
from smnn_compile.geometry.norms import DUAL
from smnn_compile.geometry.space import Box, Domain, Metric, NumberFormat, Space
from smnn_compile.kinds import explaining, to_ir
from smnn_compile.nets.simplicial.net import SimplicialNet
from smnn_compile.rounding.floats import to_grid
from smnn_compile.targets.c import integer, runtime
from smnn_compile.targets.c.integer import bounds, curved, planes
from smnn_compile.targets.c.integer.lattice import Lattice
from smnn_compile.targets.c.integer.segments import Coding
from smnn_compile.targets.c.polylines import Polyline
from tests.curved import random_net
from tests.ir.changes import rebuilt
from tests.targets.c.test_rules import answers

pytestmark = pytest.mark.skipif(not runtime.host_compiler(), reason="needs a C compiler")

CELL = 9 / 16  # of a step: how far a value may be from its x
REACH = 127


def space_of(d, norm=2.0, radius=8.0, centre=0.0, box=None, reach=REACH):
    metric, moves = Metric(np.full(d, centre), np.ones(d)), Moves(norm, radius, np.ones(d))
    return Space(metric, moves, Domain(reach, box), NumberFormat("float32"))


def graph_of(net):
    return to_ir(explaining(net)).only("label", "guess", "margin")


@pytest.fixture
def unit_steps(monkeypatch):
    """The lattice's points are the rows of whole numbers."""

    def coarse(space, vertices, whole):
        return Lattice(space, 1 / space.unit, whole)

    monkeypatch.setattr(Lattice, "finest", coarse)
    monkeypatch.setattr(bounds, "MOST_COST", np.inf)


def witness_net(space, ends, **fields):
    """Each vertex is as far from the lattice as it can be."""
    rng = np.random.default_rng(0)
    points = rng.integers(-ends, ends, (14, 2)) + rng.choice([-0.499, 0.499], (14, 2))
    return net_at(points, space, **fields)


def net_at(points, space, **fields):
    labels = np.arange(len(points)) % 2
    return SimplicialNet(space, 2, to_grid(points, "float32"), labels, tau=2.0, **fields)


BOXED = space_of(2, np.inf, 10, box=Box(np.full(2, -30.42), np.full(2, 30.42)))
NETS = {
    "norm 1": witness_net(space_of(2, 1, 30), 70),
    "norm 2": witness_net(space_of(2, 2, 1), 70),
    "norm inf": witness_net(space_of(2, np.inf, 24), 70),
    # On the lattice these differ in one feature, and in truth in all eight.
    "level": net_at([[-20.499] + 7 * [-0.499], [19.501] + 7 * [0.499]], space_of(8, np.inf, 8)),
    "narrowed": witness_net(BOXED, 30, retested=9),
    "by an end": net_at([[-5.499, 200.499], [4.501, -260.501]], BOXED, retested=1),
}


def run_everywhere(graph):
    """Of the rows in the first two features' plane, those that have a guess, and their outputs."""
    X = np.indices((2 * REACH + 1,) * 2).reshape(2, -1).T - float(REACH)
    X = np.pad(X, [(0, 0), (0, graph.ops[0].space.d - 2)])
    found = answers(integer.program(graph, "m"), X)
    kept = found["guess"] < 2
    assert (found["label"] < 2).sum() > 500
    return X[kept], *(found[output][kept] for output in ("label", "guess", "margin"))


def least_leads(net, X, guess, radius, needed=0.0):
    """For each row, what its best vertex has to spare, anywhere in its cell and a move away."""
    V, (low, high) = net.vertices, net.space.ends
    squares = np.square(X[:, None] - V).sum(axis=2)
    best = np.full(len(X), -np.inf)
    for p, label in enumerate(net.labels):
        rows, rivals = guess == label, net.labels != label
        x, v, reach = X[rows, None], V[p] - V[rivals], radius[rows, None] / 2
        if net.space.domain.box:
            rooms = np.where(v > 0, x - low, high - x)
            spans = (np.abs(v) * np.minimum(CELL + reach[:, None], rooms)).sum(axis=2)
        else:
            spans = CELL * np.abs(v).sum(axis=1) + reach * np.linalg.norm(
                v, DUAL[net.space.norm], 1
            )
        leads = squares[rows][:, rivals] - squares[rows, p, None] - 2 * spans
        best[rows] = np.maximum(best[rows], leads.min(axis=1))
    return best - needed


@pytest.mark.usefixtures("unit_steps")
@pytest.mark.parametrize("name", NETS)
def test_the_whole_cell_of_an_answered_x_keeps_its_label_and_its_margin(name):
    net, radius = NETS[name], NETS[name].space.radius
    X, label, guess, margin = run_everywhere(graph_of(net))
    assert np.linalg.norm(np.abs(X) + CELL, axis=1).max() < REACH
    assert least_leads(net, X, guess, np.maximum(radius * (label < 2), 2 * margin)).min() > 0


@pytest.mark.usefixtures("unit_steps")
@pytest.mark.parametrize("term", ["of_nearest", "of_size", "of_move", "fixed", "lead"])
def test_a_lead_also_clears_whatever_could_tie_it_in_the_file(term, monkeypatch):
    size = {"of_move": 300, "fixed": 0.2, "lead": 0.2}.get(term, 1 / 16)
    tie = Tie(1e-9, 1e-9, 0, 0)._replace(**{} if term == "lead" else {term: size})
    monkeypatch.setattr(Tie, "of", lambda *_: tie)
    net = witness_net(space_of(2, radius=1), 40)
    graph = graph_of(net)
    band = graph.outputs["label"].label
    X, label, guess, _ = run_everywhere(rebuilt(graph, {band: {"lead": size * (term == "lead")}}))
    factor = {
        "of_nearest": np.square(X[:, None] - net.vertices).sum(axis=2).min(axis=1),
        "of_size": np.square(X).sum(axis=1),
        "of_move": 2 * CELL**2,
        "fixed": 1 / net.space.unit**2,
        "lead": (label < 2) / net.space.unit**2,
    }[term]
    assert least_leads(net, X, guess, 1.0 * (label < 2), size * factor).min() > 0


@given(st.floats(0.5, 1), st.sampled_from([127, 32e3]), st.sampled_from([0, 3e4]), st.booleans())
def test_a_value_and_its_float_are_in_the_cell_of_their_lattice_point(fill, reach, centre, whole):
    space = space_of(1, centre=centre, reach=reach)
    lattice = Lattice(space, fill * 32e3 / space.reach, np.array([whole]))
    (gain, base, least, most, *_), inputs = lattice.features[0], lattice.inputs
    x = np.arange(least, most + 1)
    values = inputs.offset + inputs.step * (x + np.array([[-CELL], [CELL]]) * (not whole))
    places = lattice.place(np.stack([values, to_grid(values, "float32")])[..., None])[..., 0]
    assert np.abs(places - ((x - least) * gain + base >> 16)).max() <= lattice.cell[0]


@given(st.integers(0, 999), st.sampled_from([30, 2**15 - 2, 2**31 - 2]), st.sampled_from([-1, 1]))
def test_a_table_is_on_the_safe_side_of_its_line_in_the_whole_cell(seed, most, side):
    rng = np.random.default_rng(seed)
    line = Polyline(np.sort(rng.uniform(-most, most, 5)), np.sort(rng.uniform(9, 60_000, 5)))
    table = Coding(0.0, 1.0, CELL, -most, most, -most - 2, None, VALUE).table(line, side, side)
    x = np.append(rng.integers(-most, most, 3000), table.starts[1:] - 1)
    i = np.searchsorted(table.starts, x, side="right") - 1
    values = (table.bases[i] + (x - table.starts[i] >> table.shifts[i]) * table.gains[i]) / 2**16
    beyond = side * (values - line(x + side * CELL))
    assert 0 <= beyond.min() <= beyond.max() < planes.TABLE_ERROR - 1


@pytest.mark.parametrize("coarse", ["weights", "values", "x", "blur", "tie", "lead"])
def test_the_curved_net_wins_on_the_whole_box_of_every_value_of_an_x(coarse, monkeypatch):
    net, _ = random_net(seed=2, d=2, n=12, k=2, percent=3)
    monkeypatch.setattr(curved, "MOST_COST", np.inf)
    monkeypatch.setattr(curved, "WORTH_32_BITS", np.inf)
    scales = {"weights": (2e5, 1.2e4), "values": (2e5, 30)}
    if coarse in scales:
        scale, size = scales[coarse]
        monkeypatch.setattr(planes.Planes, "scale", scale)
        monkeypatch.setattr(planes.Planes, "gains", size / (net.curves.top / 2))
    if coarse == "x":
        steps_of = planes.steps_of
        monkeypatch.setattr(planes, "steps_of", lambda s, steps, *r: steps_of(s, 150 * steps, *r))
    blur = 0.2 * (coarse == "blur")
    if blur:
        monkeypatch.setattr(planes, "knot_error", lambda _, curves: np.full(len(curves.stop), blur))
    if coarse == "tie":
        monkeypatch.setattr(planes, "score_error", lambda *_: np.array([0.05]))
    graph = graph_of(net)
    lead = 0.1 * (coarse == "lead")
    program = integer.program(rebuilt(graph, {graph.outputs["label"]: {"lead": lead}}), "m")
    steps = program.readings.steps
    rng = np.random.default_rng(0)
    X = np.vstack([rng.uniform(-2, 10, (60_000, 2)), rng.uniform(-12, -2, (5000, 2))])
    X = steps.offset + steps.step * steps.codes(X, "float32")
    found = answers(program, X)
    assert (found["label"] < 2).mean() > 0.3
    corners = np.abs(net.space.place(X)) + CELL * steps.step * net.space.weights
    assert np.linalg.norm(corners[found["guess"] < 2], axis=1).max() < net.space.reach

    ends = X - CELL * steps.step, X + CELL * steps.step
    for output, reach in (("label", 1.0), ("guess", found["margin"][:, None])):
        low, high = (
            net.curves(end + side * np.maximum(reach * net.space.moves.units_at(end), blur))
            for end, side in zip(ends, (-1, 1), strict=True)
        )
        spare = np.where(found[output] < 2, -np.inf, np.inf)
        for p, label in enumerate(net.labels):
            rivals = net.labels != label
            v = net.planes[p] - net.planes[rivals]
            leads = low @ np.maximum(v, 0).T + high @ np.minimum(v, 0).T
            leads = (leads + net.biases[p] - net.biases[rivals]).min(axis=1)
            spare = np.where(found[output] == label, np.maximum(spare, leads), spare)
        assert spare.min() > 0.1 * (coarse == "tie") + lead * (output == "label")
