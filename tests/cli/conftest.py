import shutil
from typing import NamedTuple

import pytest

from smnn_compile import cli
from tests.support import IRIS


class Result(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder that holds iris.csv."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(IRIS, tmp_path)
    return lambda line: Result(cli.run(line.split()), *capsys.readouterr())


@pytest.fixture
def built(run):
    result = run("build iris.csv --radius 0.22 --vertices all --complex witness -o m.onnx")
    assert result.code == 0
    return result
