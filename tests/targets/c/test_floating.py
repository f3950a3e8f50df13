import platform
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import smnn_compile
from smnn_compile.errors import VerificationError
from smnn_compile.export.firmware import Firmware
from smnn_compile.kinds import to_ir
from smnn_compile.targets.c import runtime, text
from smnn_compile.targets.c.floating import estimates, vertices
from smnn_compile.targets.onnx.schedule import schedule
from smnn_compile.verify.checks import Effort, check_runners
from tests.support import MODELS, run_graph, stripes

WARNINGS = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]
SANITIZED = ["-std=c99", "-O0", "-fsanitize=undefined", "-fno-sanitize-recover=all", *WARNINGS]
EFFORT = Effort(probes=300, pairs=16, rounds=1, edges=32)
HOSTILE = ["a*/b/*", "??/", 'back\\"\\', "line\nbreak", "温度\u202e", "model_x %s {0}"]


def stored(name):
    return smnn_compile.load(MODELS / f"{name}.onnx")


def assert_holds(firmware, X=None):
    result = firmware.check([] if X is None else [X], EFFORT, SANITIZED)
    assert result.problems == []
    return result


def test_the_delaunay_net_holds():
    assert assert_holds(stored("moons-delaunay").firmware()).exact_rows


def test_the_line_net_holds():
    model = smnn_compile.build(
        *stripes(60, 3), radius=0.02, net="lines", parallels=True, width=1, epochs=10
    )
    assert assert_holds(model.firmware()).exact_rows


@pytest.mark.parametrize("norm", [1, 2])
def test_a_witness_complex_far_from_the_origin_answers_as_its_file_does(norm):
    X, y = stripes(70, 5)
    X += 1000
    options = {"norm": norm, "explain": norm == 1, "vertices": "all", "complex": "witness"}
    model = smnn_compile.build(X, y, radius=0.05, **options)
    firmware = model.firmware()
    code = firmware.compile(SANITIZED)
    assert check_runners(firmware.oracle, {"C": code}, [X], EFFORT).problems == []
    assert code.self_test() == 0
    rows = X + np.random.default_rng(0).normal(0, 0.15, X.shape)
    found, labels = code(rows), model.run(rows).label
    assert 0 < (labels == y.max() + 1).sum() < len(rows)
    np.testing.assert_array_equal(found["label"], labels)
    np.testing.assert_allclose(found["margin"], model.explain(rows).margin, atol=2e-3)
    assert firmware.program.constant_bytes <= 4 * X.size + 200
    assert firmware.program.ram_bytes < 1000


@pytest.mark.parametrize(
    ("offset", "unit", "options"),
    [(0, 1, {"range": (0, 1)}), (30, 1, {"norm": 1, "explain": True}), (0, 1e-9, {"norm": 2})],
)
def test_estimates_change_no_output(offset, unit, options, monkeypatch):
    X, y = stripes(37, 9)
    X = offset + unit * X
    model = smnn_compile.build(
        X, y, radius=0.1 * unit, vertices="all", complex="witness", **options
    )
    firmware = model.firmware()
    assert b"model_estimate" in firmware.files["model.c"]
    assert assert_holds(firmware, X).exact_rows
    # Halfway between two vertices, estimates cannot tell which is nearer.
    rows = np.vstack([(X[:, None] * t + X * (1 - t)).reshape(-1, 9) for t in (0.5, 0.55, 0.7)])
    monkeypatch.setattr(estimates, "VERTICES", ())
    expected = model.firmware().compile(SANITIZED)(rows)
    np.testing.assert_equal(firmware.compile(SANITIZED)(rows), expected)


def test_categories_gaps_an_exact_column_and_tied_labels():
    X, y = stripes(40, 3)
    X[::7, 0], X[1], y[1] = np.nan, X[3], (y[3] + 1) % 3
    table = {"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "wet": ["no", "yes"] * 20}
    table["wood"] = ["oak", "ash", "elm", "ash", None] * 8
    model = smnn_compile.build(table, y, tolerance={"a": 0.02, "b": 0, "c": 0.1}, vertices="all")
    assert (model.definition.net.labels == model.definition.net.k).any()
    assert assert_holds(model.firmware()).exact_rows


@pytest.mark.parametrize("promise", [{"radius": 0.6}, {"tolerance": 0.15}])
def test_the_narrowed_band_answers_more_and_holds(promise):
    X, y = stripes(30, 6)
    X = np.clip(3 * X - 1, 0, 1)
    model = smnn_compile.build(X, y, **promise, range=(0, 1), vertices="all", complex="witness")
    plain, X = (
        replace(model.definition.net, retested=0),
        np.clip(3 * stripes(300, 6, 1)[0] - 1, 0, 1),
    )
    narrowed = Firmware(replace(plain, retested=2), model.metadata, model.runner(), "m", False)
    code = narrowed.compile(SANITIZED)
    assert check_runners(narrowed.oracle, {"C": code}, [X], EFFORT).problems == []
    answered = code(X)["label"] < plain.k
    assert answered.sum() > (run_graph(schedule(to_ir(plain)))(X)["label"] < plain.k).sum()


def test_a_weakened_bound_is_caught_and_nothing_is_written(monkeypatch, tmp_path):
    model = smnn_compile.build(*stripes(12, 2), radius=0.05, vertices="all", complex="witness")
    monkeypatch.setattr(vertices, "square_loss", lambda space: -1e-6)
    with pytest.raises(VerificationError, match=r"exact check|reference says unknown"):
        model.export(tmp_path, c="weak")
    assert not list(tmp_path.iterdir())


@pytest.fixture
def no_compiler(monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setattr(runtime, "host_compiler", lambda: None)


@pytest.mark.parametrize(
    "compiler", [["cc", "-std=c99"], ["c++", "-x", "c++", "-std=c++11"]], ids=["C", "C++"]
)
def test_two_models_link_together_and_names_stay_text(compiler, tmp_path, no_compiler):
    if not shutil.which(compiler[0]):
        pytest.skip(f"{compiler[0]} is not installed")
    table = {name: np.arange(6.0) for name in HOSTILE}
    smnn_compile.build(table, HOSTILE, radius=0, vertices="all").export(tmp_path, c="odd")
    stored("moons-fitted").export(tmp_path, c="moons")
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include "moons.h"
        #include "odd.h"
        int main(void) {
            const char *classes[] = ODD_CLASS_NAMES, *columns[] = ODD_COLUMN_NAMES;
            for (int i = 0; i < ODD_CLASSES; i++) {
                float x[ODD_COLUMNS];
                for (int j = 0; j < ODD_COLUMNS; j++) x[j] = (float)i;
                printf("%s|%s|", classes[odd_predict(x)], columns[i]);
            }
            return odd_self_test() + moons_self_test();
        }
    """)
    options = [*WARNINGS, "-DODD_SELF_TEST", "-DMOONS_SELF_TEST", "main.c", "odd.c", "moons.c"]
    subprocess.run([*compiler, *options, "-lm", "-o", "main"], cwd=tmp_path, check=True)
    printed = subprocess.run([tmp_path / "main"], capture_output=True, check=True).stdout.decode()
    model = smnn_compile.build(table, HOSTILE, radius=0, vertices="all")
    names = zip(model.predict(table), model.features, strict=True)
    assert printed == "".join(f"{label}|{column}|" for label, column in names)


def test_it_has_no_state_and_no_symbol_but_its_own(tmp_path, no_compiler):
    stored("moons-fitted").export(tmp_path, c="moons")
    subprocess.run(["cc", "-c", "moons.c"], cwd=tmp_path, check=True)
    listed = subprocess.run(["nm", tmp_path / "moons.o"], capture_output=True, text=True).stdout
    symbols = [line.split()[-2:] for line in listed.splitlines()]
    assert {name for kind, name in symbols if kind == "T"} == {"moons_predict", "moons_explain"}
    assert all(kind in "Ttr" for kind, name in symbols if kind != "U")
    assert all(name.startswith(("moons_", ".L")) for kind, name in symbols if kind != "U")
    for flag in ("-ffast-math", "-ffinite-math-only"):
        done = subprocess.run(["cc", flag, "-E", "moons.c"], cwd=tmp_path, capture_output=True)
        assert done.returncode
        assert b"voids the promise" in done.stderr


def test_it_shares_a_folder_with_other_exports(tmp_path, no_compiler):
    fitted = stored("moons-fitted")
    fitted.export(tmp_path, c="moons")
    fitted.export(tmp_path)
    stored("moons-delaunay").export(tmp_path, c="moons")
    assert (tmp_path / "test_data_set_0" / "input_0.pb").exists()
    (tmp_path / "moons.c").write_text("mine")
    with pytest.raises(smnn_compile.InputError, match="would be lost"):
        fitted.export(tmp_path, c="moons")


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("moons-subdivided", {"c": "m"}, "--complex witness"),
        ("moons-dense", {"c": "m"}, "without --form dense"),
        ("iris-witness", {"c": "m"}, "--dtype float32"),
        ("moons-fitted", {"c": "../m"}, "C identifier"),
        ("moons-fitted", {"c": ""}, "C identifier"),
        ("moons-fitted", {"c": "math"}, "C library"),
        ("moons-fitted", {"integer": True}, "Add --c"),
        ("moons-fitted", {"c": "m", "batch": 1}, "Leave out --batch"),
    ],
)
def test_a_refusal_names_the_way_out(name, options, words, tmp_path):
    with pytest.raises(smnn_compile.InputError, match=words):
        stored(name).export(tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_a_missing_compiler_is_not_a_failed_check(no_compiler):
    with pytest.raises(smnn_compile.InputError, match="set CC"):
        stored("moons-fitted").verify(runtime="c")


@given(st.floats(width=32, allow_nan=False, allow_infinity=False))
def test_a_literal_is_its_float(value):
    assert np.float32(text.literal(value).removesuffix("f")) == value
    assert set(text.literal(value)) & set(".e")


@given(st.text("*/?\\\n\r a"))
def test_no_text_escapes_a_comment(words):
    inner = text.comment(words, [words])[2:-3]
    assert not any(mark in inner for mark in ("*/", "/*", "??", "\\", "\r"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs the x87 unit")
def test_wide_registers_leave_the_band_whole():
    X, heights = [[-1, 0], [0, 3], [0, 0]], np.linspace(1.2, 1.8, 601)
    model = smnn_compile.build(X, [0, 0, 1], radius=0.4, complex="witness", vertices="all")
    try:
        code = model.firmware().compile(["-mfpmath=387", "-O3", "-fno-tree-vectorize"])
    except smnn_compile.InputError:
        pytest.skip("this compiler does not use the x87 unit")
    label = code(np.column_stack([np.full(601, 1.1), heights]))["label"]
    assert 0.4 < heights[label == 0].min() - heights[label == 1].max() < 0.41
    assert code.self_test() == 0
