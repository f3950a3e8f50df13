import json
from pathlib import Path

import pytest

BUILD = "build iris.csv --vertices all --complex witness -o m.onnx"


def test_every_report_states_the_datasheet(run):
    built = run(f"{BUILD} --tolerance 0.02 --tolerance 4=0.03 --range -40:125,sepal_width=:5")
    assert "Two readings of one true input" in built.out
    assert "tolerances apart" in built.out
    for out in (built.out, run("inspect m.onnx").out, run("verify m.onnx").out):
        assert "; ±0.03 for petal_width" in out
        assert "; :5 for sepal_width" in out
    run("export m.onnx -o out")
    for text in (Path("out/model.json").read_text(), run("inspect m.onnx --json").out):
        stated = json.loads(text)
        assert (stated["radius"], stated["norm"]) == (2, "inf")
        assert list(stated["tolerance"].values()) == [0.02, 0.02, 0.02, 0.03]
        assert stated["range"]["sepal_width"] == [None, 5]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "Give --tolerance or --radius"),
        ("--tolerance 1 --radius 0", "excludes --radius"),
        ("--tolerance 1 --norm 2", "excludes --norm"),
        ("--tolerance 1 --scale none", "excludes --scale"),
        ("--tolerance -1", "not '-1'"),
        ("--tolerance 1,species=1", "no feature 'species'"),
        ("--tolerance 100", "No column spans more than 0.059 times its tolerance"),
        ("--radius 0.1 --range=:5", "Line 2: 'sepal_length' is 5.1"),
    ],
)
def test_a_mistake_gets_one_line_and_no_file(run, options, words):
    code, _, err = run(f"{BUILD} {options}")
    assert (code, err.count("\n")) == (2, 1)
    assert words in err
    assert not Path("m.onnx").exists()


def test_a_sweep_with_a_promise_varies_the_size(run):
    assert "vertices  " in run("sweep iris.csv --tolerance 0.05 -o s.png").out
    assert "varies --vertices" in run("sweep iris.csv --radius 0.1 --vertices 9").err
    assert "outside its --range :7.8" in run("sweep iris.csv --range :7.8").err
