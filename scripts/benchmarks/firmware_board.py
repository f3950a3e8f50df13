"""Run C on an emulated Cortex-M. Needs gcc-arm-none-eabi, its newlib and qemu-system-arm."""

import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.firmware_models import INCLUDE, Code
from smnn_compile.targets.c import text

CORES = {
    "M4F": ["-mcpu=cortex-m4", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard"],
    # The board's M4 runs the M0's instructions, and can count them.
    "M0": ["-mcpu=cortex-m0"],
}
# With -icount shift=0 an instruction takes 1 ns, and the board's SysTick runs at 25 MHz.
TICK = 40
_LAYOUT = """
MEMORY { FLASH : ORIGIN = 0, LENGTH = 4M  RAM : ORIGIN = 0x20000000, LENGTH = 1M }
SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) *(.ARM.exidx*) } > FLASH
    .data : { *(.data*) } > RAM  /* The emulator loads it in place. */
    .bss : { *(.bss*) *(COMMON) end = .; } > RAM
}
"""
_DRIVER = """
int model_predict(const CELL *x);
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
        labels[i] = (uint16_t)model_predict(rows[i]);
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


class Cost(NamedTuple):
    flash: int  # with whatever it needs from the C library
    ram: int  # static, and the deepest stack
    instructions: float  # for a row, on average


def measure(code: Code, core: str) -> tuple[Cost, np.ndarray]:
    """What the code adds to a program whose `model_predict` does nothing, and its labels."""
    nothing = f"#include <stdint.h>\nint model_predict(const {code.cell} *x) {{ return 0; }}\n"
    bare, _ = _run(code._replace(files={"model.c": nothing.encode()}), core)
    cost, labels = _run(code, core)
    return Cost(*(whole - part for whole, part in zip(cost, bare, strict=True))), labels


def _run(code: Code, core: str) -> tuple[Cost, np.ndarray]:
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
        rows = text.table(code.rows, code.cell, "rows")
        (folder / "driver.c").write_text(f"#include <stdint.h>\n{rows}{_DRIVER}")
        call(
            *("arm-none-eabi-gcc", "-O2", "-mthumb", *CORES[core], INCLUDE),
            *(f"-DCELL={code.cell}", f"-DROWS={len(code.rows)}", "driver.c", "model.c", "-lm"),
            *("-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections,-e,reset"),
            *("-nostartfiles", "--specs=nano.specs", "--specs=nosys.specs", "-Tlayout.ld"),
        )
        flash, data, zeros = map(int, call("arm-none-eabi-size", "a.out").split()[6:9])
        printed = call(
            *("qemu-system-arm", "-M", "mps2-an386", "-nographic", "-semihosting"),
            *("-icount", "shift=0", "-kernel", "a.out"),
        )
    ticks, stack, *labels = (int(word, 16) for word in printed.split())
    return Cost(flash + data, data + zeros + stack, TICK * ticks / len(labels)), np.array(labels)
