"""The C code on an emulated Arduino Uno, where `int` has 16 bits and `double` 32."""

import re
import shutil
import subprocess
from functools import cache

import numpy as np
import pytest

import smnn_compile
from tests.targets.c.test_curves import TARGETS, firmware_of, net_of

# It prints "=" and the self-test's count.
SKETCH = """
#include <avr/interrupt.h>
#include <avr/sleep.h>
#include <stdlib.h>
#include "m.h"

int main(void) {
    char digits[8];
    UCSR0B = 1 << TXEN0;
    itoa(m_self_test(), digits + 1, 10);
    digits[0] = '=';
    for (const char *c = digits;; c++) {
        loop_until_bit_is_set(UCSR0A, UDRE0);
        UDR0 = *c ? *c : '\\n';
        if (!*c) break;
    }
    cli();
    sleep_mode();
}
"""


@cache
def mixed():
    """A gap, a category and ranges, so that the code has every kind of table."""
    a, b, c = np.random.default_rng(0).random((3, 90))
    table = {"a": np.where(c < 0.1, np.nan, a), "b": b, "c": np.where(c < 0.5, "u", "v")}
    ranges = {"a": (0, 1), "b": (0, 1)}
    options = {"complex": "witness", "vertices": 12}
    return smnn_compile.build(table, a + b + c > 1.5, radius=0.02, range=ranges, **options)


@cache
def firmware_for(net, target):
    if net == "curved":
        return firmware_of(net_of("percent")[0], target)
    model = unmixed(20, 9) if net == "wide" else mixed()
    return model.firmware("m", integer=target == "integers")


@cache
def unmixed(rows, columns):
    X = np.random.default_rng(0).normal(size=(rows, columns))
    return smnn_compile.build(X, X[:, 0] > 0, radius=0.1, complex="witness", vertices="all")


def output(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def on_an_uno(firmware, folder, *compiler):
    """Its bytes of static RAM, and how many cases of its self-test go wrong."""
    for name, content in {**firmware.files, "main.c": SKETCH.encode()}.items():
        (folder / name).write_bytes(content)
    flags = ["-Os", "-mmcu=atmega328p", "-Wall", "-Wextra", "-Werror", "-DM_SELF_TEST"]
    flags += ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
    output(folder, *compiler, *flags, "main.c", "m.c", "-lm", "-o", "uno.elf")
    _, data, bss = output(folder, "avr-size", "uno.elf").splitlines()[1].split()[:3]
    printed = output(folder, "simavr", "-m", "atmega328p", "-f", "16000000", "uno.elf")
    return int(data) + int(bss), int(re.search(r"=(\d+)", printed)[1])


needs_an_uno = pytest.mark.skipif(
    not (shutil.which("avr-gcc") and shutil.which("simavr")), reason="needs avr-gcc and simavr"
)


@needs_an_uno
@pytest.mark.parametrize("compiler", [("avr-gcc", "-std=c99"), ("avr-g++", "-std=gnu++11")])
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("net", ["witness", "wide", "curved"])
def test_no_table_takes_ram(net, target, compiler, tmp_path):
    assert on_an_uno(firmware_for(net, target), tmp_path, *compiler) == (0, 0)


@needs_an_uno
def test_constants_of_three_times_the_ram(tmp_path):
    firmware = unmixed(130, 24).firmware("m", integer=True)
    assert firmware.program.constant_bytes > 6000
    assert on_an_uno(firmware, tmp_path, "avr-g++") == (0, 0)
