"""What a review of the C code relies on: the header's facts, and a static analyser's silence."""

import hashlib
import shutil
import subprocess
from functools import cache
from unittest import mock

import pytest

import smnn_compile
from smnn_compile.construct.lines import shape
from smnn_compile.version import VERSION
from tests.support import MODELS, iris
from tests.targets.c.test_boards import firmware_for
from tests.targets.c.test_curves import TARGETS, firmware_of, random_net
from tests.targets.c.test_floating import stored

KINDS = [(net, target) for net in ("witness", "wide", "curved") for target in TARGETS]
KINDS += [("moons-delaunay", "floats"), ("lines", "floats")]
# It counts passes through loops for each row of the self-test, which lie at the band's edge.
COUNTER = """
#include <math.h>
#include <stdio.h>
#include <string.h>
static long passes, most;
#define for(...) for (__VA_ARGS__) if (!++passes) {} else
#define while(condition) while (++passes && (condition) ? 1 : (passes -= 1) < 0)
#define M_SELF_TEST
#include "m.c"
int main(void) {
    for (unsigned i = 0; i < sizeof m_test_rows / sizeof *m_test_rows; i++) {
        passes = 0;
#ifdef M_MISSING
        m_classify(m_test_rows[i]);
#else
        m_predict(m_test_rows[i]);
#endif
        if (passes > most) most = passes;
    }
    printf("%ld %ld", most, (long)M_MOST_LOOP_PASSES);
}
"""


@cache
def files_of(net, target):
    if net == "lines":
        # Few units give the same code with short tables, which cppcheck reads far sooner.
        with mock.patch.multiple(shape, LINE_UNITS=4, LEAST_UNITS=4, MOST_UNITS=4):
            options = {"net": "lines", "width": 2, "parallels": True, "epochs": 20}
            return smnn_compile.build(*iris(), radius=0.05, **options).firmware("m").files
    return (stored(net).firmware("m") if "-" in net else firmware_for(net, target)).files


def run_beside(files, folder, *command):
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)


def test_the_header_names_its_version_and_its_model():
    header = stored("moons-fitted").firmware("m").files["m.h"].decode()
    digest = hashlib.sha256((MODELS / "moons-fitted.onnx").read_bytes()).hexdigest()
    assert f'#define M_MODEL_SHA256 "{digest}"' in header
    assert f'#define M_GENERATOR_VERSION "{VERSION}"' in header


def test_the_integer_header_bounds_classify_and_never_says_that_nothing_is_withheld():
    header = firmware_of(random_net(1, n=2, k=2)[0], "integers").files["m.h"].decode()
    assert "m_classify makes at most" in header
    assert "withhold an estimated 0.1% or less of" in header


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize(("net", "target"), KINDS)
def test_no_row_takes_more_work_than_the_header_says(net, target, tmp_path):
    files = files_of(net, target) | {"main.c": COUNTER.encode()}
    run_beside(files, tmp_path, "cc", "main.c", "-lm", "-o", "count")
    most, bound = map(int, run_beside({}, tmp_path, tmp_path / "count").stdout.split())
    assert 0 < most <= bound


@pytest.mark.skipif(not shutil.which("clang"), reason="needs clang")
@pytest.mark.parametrize("curved", [False, True])
def test_clang_finds_no_unused_function_where_no_sum_needs_pairs(curved, tmp_path):
    if curved:
        files = firmware_of(random_net(d=9)[0], "integers").files
    else:
        files = files_of("wide", "integers")
    assert run_beside(files, tmp_path, "clang", "-Wall", "-fsyntax-only", "m.c").stderr == ""


@pytest.mark.skipif(not shutil.which("cppcheck"), reason="needs cppcheck")
@pytest.mark.parametrize(("net", "target"), KINDS)
def test_cppcheck_finds_nothing(net, target, tmp_path):
    # These only add checks. `information` tells of a file that could not be analysed.
    checks = "--enable=warning,style,performance,portability,information"
    command = ["cppcheck", checks, "--suppress=missingIncludeSystem", "m.c"]
    assert run_beside(files_of(net, target), tmp_path, *command).stderr == ""
