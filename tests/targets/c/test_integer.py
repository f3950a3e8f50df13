"""Integer C, compiled with the host's compiler under the undefined-behaviour sanitizer."""

import re
import subprocess
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import smnn_compile
from smnn_compile.errors import InputError
from smnn_compile.export.firmware import Firmware
from smnn_compile.geometry.moves import enclosing_ball
from smnn_compile.kinds import to_ir
from smnn_compile.targets.c import runtime
from smnn_compile.targets.c.integer import bounds
from smnn_compile.targets.onnx.schedule import schedule
from smnn_compile.verify.checks import Effort
from tests.support import datasets, iris, moons, run_graph, separation, stripes
from tests.targets.c.predictor import predictor

pytestmark = pytest.mark.skipif(not runtime.host_compiler(), reason="needs a C compiler")

STRICT = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
SANITIZED = ["-O0", "-std=c99", *STRICT, "-fsanitize=undefined", "-fno-sanitize-recover=all"]
EFFORT = Effort(probes=300, pairs=16, rounds=1, edges=24)
ALL_ROWS = {"complex": "witness", "vertices": "all"}


def mixed():
    rng = np.random.default_rng(0)
    size, count, colour = rng.random(150), rng.integers(40, size=150), rng.integers(3, size=150)
    y = (size + count / 40 + colour / 2 > 1.5).astype(int)
    rows = np.array([size, count, np.array(["red", "green", "blue"])[colour]], object).T
    rows[::7, 0], rows[::11, 2] = None, None
    return pytest.importorskip("pandas").DataFrame(rows, columns=["size", "count", "colour"]), y


def pixels():
    X, y = stripes(60, 27)
    return np.rint(np.clip(40 * X - 12, 0, 16)), y


CASES = {
    "norm 2": (lambda: moons(300), {"radius": 0.1}),
    "norm 1": (lambda: stripes(120, 11), {"radius": 0.1, "norm": 1}),
    "radius 0": (iris, {"radius": 0}),
    "mixed": (mixed, {"tolerance": {"size": 0.02, "count": 0}}),
    "ranges": (pixels, {"tolerance": 2, "range": (0, 16)}),
}


@cache
def case(name):
    data, options = CASES[name]
    X, y = data()
    model = smnn_compile.build(X, y, **ALL_ROWS, **options)
    firmware = model.firmware(integer=True)
    return model, firmware, firmware.compile(SANITIZED), model._rows(X)


def around(model, firmware, X, count=600):
    """Rows between the training rows, many of them near a boundary."""
    rng, steps = np.random.default_rng(0), firmware.program.readings.steps
    a, b = X[rng.integers(len(X), size=(2, count))]
    rows = np.where(np.isnan(b), a, a + rng.random((count, 1)) * (b - a))
    return np.where(steps.whole, np.rint(rows), rows)


@pytest.mark.parametrize("name", ["norm 1", "mixed"])
def test_it_passes_the_comparison_the_exact_check_and_the_search(name, monkeypatch):
    _, firmware, code, X = case(name)
    monkeypatch.setattr(firmware, "compile", lambda *_: code)
    result = firmware.check([X], EFFORT)
    assert result.problems == []
    assert result.exact_rows > 0


@pytest.mark.parametrize("name", CASES)
def test_it_gives_the_files_labels_guesses_and_margins(name):
    model, firmware, code, X = case(name)
    rows, k = around(model, firmware, X), len(model.classes) - 1
    found, file = code(rows), model.explainer.run(rows)
    assert ((found["guess"] == file["guess"]) | (found["guess"] == k)).all()
    assert (found["label"] == file["label"]).mean() > 0.985
    assert (found["label"] < k).mean() > 0.2
    assert np.median(np.abs(found["margin"] / np.maximum(file["margin"], 1e-9) - 1)) < 0.05


@pytest.mark.parametrize("name", CASES)
def test_any_int16_row_gets_the_label_of_a_full_search_in_64_bits(name):
    model, firmware, _, X = case(name)
    rng = np.random.default_rng(1)
    codes = firmware.program.readings.steps.codes(around(model, firmware, X), model.dtype)
    extremes = rng.choice([-32768, -32767, -20000, -1, 0, 1, 20000, 32766, 32767], codes.shape)
    far = np.clip(codes * rng.uniform(-6, 6, (len(codes), 1)), -32768, 32767)
    spoilt = np.where(rng.random(codes.shape) < 1 / X.shape[1], extremes, codes)
    codes = np.vstack([codes, extremes, far, spoilt]).astype(np.int16)
    assert (predictor(firmware)(codes) == firmware.program.labels_of(codes)).all()


@settings(max_examples=3, deadline=None, derandomize=True)
@given(datasets(), st.sampled_from([1, 2, "inf"]), st.sampled_from([0.01, 0.3]))
def test_awkward_tables_are_refused_or_keep_the_promise(table, norm, share):
    X, y = table
    radius = share * separation(X, y, float(norm))
    try:
        model = smnn_compile.build(X, y, radius=radius, norm=norm, **ALL_ROWS)
        firmware = model.firmware(integer=True)
    except InputError:
        assume(False)
    rows = around(model, firmware, X, 60)
    label = firmware.compile(SANITIZED)(rows)["label"]
    answered = label < len(model.classes) - 1
    reaches = np.full(answered.sum(), radius / 2)
    assert answered.any()
    assert model.oracle.prove(rows[answered], label[answered], reaches).failed is None


@pytest.mark.parametrize("norm", [2, "inf"])
def test_the_ranges_narrow_the_band_as_in_the_file(norm):
    X, y = stripes(400, 5, noise=0.9)
    X = np.clip(2 * X - 0.5, 0, 1)
    model = smnn_compile.build(X[:24], y[:24], radius=0.2, norm=norm, range=(0, 1), **ALL_ROWS)
    net = replace(model.definition.net, retested=3)
    run = run_graph(schedule(to_ir(net)))
    firmware = Firmware(net, model.metadata, run, "model", integer=True)
    code, narrowed = firmware.compile(SANITIZED), run(X)["label"]
    label = code(X)["label"]
    gained = (label < net.k) & (model.run(X).label == net.k)
    tested = firmware.oracle.prove(X[gained], label[gained], np.full(gained.sum(), 0.1))
    assert tested.failed is None
    assert 3 * (label != narrowed).sum() < (model.run(X).label != narrowed).sum()


def test_a_weakened_band_fails_the_exact_check(monkeypatch):
    model, _, _, X = case("norm 2")
    weak = property(lambda self: 0.97 * self.lattice.space.allowed * self.lattice.scale)
    monkeypatch.setattr(bounds.Bounds, "band", weak)
    problems = model.firmware(integer=True).check([X], EFFORT, ["-O0"]).problems
    assert any("exact check fails" in problem for problem in problems)


def test_whole_numbers_are_taken_as_they_are():
    model, firmware, code, X = case("mixed")
    header = firmware.files["model.h"].decode()
    assert model.metadata["whole"] == ["count"]
    assert re.search(r"count +\(whole;", header)
    assert re.search(r"size +\(unit 1e-0\d;", header)
    row = X[np.flatnonzero(code(X)["label"] < 2)[:1]]
    assert code(row + np.array([0, 0.5, 0]))["label"] == 2


def test_it_says_when_16_bits_are_too_few():
    X, y = moons(200)
    X[0] = 3000
    model = smnn_compile.build(X, y, radius=0.05, **ALL_ROWS)
    with pytest.raises(InputError, match=r"16 bits cannot resolve .* Leave out --integer"):
        model.firmware(integer=True)


def test_it_compiles_as_cpp_and_has_no_floating_point(tmp_path):
    _, firmware, _, _ = case("ranges")
    assert not re.search(r"\b(float|double|long)\b(?! division)", firmware.program.body)
    for name, content in firmware.files.items():
        (tmp_path / name).write_bytes(content)
    command = [*runtime.compiler(), "-x", "c++", *STRICT, "-fsyntax-only", "model.c"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


ENCODE = """
#include <stdio.h>
#include "model.h"
int main(void) {
    double reading;
    for (int i = 0; scanf("%lf", &reading) == 1; i++)
        printf("%d ", model_encode(i % MODEL_COLUMNS, reading));
}
"""


@pytest.mark.parametrize("name", ["mixed", "ranges"])
def test_the_headers_conversion_is_the_one_that_is_checked(name, tmp_path):
    model, firmware, _, X = case(name)
    rng, rows = np.random.default_rng(0), around(model, firmware, X, 200)
    odd = rng.choice([np.nan, np.inf, -1e300, 4e4, -1, 0.499, 2.501, 16, 17, 3], rows.shape)
    rows = np.where(rng.random(rows.shape) < 0.3, odd, rows)
    (tmp_path / "model.h").write_bytes(firmware.files["model.h"])
    (tmp_path / "main.c").write_text(ENCODE)
    subprocess.run([*runtime.compiler(), *SANITIZED, "main.c"], cwd=tmp_path, check=True)
    readings = " ".join(map(repr, rows.ravel().tolist()))
    done = subprocess.run(tmp_path / "a.out", input=readings, capture_output=True, text=True)
    found = np.array(done.stdout.split(), int).reshape(rows.shape)
    np.testing.assert_array_equal(found, firmware.program.readings.steps.codes(rows, model.dtype))
    assert (found[(rows == 2.501) & firmware.program.readings.steps.whole] == 32767).all()


def test_code_that_answers_next_to_nothing_fails(monkeypatch):
    model, _, _, X = case("norm 2")
    monkeypatch.setattr(bounds.Lattice, "limit", 1)
    result = model.firmware(integer=True).check([X], EFFORT, ["-O0"])
    assert any("withholds" in problem for problem in result.problems)


@pytest.mark.parametrize("norm", [2, "inf"])
def test_readings_far_from_zero_are_withheld_wherever_the_reference_withholds(norm):
    X, y = stripes(40, 2)
    X = 6 * X + [90_000, 0]
    model = smnn_compile.build(X, y, radius=0.1, norm=norm, **ALL_ROWS)
    assert model.firmware(integer=True).check([X], EFFORT, ["-O0"]).problems == []


@pytest.mark.parametrize("norm", [1, 2])
def test_a_category_hardly_widens_the_band(norm):
    X, y = iris()
    table = dict(zip("abcd", X.T, strict=True)) | {"site": ["north", "south"] * 75}
    model = smnn_compile.build(table, y, radius=0.1, norm=norm, **ALL_ROWS)
    assert model.firmware(integer=True).check([], EFFORT, ["-O0"]).problems == []


@given(st.integers(0, 1000), st.sampled_from([1, 2]))
def test_the_ball_holds_the_moves_and_the_box_where_some_axes_cannot_move(seed, norm):
    rng = np.random.default_rng(seed)
    widths = np.array([1, 1, rng.integers(2), 0]) * 10 ** rng.uniform(-1, 4, 4)
    box = 10 ** rng.uniform(-1, 1, 4)
    directions = np.vstack([np.eye(4), rng.random((50, 4))])
    moves = widths * directions / np.linalg.norm(directions, norm, axis=1, keepdims=True)
    ball = enclosing_ball(widths, box, norm)
    assert np.linalg.norm((moves + box) / ball, norm, axis=1).max() <= 1
    assert enclosing_ball(np.array([300.0, 300, 0]), np.ones(3), norm)[0] < 300 * 1.07
