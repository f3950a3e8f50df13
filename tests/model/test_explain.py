"""The guess, its proved margin, and the explanation of a row."""

import csv

import numpy as np
import pytest

import smnn_compile
from smnn_compile.cli.predictions import as_csv
from smnn_compile.errors import VerificationError
from smnn_compile.nets.lines.rivals import rivals
from smnn_compile.targets.onnx.schedule.vertices import margin
from smnn_compile.targets.onnx.tensors import ops
from smnn_compile.verify.reference.lines import evidence
from tests.compiler.test_mixed_columns import built, table
from tests.support import RELEASED, assert_holds, stripes

LINES = {"net": "lines", "epochs": 40, "vertices": "auto"}


def explained(X, y, **options):
    return smnn_compile.build(X, y, **{"vertices": "all", "explain": True} | options)


@pytest.mark.parametrize(
    ("n", "d", "options"),
    [
        (60, 6, {"radius": 0.02}),
        (60, 6, {"radius": 0, "norm": 1, "scale": "standard"}),
        (700, 5, {"tolerance": {"x1": 0.01, "x2": 0, "x3": 0.02, "x4": 0.1, "x5": 0.01}}),
        (300, 2, {"radius": 0.01, "dtype": "float64"}),
        (9, 1, {"radius": 0.01, "complex": "subdivided"}),
        (60, 3, {"radius": 0.02, "norm": "inf", **LINES}),
        (60, 3, {"radius": 0, **LINES}),
    ],
)
def test_no_input_within_the_margin_has_another_guess(n, d, options):
    X, y = stripes(n, d)
    model = explained(X + 100, y, **options)
    assert_holds(model, X[:60] + 100)
    space, start = model.oracle.space, stripes(200, d, seed=1)[0] + 100
    found = model.run(start)
    # Bisect to the first row with another guess, on the way to some other row.
    inner, outer = start.copy(), np.where(space.moves.units > 0, start[::-1], start)
    for _ in range(30):
        middle = (inner + outer) / 2
        same = model.run(middle).guess == found.guess
        inner[same], outer[~same] = middle[same], middle[~same]
    guess, k = model.run(outer).guess, model.oracle.k
    changed = (guess != found.guess) & (guess < k)
    ratios = (found.margin / space.moves.distance(outer - start + 1e-300 * space.moves.units))[
        changed
    ]
    # A line net's K is only a bound, so its margins are cautious.
    assert (0.05 if "net" in options else 0.3) < ratios.max() <= 1


def test_the_margin_is_the_distance_to_the_bisector_in_multiples_of_the_tolerance():
    model = explained([[0, 0], [10, 0]], ["a", "b"], tolerance=0.5, complex="witness")
    found = model.run([[1, 0], [4.8, 1], [8, 0], [1e6, 0], [np.nan, 0]])
    assert (found.label.tolist(), found.guess.tolist()) == ([0, 2, 1, 2, 2], [0, 0, 1, 2, 2])
    np.testing.assert_allclose(found.margin, [8, 0.4, 6, 0, 0], atol=2e-3)


def test_a_margin_that_is_too_large_is_caught(monkeypatch):
    honest = margin.margin_of
    monkeypatch.setattr(margin, "margin_of", lambda *args: ops.mul(honest(*args), 1.001))
    with pytest.raises(VerificationError, match="margin"):
        explained(*stripes(60, 6), radius=0.02)


def test_each_unknown_has_its_reason():
    model = built(table(), tolerance=0.01, vertices="all", range="age=0:1")
    X = np.tile([0.3, 0.5, 0, 0], (6, 1))
    X[range(1, 6), [0, 1, 2, 1, 0]] = np.nan, np.inf, -1, 1.5, 1e30
    found = model.explainer(X)
    assert list(zip(found.reason, found.culprit, strict=True)) == [
        ("", ""),
        ("a gap", "size"),
        ("an infinity", "age"),
        ("an unseen category", "wood"),
        ("outside its range", "age"),
        ("outside the training data", "size"),
    ]
    assert len(model.explainer(X[:0]).label) == 0


def test_the_csv_names_the_rival_and_the_way_there():
    model = smnn_compile.build([[0, 0], [10, 1]], ["=a", "b"], radius=1, vertices="all")
    text = "".join(as_csv(model, [np.array([[4.9, 0.0], [9, 1]])], False, explain=True))
    near, far = csv.DictReader(text.splitlines())
    assert [near[key] for key in ("guess", "rival", "towards_rival", "reason")] == [
        "'=a",
        "b",
        "x1 up",
        "near a boundary",
    ]
    assert (far["rival"], far["towards_rival"], far["reason"]) == ("'=a", "x1 down", "")
    assert float(far["margin"]) == pytest.approx(40.5 / 101**0.5, rel=1e-3)


def test_a_line_nets_slopes_are_those_of_its_evidence():
    X, y = stripes(60, 3)
    net = explained(X, y, radius=0.01, parallels=True, **LINES).definition.net
    Z, rows = net.space.place(X), np.arange(60)
    guess = evidence(net, Z).argmax(axis=1)
    rival, slopes = rivals(net)(Z, guess)
    change = (evidence(net, Z + np.eye(3)[0] * 1e-7) - evidence(net, Z)) / 1e-7
    np.testing.assert_allclose(slopes[:, 0], change[rows, rival] - change[rows, guess], atol=1e-4)


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_released_files_are_explained(path):
    model = smnn_compile.load(path)
    space = model.oracle.space
    X = space.decode(space.unplace(model.oracle.landmarks(np.random.default_rng(0), 80)))
    found, answered = model.explain(X), model.predict(X) != model.classes[-1]
    assert (found.guess == model.predict(X))[answered].all()
    assert ((found.reason == "") == answered).all()
    assert np.median(found.margin[answered]) >= model.radius / 2


def test_an_explanation_gives_a_column_for_each_heading():
    model = explained([[0, 0], [10, 0]], ["a", "b"], tolerance=0.5, complex="witness")
    table = model.explain([[4.8, 1], [np.nan, 0]]).table()
    assert {len(column) for column in table.values()} == {2}
    assert table["towards_rival"].tolist() == ["x1 up", ""]
    assert table["reason"].tolist() == ["near a boundary", "a gap"]
