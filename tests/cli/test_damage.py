"""Every command notices a file that is not the one that was built."""

import hashlib
import json
import shutil
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import smnn_compile
from smnn_compile.errors import DamagedError
from smnn_compile.storage import seal
from smnn_compile.version import VERSION
from tests.support import RELEASED

OTHERS = [
    "predict m.onnx iris.csv",
    "evaluate m.onnx iris.csv",
    "inspect m.onnx",
    "plot m.onnx -o m.png",
    "export m.onnx -o out",
]


@pytest.fixture(params=["sealed", "sealed, alone", "format 1"])
def content(request, built):
    if request.param == "format 1":
        for suffix in (".onnx", ".smnn.npz"):
            shutil.copy(RELEASED[0].with_name(f"iris-witness{suffix}"), f"m{suffix}")
    if request.param == "sealed, alone":
        Path("m.smnn.npz").unlink()
    assert smnn_compile.load("m.onnx").radius == 0.22
    return Path("m.onnx").read_bytes()


def flipped(content, bit):
    result = bytearray(content)
    result[bit // 8] ^= 1 << bit % 8
    return bytes(result)


def assert_noticed(run, content):
    Path("m.onnx").write_bytes(content)
    code, out, _ = run("verify m.onnx --json")
    report = json.loads(out)
    assert (code, report["holds"], report["promise"]) == (1, False, None)
    assert report["sha256"] == hashlib.sha256(content).hexdigest()
    for line in OTHERS:
        code, out, err = run(line)
        assert (code, out, len(err.splitlines())) == (2, "", 1)
        assert "damaged" in err


def test_flipped_bits(content, run):
    rng, bits = np.random.default_rng(0), 8 * len(content)
    metadata = 8 * content.rindex(b"\x06format")
    chosen = [*rng.integers(metadata, size=100), *rng.integers(metadata, bits, size=100)]
    for bit in chosen:
        Path("m.onnx").write_bytes(flipped(content, bit))
        with pytest.raises(DamagedError):
            smnn_compile.load("m.onnx")
    for bit in chosen[::50]:
        assert_noticed(run, flipped(content, bit))


def test_weights_rounded_to_half_precision(content, run):
    file = onnx.load_from_string(content)
    tensor = next(t for t in file.graph.initializer if t.name.endswith("centre"))
    values = numpy_helper.to_array(tensor)
    rounded = values.astype(np.float16).astype(values.dtype)
    tensor.CopyFrom(numpy_helper.from_array(rounded, tensor.name))
    assert_noticed(run, file.SerializeToString())
    assert "does NOT hold" in run("verify m.onnx").out


def test_no_bit_of_the_metadata_escapes_the_seal(built):
    content = Path("m.onnx").read_bytes()
    for bit in range(8 * (content.rindex(b"\x06format") - 3), 8 * len(content)):
        with pytest.raises(DamagedError):
            seal.check(flipped(content, bit))


@pytest.mark.parametrize(
    ("old", "new"), [(b"format\x12\x014", b"format\x12\x011"), (b"sha256", b"sha257")]
)
def test_a_sealed_file_cannot_pass_as_format_1(built, run, old, new):
    Path("m.smnn.npz").unlink()
    assert_noticed(run, Path("m.onnx").read_bytes().replace(old, new))


def test_format_1_alone_opens_and_its_damage_gives_no_traceback(run):
    content = RELEASED[0].with_name("iris-witness.onnx").read_bytes()
    Path("m.onnx").write_bytes(content)
    assert "Two float64 inputs" in run("inspect m.onnx").out
    codes = set()
    for bit in range(8 * content.rindex(b"\x06format"), 8 * len(content), 211):
        Path("m.onnx").write_bytes(flipped(content, bit))
        codes |= {run(line).code for line in OTHERS[1:3]}
    assert codes == {0, 2}


@pytest.mark.parametrize(
    ("old", "new"),
    [(b'"width": 5', b'"width": 1'), (b'"none"', b'"nond"'), (b'a", "un', b"a',  un")],
)
def test_format_1_alone_with_senseless_metadata(run, old, new):
    content = RELEASED[0].with_name("iris-witness.onnx").read_bytes()
    Path("m.onnx").write_bytes(content.replace(old, new))
    code, _, err = run("predict m.onnx iris.csv")
    assert (code, "damaged" in err) == (2, True)


def test_verify_gives_evidence(built, run):
    report = json.loads(run("verify m.onnx --json").out)
    assert report["sha256"] == hashlib.sha256(Path("m.onnx").read_bytes()).hexdigest()
    assert report["version"] == VERSION
    assert report["runtime"] == {"name": "onnxruntime", "version": version("onnxruntime")}
    promise = report["promise"]
    assert (promise["radius"], promise["norm"], promise["scale"]) == (0.22, 2, "none")
    assert promise["sentence"].startswith("Two inputs at most 0.22 apart")
    assert promise["sentence"] in built.out
    run("export m.onnx -o out")
    assert json.loads(Path("out/model.json").read_text())["promise"] == promise
