"""The way from readings of 32 bits to a label, with no floating point."""

import shutil
import subprocess
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import smnn_compile
from smnn_compile.targets.c import runtime
from smnn_compile.targets.c.integer.inputs import ROUNDING
from smnn_compile.targets.c.readings import INVALID, MISSING, Readings
from smnn_compile.targets.c.steps import Steps
from smnn_compile.verify.checks import QUICK
from tests.support import stripes
from tests.targets.c.test_curves import firmware_of, random_net
from tests.targets.c.test_integer import ALL_ROWS, SANITIZED, case
from tests.targets.c.test_toolchains import compile_in

pytestmark = pytest.mark.skipif(not runtime.host_compiler(), reason="needs a C compiler")

CONVERT = """
#include <stdio.h>
#include "model.c"
int main(void) {
    int32_t readings[MODEL_COLUMNS];
    model_input x[MODEL_COLUMNS];
    while (fread(readings, sizeof readings, 1, stdin) == 1) {
        model_convert(readings, x);
        for (int j = 0; j < MODEL_COLUMNS; j++) printf("%d ", x[j]);
    }
}
"""


def one_column(offset, step, whole=False, low=-np.inf, high=np.inf, used=True):
    columns = (np.array([part]) for part in (offset, step, False, low, high, used))
    return Readings(Steps(*columns, bits=16), np.array([whole]), "float64")


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.floats(-7, 5), st.floats(-1, 1), st.integers(0, 9), st.booleans())
def test_every_value_of_a_reading_is_within_the_rounding_of_its_x(power, side, far, whole):
    step = 10**power
    offset = round(side * 10**far) if whole else side * 10**far * step
    readings = one_column(float(offset), step, whole)
    least, most = (int(readings.maps[end][0]) for end in ("least", "most"))
    some = np.append(np.random.default_rng(0).integers(least, most + 1, 100), [least, most])
    unit, zero = Fraction(10) ** int(readings.exponents[0]), Fraction(readings.zeros[0])
    spare = 0 if whole else unit * Fraction(9, 16)
    codes = readings.codes(some[:, None])[:, 0]
    assert np.abs(codes).max() < 32767
    assert whole or (codes.min(), codes.max()) == (-32766, 32766)
    for reading, x in zip(some.tolist(), codes.tolist(), strict=True):
        off = zero + reading * unit - Fraction(offset) - x * Fraction(step)
        assert abs(off) + spare <= Fraction(ROUNDING) * Fraction(step)


def test_no_x_wraps_where_float64_is_coarser_than_a_step():
    readings = one_column(1.7e18, 0.3)
    ends = np.array([readings.maps["least"], readings.maps["most"]])
    assert readings.codes(ends)[:, 0].tolist() == [-32766, 32766]


@pytest.mark.parametrize("used", [True, False])
def test_a_reading_just_outside_its_range_is_bad(used):
    readings = one_column(0.2, 1e-4, low=0.1, high=0.3, used=used)
    low, high = readings.of(np.array([[0.1], [0.3]]))[:, 0]
    codes = readings.codes(np.array([[low - 1], [low], [high], [high + 1], [INVALID]]))
    assert (codes[:, 0] == 32767).tolist() == [True, False, False, True, True]


@pytest.mark.parametrize("name", ["mixed", "ranges"])
def test_the_c_converts_any_reading_as_python_does(name, tmp_path):
    _, firmware, _, X = case(name)
    readings, rng = firmware.program.readings, np.random.default_rng(0)
    least, most = readings.maps["least"], readings.maps["most"]
    odd = np.outer([MISSING, MISSING + 1, INVALID - 1, INVALID], np.ones(len(least), int))
    some = rng.integers(least, most + 1, (300, len(least)))
    rows = np.vstack([readings.of(X), least - 1, least, most, most + 1, odd, some]).astype(np.int32)
    assert compile_in(tmp_path, firmware, CONVERT, *runtime.compiler(), *SANITIZED).stderr == ""
    done = subprocess.run(tmp_path / "a.out", input=rows.tobytes(), capture_output=True)
    assert list(map(int, done.stdout.split())) == readings.codes(rows).ravel().tolist()


@pytest.mark.parametrize(("start", "span"), [(0, 2**16), (-(2**23), 2**24), (10**8, 80)])
def test_large_counts_are_taken_as_they_are(start, span):
    X, y = stripes(40, 2)
    X = np.rint(start + span * (X - X.min()) / np.ptp(X))
    model = smnn_compile.build(X, y, tolerance=span // 80, dtype="float64", **ALL_ROWS)
    firmware = model.firmware(integer=True)
    np.testing.assert_array_equal(firmware.program.readings.of(X), X)
    assert firmware.check([X], QUICK, SANITIZED).problems == []


def test_the_self_test_converts_readings():
    firmware = case("norm 2")[0].firmware(integer=True)
    firmware.files["model.c"] = firmware.files["model.c"].replace(b"16) - 32768);", b"16) - 3000);")
    assert firmware.compile(["-O0"]).self_test() > 0


@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="needs a compiler for ARM")
@pytest.mark.parametrize("core", ["m0", "m4"])
@pytest.mark.parametrize("curved", [False, True])
def test_a_cortex_m_needs_no_library_routine_and_no_intrinsic(curved, core, tmp_path):
    """GCC 7 defines __ARM_FEATURE_SIMD32 for the M4, but its arm_acle.h has nothing for it."""
    (tmp_path / "arm_acle.h").touch()
    command = ["arm-none-eabi-gcc", "-O2", "-mthumb", f"-mcpu=cortex-{core}", "-I.", "-Werror"]
    command += ["-U__GNUC__", "-D__GNUC__=7", "-ffunction-sections", "-nostdlib"]
    firmware = firmware_of(random_net(d=11)[0], "integers") if curved else case("mixed")[1]
    name = firmware.program.name
    command.append(f"-Wl,--gc-sections,-e,{name}_classify")
    done = compile_in(tmp_path, firmware, f'#include "{name}.c"\n', *command)
    assert (done.returncode, done.stderr) == (0, "")
