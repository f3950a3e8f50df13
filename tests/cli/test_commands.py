import csv
import io
import json
import os
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import smnn_compile
from smnn_compile.cli.commands import cli
from tests.support import RELEASED, iris


def test_build_reports_what_it_did(built):
    for words in (
        "sepal_length, sepal_width, petal_length, petal_width",
        "at most 0.22 apart",
        "Lines 72 and 140, the closest with different labels, are 0.223607 apart.",
        "On held-out rows",
        "kB",
    ):
        assert words in built.out
    assert built.err == ""
    assert sorted(os.listdir()) == ["iris.csv", "m.onnx", "m.smnn.npz"]


def test_predict_evaluate_and_inspect_need_only_the_onnx_file(built, run):
    Path("m.smnn.npz").unlink()
    rows = list(csv.DictReader(io.StringIO(run("predict m.onnx iris.csv").out)))
    assert [row["label"] for row in rows] == iris()[1].tolist()
    assert {row["probability"] for row in rows} == {"1"}
    counts = json.loads(run("evaluate m.onnx iris.csv --json").out)
    assert counts["by_class"]["setosa"] == {"rows": 50, "right": 50, "unknown": 0, "wrong": 0}
    assert "150 (100.0%)" in run("evaluate m.onnx iris.csv").out
    assert json.loads(run("inspect m.onnx --json").out)["vertices"] == 149
    for line in ("export m.onnx -o out", "inspect m.onnx --ir"):
        code, _, err = run(line)
        assert (code, "m.smnn.npz is missing" in err) == (2, True)


def test_predict_lines_up_with_its_input(built, run):
    Path("new.csv").write_text(
        "Petal Width;note;PETAL_LENGTH;sepal_width;sepal_length\n"
        "0,2;a;1,4;3,5;5,1\n;b;1;1;1\n9;c;90;9;9\n"
    )
    assert run("predict m.onnx new.csv --probabilities").out.splitlines() == [
        "label,p(setosa),p(versicolor),p(virginica),p(unknown)",
        "setosa,1,0,0,0",
        "unknown,0,0,0,1",
        "unknown,0,0,0,1",
    ]
    Path("short.csv").write_text("sepal_length,sepal_width,colour\n1,2,3\n")
    code, out, err = run("predict m.onnx short.csv")
    assert (code, out, "petal_length" in err) == (2, "", True)


def test_names_stay_text(run):
    names = ["=1+1", "\x1b[31mred", "unknown", "NA", "01", "1"]
    rows = "".join(f"{i + 0.1 * j},{name}\n" for i, name in enumerate(names) for j in (0, 1))
    Path("t.csv").write_text(f"x\x1b,label\n{rows}")
    printed = (
        run("build t.csv --vertices all --radius 0.1 -o t.onnx").out
        + run("evaluate t.onnx t.csv").out
    )
    printed += run("inspect t.onnx").out + run("verify t.onnx").out
    assert "\x1b" not in printed
    assert "(unknown) for no answer" in printed
    labels = [line.split(",")[0] for line in run("predict t.onnx t.csv").out.splitlines()[1::2]]
    assert labels == ["'=1+1", "\\x1b[31mred", "unknown", "NA", "01", "1"]


def test_verify_and_the_ir(built, run):
    report = json.loads(run("verify m.onnx iris.csv --json").out)
    assert report["holds"]
    assert report["closest_pair"]["distance"] > 0.22
    assert "= WitnessShares(" in run("inspect m.onnx --ir").out
    content = Path("m.onnx").read_bytes()
    centre = iris()[0].mean(axis=0).astype(np.float32)
    Path("m.onnx").write_bytes(content.replace(centre.tobytes(), (centre + 0.1).tobytes()))
    code, out, _ = run("verify m.onnx")
    assert (code, "does NOT hold" in out) == (1, True)


def test_npz(run):
    X, y = iris()
    np.savez("d.npz", X=X, y=y)
    assert (
        json.loads(run("build d.npz --vertices all --radius 0.2 -o m.onnx --json").out)["training"][
            "right"
        ]
        == 150
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("iris.csv --radius -1", "--radius must be"),
        ("iris.csv --radius nan", "--radius must be"),
        ("iris.csv --radius inf", "--radius must be"),
        ("iris.csv --radius wide", "not a valid float"),
        ("iris.csv", "--radius"),
        ("iris.csv --radius 100", "No two rows are more than 7.7 apart"),
        ("iris.csv --radius 1 --form dense --complex witness", "Leave out one"),
        ("iris.csv --radius 1 --width 3", "--net lines"),
        ("iris.csv --radius 1 --net lines --vertices all", "--net simplicial"),
        ("iris.csv --radius 1 --subdivisions 2", "--complex subdivided"),
        ("iris.csv --radius 1 --vertices some", "auto, all, fit"),
        ("iris.csv --radius 1 --seed -1", "--seed"),
        ("absent.csv --radius 1", "absent.csv"),
        ("empty.csv --radius 1", "empty"),
        ("ragged.csv --radius 1", "ine 152"),
        ("word.csv --radius 1", "ine 152"),
        ("wide.npz --radius 0 --complex delaunay", "--complex witness"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_files_alone(built, run, arguments, words):
    text = Path("iris.csv").read_text()
    for name, content in {
        "empty": "",
        "ragged": text + "1,2\n",
        "word": text + "1,2,x,4,setosa\n",
    }.items():
        Path(f"{name}.csv").write_text(content)
    np.savez("wide.npz", X=np.random.default_rng(0).random((500, 9)), y=np.arange(500) % 2)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    code, out, err = run(f"build {arguments} -o m.onnx")
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    assert words in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("iris.csv -o iris.csv", "overwrite an input"),
        ("iris.csv -o link.onnx", "overwrite an input"),
        ("d.smnn.npz -o d.onnx", "overwrite an input"),
        ("iris.csv -o nowhere/m.onnx", "no folder"),
        ("iris.csv -o .", "not a plain file"),
    ],
)
def test_outputs_that_cannot_be_written(run, line, words):
    Path("link.onnx").symlink_to("iris.csv")
    Path("d.smnn.npz").touch()
    code, _, err = run(f"build {line} --radius 0.1")
    assert (code, words in err) == (2, True)


@pytest.mark.parametrize("failing_move", range(2))
def test_an_interrupted_build_leaves_the_earlier_files(built, run, monkeypatch, failing_move):
    before, moves, replace = (
        {p: p.read_bytes() for p in Path().iterdir()},
        iter(range(99)),
        os.replace,
    )

    def interrupted(*paths):
        replace(*paths)
        if next(moves) == failing_move:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", interrupted)
    assert run("build iris.csv --radius 0.1 --vertices all --complex witness -o m.onnx").code == 130
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "smnn_compile", "build", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--radius" in result.stdout
    assert "numpy" not in result.stderr


@pytest.mark.parametrize("name", ["build", "sweep"])
def test_help_lists_every_option_under_a_heading(run, name):
    common, special = run(f"{name} --help").out.split("The paper's net:")
    options = [p.opts[-1] for p in cli.commands[name].params if p.param_type_name == "option"]
    assert all(f" {option} " in common + special for option in options)
    assert ("--tolerance" in common, "--complex" in common, "--width" in common) == (1, 0, 0)


def test_a_printed_margin_is_short_and_never_rounded_up(built, run):
    rows = csv.DictReader(io.StringIO(run("predict m.onnx iris.csv --explain").out))
    margins = smnn_compile.load("m.onnx").explain(iris()[0]).margin.tolist()
    for row, margin in zip(rows, margins, strict=True):
        assert margin * (1 - 1e-5) <= Fraction(row["margin"]) <= margin
        assert len(row["margin"].replace(".", "").lstrip("0")) <= 6


def test_a_line_net_adds_its_verdict(run):
    run("build iris.csv --radius 0.2 --net lines --epochs 200 -o l.onnx")
    assert "plane of order 3" in run("inspect l.onnx").out
    rows = list(csv.DictReader(io.StringIO(run("predict l.onnx iris.csv").out)))
    assert {row["verdict"] for row in rows if row["label"] != "unknown"} == {"convincing"}
    assert {row["verdict"] for row in rows if row["label"] == "unknown"} <= {
        "imagined",
        "undecided",
    }


def test_sweep_plot_and_export(built, run):
    assert "radius  " in run("sweep iris.csv --vertices all --complex witness -o s.png").out
    Path("bare.csv").write_text("5.1,3.5,1.4,0.2\n6.3,3.3,6.0,2.5\n")
    for line in ("plot m.onnx iris.csv -o a.png --axes 1,3", "plot m.onnx bare.csv -o b.png"):
        assert run(line).code == 0
    assert all(Path(f"{name}.png").read_bytes().startswith(b"\x89PNG") for name in "sab")
    assert ".png, .svg, .pdf" in run("plot m.onnx -o m.smnn.npz").err
    assert "out/model.onnx" in run("export m.onnx -o out").out
    assert "--batch must be" in run("export m.onnx -o out --batch 0").err


def test_other_runtimes(built, run, monkeypatch):
    assert run("verify m.onnx --runtime onnx.reference").code == 0
    monkeypatch.setitem(sys.modules, "tract", None)
    code, _, err = run("verify m.onnx --runtime tract")
    assert (code, "pip install 'smnn-compile[tract]'" in err) == (2, True)


@pytest.mark.parametrize(("vertices", "holds"), [("all", True), ("6", False)])
def test_inspect_and_export_say_when_a_file_holds_rows(run, vertices, holds):
    run(f"build iris.csv --radius 0.2 --complex witness --vertices {vertices} -o m.onnx")
    for line in ("inspect m.onnx", "export m.onnx -o out"):
        assert ("training rows" in run(line).out) == holds
        assert json.loads(run(f"{line} --json").out)["holds_training_rows"] is holds
    Path("out/index.html").write_text("mine")
    assert [run(f"export m.onnx -o out {flag}").code for flag in ("", "--force")] == [2, 0]


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("--help", 0),
        ("predict m.onnx iris.csv", 0),
        ("inspect m.onnx", 0),
        ("inspect absent.onnx", 2),
        ("verify iris.csv", 1),
    ],
)
def test_a_closed_pipe_changes_no_exit_code(built, line, code):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert python("-m", "smnn_compile", *line.split(), stdout=pipe, stderr=pipe) == code


def test_predicting_and_evaluating_import_neither_onnx_nor_scipy(built):
    program = (
        "import sys, smnn_compile\n"
        "for path in sys.argv[1:]: smnn_compile.load(path).predict([[1, 2, 3, 4]])\n"
        "assert smnn_compile.load('m.onnx').evaluate([[99, 2, 3, 4]], ['setosa']).reasons\n"
        "sys.exit('onnx' in sys.modules or 'scipy' in sys.modules)"
    )
    assert python("-c", program, "m.onnx", RELEASED[0]) == 0


def python(*arguments, **streams):
    environment = os.environ | {"PYTHONPATH": str(Path(smnn_compile.__file__).parent.parent)}
    return subprocess.call([sys.executable, *arguments], env=environment, **streams)


def test_export_as_c_says_whether_it_was_checked(built, run, monkeypatch):
    assert "passed its check" in run("export m.onnx -o src --c iris").out
    assert sorted(path.name for path in Path("src").glob("[!.]*")) == ["iris.c", "iris.h"]
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setenv("PATH", "")
    assert "not checked" in run("export m.onnx -o src --c iris").out
    code, _, err = run("verify m.onnx --runtime c")
    assert (code, "set CC" in err) == (2, True)
