"""Run C on an emulated Cortex-M or AVR.

Needs gcc-arm-none-eabi, its newlib, qemu-system-arm, gcc-avr, avr-libc and simavr.
"""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.firmware_models import ENTRY, INCLUDE, Code
from smnn_compile.targets.c import text

CORTEX = {
    "M4F": ["-mcpu=cortex-m4", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard"],
    # The board's M4 runs the M0's instructions, and can count them.
    "M0": ["-mcpu=cortex-m0"],
}
CORES = (*CORTEX, "AVR")
# With -icount shift=0 an instruction takes 1 ns, and the board's SysTick runs at 25 MHz.
CORTEX_TICK = 40
AVR_TICK = 256
# An Uno's core with four times its flash and eight times its RAM, so that every model runs.
AVR = "atmega1284p"
AVR_ROWS = 200  # they must fit the flash too
_LAYOUT = """
MEMORY { FLASH : ORIGIN = 0, LENGTH = 4M  RAM : ORIGIN = 0x20000000, LENGTH = 1M }
SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) *(.ARM.exidx*) } > FLASH
    .data : { *(.data*) } > RAM  /* The emulator loads it in place. */
    .bss : { *(.bss*) *(COMMON) end = .; } > RAM
}
"""
_CORTEX_DRIVER = """
#define REGISTER(address) (*(volatile uint32_t *)(address))
#define PAINT 0xA5C3F00Fu

static void host(int call, const void *argument) {
    register int r0 __asm__("r0") = call;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static void print(uint32_t value) {
    char line[10] = "00000000\\n";
    for (int i = 0; i < 8; i++) line[7 - i] = "0123456789abcdef"[value >> 4 * i & 15];
    host(4, line);
}

__attribute__((noinline)) static void measure(void) {
    static uint16_t labels[ROWS];
    volatile uint32_t *top, *low;
    uint32_t ticks = 0, before;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (low = top - 16384; low < top; low++) *low = PAINT;
    before = REGISTER(0xE000E018);
    for (int i = 0; i < ROWS; i++) {
        labels[i] = (uint16_t)bench_label(rows[i]);
        uint32_t now = REGISTER(0xE000E018);
        ticks += (before - now) & 0xFFFFFF;
        before = now;
    }
    for (low = top - 16384; low < top && *low == PAINT;) low++;
    print(ticks);
    print(4 * (uint32_t)(top - low));
    for (int i = 0; i < ROWS; i++) print(labels[i]);
}

void reset(void) {
    REGISTER(0xE000ED88) |= 15 << 20; /* the FPU */
    REGISTER(0xE000E014) = 0xFFFFFF;  /* SysTick */
    REGISTER(0xE000E018) = 0;
    REGISTER(0xE000E010) = 5;
    measure();
    host(0x18, (void *)0x20026); /* exit */
}

__attribute__((section(".vectors"), used)) static void *const vectors[] = {
    (void *)0x20100000, (void *)reset};
"""
_AVR_DRIVER = """
#include <avr/interrupt.h>
#include <avr/pgmspace.h>
#include <avr/sleep.h>
#define PAINT 0xA5
extern uint8_t __heap_start;

static void print(uint32_t value) {
    for (int i = 28; i >= -4; i -= 4) {
        loop_until_bit_is_set(UCSR0A, UDRE0);
        UDR0 = i < 0 ? '\\n' : "0123456789abcdef"[value >> i & 15];
    }
}

int main(void) {
    static uint16_t labels[ROWS];
    static int32_t row[sizeof rows[0] / 4];
    volatile uint8_t *top = (uint8_t *)SP, *low;
    uint32_t ticks = 0;
    uint16_t before;
    UCSR0B = 1 << TXEN0;
    for (low = &__heap_start; low < top; low++) *low = PAINT;
    TCCR1B = 1 << CS12;
    before = TCNT1;
    for (int i = 0; i < ROWS; i++) {
        memcpy_P(row, rows[i], sizeof row);
        labels[i] = bench_label(row);
        uint16_t now = TCNT1;
        ticks += (uint16_t)(now - before);
        before = now;
    }
    for (low = &__heap_start; low < top && *low == PAINT;) low++;
    print(ticks);
    print(top - low);
    for (int i = 0; i < ROWS; i++) print(labels[i]);
    cli();
    sleep_mode();
}
"""


class Cost(NamedTuple):
    flash: int  # with whatever it needs from the C library
    ram: int  # static, and the deepest stack
    work: float  # for a row, on average: instructions, or on the AVR cycles


def measure(code: Code, core: str) -> tuple[Cost, np.ndarray]:
    """What the code adds to a program whose `bench_label` does nothing, and its first labels."""
    bare, _ = _run(code._replace(files={"model.c": ENTRY.format("return 0;").encode()}), core)
    cost, labels = _run(code, core)
    return Cost(*(whole - part for whole, part in zip(cost, bare, strict=True))), labels


def _run(code: Code, core: str) -> tuple[Cost, np.ndarray]:
    rows = code.rows.astype(np.int32)
    if core == "AVR":
        rows, driver, tick, tools = rows[:AVR_ROWS], _AVR_DRIVER, AVR_TICK, "avr"
        storage = "__attribute__((progmem))"
        # With cross-jumping, GCC 5 makes a jump in a large forest that does not reach.
        flags = ["-Os", "-fno-crossjumping", f"-mmcu={AVR}"]
        emulator = ["simavr", "-m", AVR, "-f", "16000000"]
    else:
        driver, tick, tools, storage = _CORTEX_DRIVER, CORTEX_TICK, "arm-none-eabi", ""
        flags = ["-O2", "-mthumb", *CORTEX[core], "-nostartfiles", "-Tlayout.ld", "-Wl,-e,reset"]
        flags += ["--specs=nano.specs", "--specs=nosys.specs"]
        emulator = ["qemu-system-arm", "-M", "mps2-an386", "-nographic", "-semihosting"]
        emulator += ["-icount", "shift=0", "-kernel"]

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def call(*command: str) -> str:
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            done = subprocess.run(command, cwd=folder, input="", text=True, timeout=600, **pipes)
            if done.returncode:
                raise RuntimeError(f"{command[0]} failed: {done.stdout}")
            return done.stdout

        code.write(folder)
        (folder / "layout.ld").write_text(_LAYOUT)
        table = text.table(rows, f"int32_t {storage}", "rows")
        start = f"#include <stdint.h>\n{table}\nint bench_label(const int32_t *readings);"
        (folder / "driver.c").write_text(start + driver)
        call(
            *(f"{tools}-gcc", *flags, INCLUDE, f"-DROWS={len(rows)}", "driver.c", "model.c", "-lm"),
            *("-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"),
        )
        flash, data, zeros = map(int, call(f"{tools}-size", "a.out").split()[6:9])
        printed = call(*emulator, "a.out")
    ticks, stack, *labels = (int(word, 16) for word in re.findall("[0-9a-f]{8}", printed))
    if len(labels) != len(rows):
        raise RuntimeError(f"{code.name} did not finish on the {core}: {printed[-300:]}")
    return Cost(flash + data, data + zeros + stack, tick * ticks / len(rows)), np.array(labels)
