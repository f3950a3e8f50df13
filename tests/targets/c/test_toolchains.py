"""The C code under other compilers and options, and the verdicts that depend on them."""

import json
import shutil
import subprocess
from functools import cache

import numpy as np
import pytest

import smnn_compile
from smnn_compile.cli import run
from smnn_compile.export.firmware import Firmware
from smnn_compile.targets.c import runtime
from smnn_compile.verify.checks import QUICK
from tests.support import MODELS, stripes

pytestmark = pytest.mark.skipif(not runtime.host_compiler(), reason="needs a C compiler")

MOONS = str(MODELS / "moons-fitted.onnx")
CALLS_ENCODE = '#include "model.h"\nint first(double x) { return model_encode(0, x); }\n'


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@cache
def with_gaps(dtype="float32"):
    X, y = stripes(40, 2)
    table = {"a": np.where(np.arange(40) % 5, X[:, 0], np.nan), "count": np.rint(40 * X[:, 1])}
    options = {"complex": "witness", "vertices": "all", "dtype": dtype}
    return smnn_compile.build(table, y, tolerance={"a": 0.01, "count": 1}, **options)


def compile_in(folder, firmware, source, *command):
    for name, content in {**firmware.files, "main.c": source.encode()}.items():
        (folder / name).write_bytes(content)
    return subprocess.run([*command, "main.c"], cwd=folder, capture_output=True, text=True)


@needs("arm-none-eabi-gcc")
def test_a_cross_compiler_gives_no_verdict_and_export_uses_the_hosts(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("CC", "arm-none-eabi-gcc -mcpu=cortex-m0")
    assert run(["verify", MOONS, "--runtime", "c"]) == 2
    assert "Could not check" in capsys.readouterr().err
    assert run(["export", MOONS, "-o", str(tmp_path), "--c", "m"]) == 0
    assert f"with {shutil.which('cc')}, and passed" in capsys.readouterr().out


def test_code_that_does_not_compile_gets_no_verdict(monkeypatch):
    monkeypatch.setenv("CC", "cc -ffast-math")
    with pytest.raises(smnn_compile.InputError, match=r"Could not check.*voids the promise"):
        smnn_compile.load(MOONS).verify(runtime="c")


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (r"C:\tools\gcc.exe -O1", r"named C:\tools\gcc.exe."),
        (r'"C:\Program Files\gcc.exe" -O1', r"named C:\Program Files\gcc.exe."),
        ('cc "-O1', "never closed"),
    ],
)
def test_cc_keeps_its_backslashes_and_a_stray_quote_is_an_error(value, words, monkeypatch):
    monkeypatch.setenv("CC", value)
    with pytest.raises(smnn_compile.InputError) as error:
        runtime.compiler()
    assert words in str(error.value)


def test_fractions_in_a_whole_column_fail_and_export_names_it(tmp_path, capsys):
    X = np.array([[0.5, 3], [0.5, 3.5], [np.nan, 7.25], [0.2, np.nan]])
    (problem,) = with_gaps().firmware(integer=True).check([X, X], QUICK).problems
    assert "4 of the data's rows" in problem
    assert "(count)" in problem
    with_gaps().save(path := tmp_path / "m.onnx")
    assert run(["export", str(path), "-o", str(tmp_path), "--c", "m", "--integer", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["whole"] == ["count"]


@needs("clang")
@pytest.mark.parametrize("integer", [False, True])
def test_gaps_and_bad_cells_survive_options_that_no_macro_shows(integer):
    firmware = with_gaps().firmware(integer=integer)
    code = firmware.compile(["-fno-honor-nans", "-funsafe-math-optimizations"], ["clang"])
    X = np.array([[a, count] for a in (np.nan, np.inf, 0.1) for count in (np.nan, 5, 20, 35)])
    labels = with_gaps().run(X).label
    assert len(set(labels)) > 1
    np.testing.assert_array_equal(code(X)["label"], labels)
    assert code.self_test() == 0


@needs("avr-gcc")
def test_an_old_gcc_does_not_reorder_sums(tmp_path):
    source = '#include "model.c"\nfloat kept(float x) { return (x + 1e8f) - 1e8f; }\n'
    command = ["avr-gcc", "-std=c99", "-O2", "-funsafe-math-optimizations", "-S", "-o", "-"]
    done = compile_in(tmp_path, with_gaps().firmware(), source, *command)
    assert "voids the promise" in done.stderr or "__addsf3" in done.stdout.split("\nkept:")[1]


@pytest.mark.parametrize(
    ("dtype", "command", "refusal"),
    [
        ("float32", ["cc", "-ffast-math"], "under_fast_math"),
        pytest.param("float64", ["avr-gcc"], "unless_double_has_64_bits", marks=needs("avr-gcc")),
        pytest.param("float32", ["avr-gcc"], None, marks=needs("avr-gcc")),
    ],
)
def test_encode_compiles_only_where_it_keeps_the_promise(dtype, command, refusal, tmp_path):
    firmware, command = with_gaps(dtype).firmware(integer=True), [*command, "-std=c99", "-c"]
    done = compile_in(tmp_path, firmware, CALLS_ENCODE, *command)
    assert bool(done.returncode) == bool(refusal)
    assert (refusal or "") in done.stderr
    rest = '#define MODEL_SELF_TEST\n#include "model.c"\n'
    assert compile_in(tmp_path, firmware, rest, *command).returncode == 0


def test_the_self_test_calls_encode():
    firmware = with_gaps().firmware(integer=True)
    firmware.files["model.h"] = firmware.files["model.h"].replace(b"return x;", b"return x + 1;")
    assert firmware.compile().self_test() > 0


def test_the_header_names_the_classes_that_are_never_answered():
    model = with_gaps()
    metadata = model.metadata | {"never_answered": ["rare", "odd */"]}
    firmware = Firmware(model.definition.net, metadata, model.runner(), "m", False)
    assert "never answers these classes: rare, odd * /." in firmware.files["m.h"].decode()
