"""`prove`, and what `build` and `verify` say of the proof."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import smnn_compile
from smnn_compile.prover import graph
from smnn_compile.verify.counterexample import counterexample
from tests.support import IRIS

MODELS = Path(IRIS).parent
WITNESS, SUBDIVIDED = MODELS / "iris-witness.onnx", MODELS / "moons-subdivided.onnx"


def restated(**entries):
    """Write m.onnx with other metadata, and so with a broken seal."""
    file = onnx.load(WITNESS)
    stated = {entry.key: entry.value for entry in file.metadata_props}
    onnx.helper.set_model_props(file, stated | {k: json.dumps(v) for k, v in entries.items()})
    onnx.save(file, "m.onnx")


def test_the_file_alone_is_proved_and_the_json_is_evidence(run):
    restated(note="the seal does not matter")
    digest = hashlib.sha256(Path("m.onnx").read_bytes()).hexdigest()
    code, out, _ = run("prove m.onnx")
    assert code == 0
    assert all(text in out for text in (digest, "0.22 apart", "radius 0.22", "label only"))
    report = json.loads(run("prove m.onnx --json").out)
    assert (report["proved"], report["sha256"], report["counterexample"]) == (True, digest, None)
    assert report == smnn_compile.prove(Path("m.onnx").read_bytes()).as_dict()


def test_a_proof_imports_no_runtime_and_no_scipy():
    script = (
        "import sys; from smnn_compile import cli; assert cli.run(sys.argv[1:]) == 0; "
        "assert not {'scipy', 'onnxruntime'} & set(sys.modules)"
    )
    line = [sys.executable, "-c", script, "prove", WITNESS, "--tolerance", "0.01"]
    assert subprocess.run(line, capture_output=True, check=False).returncode == 0


def test_the_largest_promise_is_proved_and_a_larger_one_is_not():
    largest = smnn_compile.prove(WITNESS, radius=0.1).largest
    assert smnn_compile.prove(WITNESS, radius=largest)
    assert not smnn_compile.prove(WITNESS, radius=largest * 1.001)
    times = smnn_compile.prove(WITNESS, tolerance=0.01).largest
    assert smnn_compile.prove(WITNESS, tolerance=0.01 * times * 0.999)
    assert not smnn_compile.prove(WITNESS, tolerance=0.01 * times * 1.001)


@pytest.mark.parametrize("norm", [1, 2, "inf"])
def test_a_counterexample_is_within_the_promise_and_gets_two_classes(norm):
    model = smnn_compile.build(IRIS, radius=0.2, norm=norm, scale="standard", vertices=6)
    verdict = smnn_compile.prove(model.content, radius=0.3)
    assert not verdict
    a, b = np.array(verdict.counterexample["inputs"])
    units = [unit for _, unit in verdict.promise["units"]]
    assert np.linalg.norm((a - b) / units, float(norm)) <= 0.3
    assert model.predict([a, b]).tolist() == verdict.counterexample["classes"]
    assert len(set(verdict.counterexample["classes"]) - {"unknown"}) == 2


def test_a_counterexample_is_printed_by_column_and_keeps_exact_columns(run):
    run("build iris.csv --tolerance 0.05,sepal_width=0 --range 0:10 --vertices 3 -o m.onnx")
    line = "prove m.onnx --tolerance 0.075,sepal_width=0"
    code, out, _ = run(line)
    assert (code, "\n  petal_width " in out, "NOT proved" in out) == (1, True, True)
    a, b = np.array(json.loads(run(f"{line} --json").out)["counterexample"]["inputs"])
    assert (np.abs(a - b) <= [0.15, 0, 0.15, 0.15]).all()
    code, _, err = run("prove m.onnx --radius 1")
    assert (code, "--tolerance" in err) == (2, True)


def test_an_uncovered_net_is_not_proved_and_says_why(run):
    code, out, _ = run(f"prove {SUBDIVIDED}")
    assert (code, "subdivided complex" in out, "Largest" in out) == (1, True, False)


@pytest.mark.parametrize(
    "arguments",
    [
        *("iris.csv", "absent.onnx", ".", "pipe", "large.onnx", "empty.onnx"),
        *(f"{WITNESS} {x}" for x in ("--radius -1", "--radius 1 --tolerance 1", "--tolerance x=1")),
    ],
)
def test_bad_input_gets_one_line(run, arguments):
    os.mkfifo("pipe")
    Path("empty.onnx").touch()
    with Path("large.onnx").open("wb") as file:
        file.truncate(graph.MOST_BYTES + 1)
    code, out, err = run(f"prove {arguments}")
    assert (code, out, err.count("\n")) == (2, "", 1)


@pytest.mark.parametrize("key", ["features", "classes", "radius", "scale", "range", "tolerance"])
@pytest.mark.parametrize("value", [None, "text", [[]], {"sepal_width": "text"}])
def test_metadata_that_states_no_promise_gets_one_line(run, key, value):
    restated(**{key: value})
    code, out, err = run("prove m.onnx")
    assert (code, out, err.count("\n")) == (2, "", 1)


@pytest.mark.parametrize("entry", [{"range": {"ghost": [0, 1]}}, {"categories": {"ghost": ["a"]}}])
def test_a_promise_about_a_column_that_is_not_there_is_refused(run, entry):
    restated(**entry)
    code, out, err = run("prove m.onnx")
    assert (code, out, "states no promise" in err) == (2, "", True)


def test_names_stay_inert_and_short(run):
    name = "\x1b[2J\nProved" * 1000
    restated(features=[name, "b", "c", "d"], classes=[*(name + c for c in "abc"), "unknown"])
    code, out, _ = run("prove m.onnx --tolerance 0.3")
    assert (code, "\x1b" in out, "\nProved" in out, len(out) < 3000) == (1, False, False, True)


def test_the_last_line_of_build_says_whether_the_file_was_proved(run, monkeypatch):
    def last_line(radius):
        return run(f"build iris.csv --radius {radius} --vertices 3 -o m.onnx").out.splitlines()[-1]

    assert last_line(0.2).startswith("Proved")
    assert last_line(0).startswith("Wrote")
    monkeypatch.setattr(graph, "MOST_NODES", 1)
    assert last_line(0.2).startswith("Not proved")
    report = smnn_compile.build(IRIS, radius=0.2, vertices=3).report
    assert (report["proved"], "past the limit" in report["proof_reason"]) == (False, True)


def test_verify_gives_the_proof_without_the_definition(run):
    Path("m.onnx").write_bytes(WITNESS.read_bytes())
    code, out, _ = run("verify m.onnx")
    assert (code, "Proved" in out, "nothing was compared" in out) == (0, True, True)
    assert run("verify m.onnx --runtime c").code == 2
    Path("m.onnx").write_bytes(SUBDIVIDED.read_bytes())
    code, _, err = run("verify m.onnx")
    assert (code, "m.smnn.npz is missing" in err) == (2, True)


def test_the_search_needs_no_hint_from_the_prover():
    model = smnn_compile.load(MODELS / "iris-lines.onnx")
    pair = counterexample(model.content, model.metadata | {"radius": 1.5 * model.radius}, None)
    assert model.predict(pair["inputs"]).tolist() == pair["classes"]
    assert counterexample(model.content, model.metadata, None) is None
