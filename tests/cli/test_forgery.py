"""`verify` certifies only the graph and the promise that it checked, whatever the digests say."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from smnn_compile.storage import files, seal
from tests.support import RELEASED


@pytest.fixture
def file(run):
    options = "--tolerance 0.05 --range 0:10 --vertices 3"
    assert run(f"build iris.csv {options} -o m.onnx").code == 0
    return onnx.load("m.onnx")


def forge(file):
    """Write it, with a fresh seal and a definition that vouches for it."""
    content = seal.sealed(file.SerializeToString())
    Path("m.onnx").write_bytes(content)
    arrays = dict(np.load("m.smnn.npz")) | {"onnx_digest": files.digest(content)}
    np.savez("m.smnn.npz", **arrays)


def test_an_honest_file_is_certified_and_the_report_says_what_was_sampled(file, run):
    forge(file)
    assert json.loads(run("verify m.onnx --json").out)["certified"]
    code, out, _ = run("verify m.onnx")
    assert (code, "Sampled" in out, out.endswith("The file holds.\n")) == (0, True, True)


@pytest.mark.parametrize(
    ("key", "old", "new"),
    [
        ("tolerance", "0.05", "0.5"),
        ("tolerance", '"petal_width"', '"other"'),
        ("range", "10.0", "5.0"),
        ("radius", "2", "20"),
        ("norm", '"inf"', "1"),
        ("classes", '"setosa", ', ""),
    ],
)
def test_a_misstated_promise_is_refused_and_not_printed(file, run, key, old, new):
    entry = next(entry for entry in file.metadata_props if entry.key == key)
    entry.value = entry.value.replace(old, new)
    forge(file)
    code, out, _ = run("verify m.onnx")
    assert (code, "does NOT hold" in out, "never get two" in out) == (1, True, False)


def test_nodes_that_change_the_class_at_one_value(file, run):
    graph = file.graph
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = ["honest" if name == "label" else name for name in names]
    constants = {"first": 0, "trigger": np.float32(5.4321), "two": 2}
    graph.initializer.extend(numpy_helper.from_array(np.array(v), n) for n, v in constants.items())
    graph.node.extend(
        [
            helper.make_node("Gather", ["X", "first"], ["cell"], axis=1),
            helper.make_node("Equal", ["cell", "trigger"], ["hit"]),
            helper.make_node("Where", ["hit", "two", "honest"], ["label"]),
        ]
    )
    forge(file)
    code, out, _ = run("verify m.onnx")
    assert (code, "does NOT hold" in out) == (1, True)
    assert "a different graph" in run("inspect m.onnx --scheduled").out


def test_a_file_of_an_earlier_release_verifies_but_is_not_certified(run):
    for suffix in (".onnx", ".smnn.npz"):
        shutil.copy(RELEASED[0].with_name(f"iris-witness{suffix}"), f"m{suffix}")
    code, out, _ = run("verify m.onnx")
    assert (code, "not certified" in out) == (0, True)


def restate(file, key, value):
    next(entry for entry in file.metadata_props if entry.key == key).value = json.dumps(value)
    forge(file)


def test_a_proved_file_is_certified_whichever_release_built_it(file, run):
    file.graph.node[0].name = "as another release might call it"
    restate(file, "release", "9.9.9")
    report = json.loads(run("verify m.onnx --json").out)
    assert (report["proved"], report["certified"]) == (True, True)


def test_a_promise_that_is_too_wide_fails_without_the_definition(file, run):
    stated = {entry.key: json.loads(entry.value) for entry in file.metadata_props}
    restate(file, "tolerance", dict.fromkeys(stated["features"], 0.06))
    Path("m.smnn.npz").unlink()
    code, out, _ = run("verify m.onnx")
    assert (code, "too narrow" in out, "never get two" in out) == (1, True, False)


def test_units_must_be_those_of_the_definition(run):
    run("build iris.csv --radius 0.2 --scale standard --vertices 3 -o m.onnx")
    assert run("verify m.onnx").code == 0
    restate(onnx.load("m.onnx"), "units", [0.1] * 4)
    code, out, _ = run("verify m.onnx")
    assert (code, "misstates its units" in out) == (1, True)
