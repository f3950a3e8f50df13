import json
from pathlib import Path

import numpy as np
import pytest

BUILD = "build takes --label-by file --tolerance 0.01 --vertices 2"


@pytest.fixture
def takes(run):
    rng = np.random.default_rng(0)
    for folder, count in [("takes", 3), ("later", 1)]:
        Path(folder).mkdir()
        for name, centre in [("Rest", 0), ("Walk", 9)]:
            for i in range(count):
                rows = rng.normal(centre, 1, (15, 2))
                np.savetxt(f"{folder}/{name}.{i}.csv", rows, "%.3f", ",", header="a,b", comments="")


def test_every_command_takes_a_folder(run, takes):
    built = run(f"{BUILD} --test later -o takes/m.onnx").out
    assert "held out, by file: takes/Rest.0.csv" in built
    assert "On test rows" in built
    counts = json.loads(run("evaluate takes/m.onnx takes later --label-by file --json").out)
    assert counts["rows"] == counts["right"] == 120
    assert len(run("predict takes/m.onnx takes later/Walk.0.csv").out.splitlines()) == 1 + 105
    assert run("verify takes/m.onnx takes").code == 0
    assert run("plot takes/m.onnx takes --label-by file -o takes/m.png").code == 0
    assert "--label-by" in run("evaluate takes/m.onnx takes").err


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--test takes/Rest.0.csv -o m.onnx", "given twice"),
        ("--test iris.csv -o m.onnx", "--test: The data lacks"),
        ("--test later -o later/Rest.0.csv", "would overwrite an input"),
        ("-o takes/Rest.0.csv", "would overwrite an input"),
        ("--range a=-5:5 -o m.onnx", "Line 2 of takes/Walk.0.csv"),
        ("--label a -o m.onnx", "excludes --label"),
        ("--group a --features a -o m.onnx", "--group names column 'a'"),
    ],
)
def test_refusals(run, takes, more, message):
    result = run(f"{BUILD} {more}")
    assert result.code == 2
    assert message in result.err
