"""Compile generated C with the local compiler, and run rows through it."""

import os
import shlex
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from smnn_compile.errors import InputError
from smnn_compile.targets.c.files import cells
from smnn_compile.targets.c.program import Program
from smnn_compile.targets.c.source import Source
from smnn_compile.targets.running import Outputs, RunError


class Compiled:
    """A program in a temporary folder. Call it on raw rows for `label`, `guess` and `margin`."""

    def __init__(
        self, program: Program, files: Mapping[str, bytes], command: Sequence[str]
    ) -> None:
        self._program = program
        name = program.name
        self._folder = Path(tempfile.mkdtemp(prefix="smnn-"))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        driver = Source(name).render("templates/driver.c", program=program)
        # No model's name has a hyphen.
        for file, content in {**files, "the-driver.c": driver.encode()}.items():
            (self._folder / file).write_bytes(content)
        options = [f"-D{name.upper()}_SELF_TEST", "-o", "run"]
        try:
            _run([*command, *options, "the-driver.c", f"{name}.c", "-lm"], self._folder, "compile")
        except RunError as error:
            # Code that never ran has no verdict.
            raise InputError(f"Could not check. {error}") from error

    def __call__(self, X: np.ndarray) -> Outputs:
        self._run_on(cells(self._program, X).tobytes())
        label, guess, margin = np.fromfile(self._folder / "outputs").reshape(-1, 3).T
        return {
            "label": label.astype(np.int64),
            "guess": guess.astype(np.int64),
            "margin": margin * self._program.margin_step,
        }

    def self_test(self) -> int:
        """How many of its test rows get a wrong label."""
        return int(self._run_on(b""))

    def _run_on(self, rows: bytes) -> str:
        (self._folder / "rows").write_bytes(rows)
        return _run([str(self._folder / "run")], self._folder, "run")


def compiler() -> list[str]:
    """The command in CC, or else cc. Its programs must run on this machine."""
    name, *options = _words_of_cc()
    if not (path := shutil.which(name)):
        raise InputError(f"There is no C compiler named {name}. Install one, or set CC.")
    if not _builds_for_host(path, *options):
        raise InputError(
            f"Could not check the C code: {' '.join([name, *options])} makes no program that runs "
            "on this machine. Set CC to a compiler that does, not a cross-compiler."
        )
    return [os.path.abspath(path), *options]


def host_compiler() -> list[str] | None:
    """The first compiler whose programs run on this machine, starting with the one in CC."""
    for name, *options in (_words_of_cc(), ["cc"], ["gcc"], ["clang"]):
        if (path := shutil.which(name)) and _builds_for_host(path, *options):
            return [os.path.abspath(path), *options]
    return None


def _words_of_cc() -> list[str]:
    value = os.environ.get("CC", "").strip() or "cc"
    if shutil.which(value):  # a path may have spaces
        return [value]
    words = shlex.shlex(value, posix=True)
    words.whitespace_split = True
    words.commenters = ""
    words.escape = ""  # Windows paths have backslashes
    try:
        return list(words)
    except ValueError as error:
        raise InputError(f"CC has a quote that is never closed: {value}") from error


@cache
def _builds_for_host(path: str, *options: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "empty.c").write_text("#include <stdio.h>\nint main(void) { return 0; }\n")
        try:
            _run([os.path.abspath(path), *options, "empty.c", "-o", "run"], Path(folder), "compile")
            _run([str(Path(folder, "run"))], Path(folder), "run")
        except RunError:
            return False
    return True


def version() -> str:
    banner = subprocess.run([*compiler(), "--version"], capture_output=True).stdout
    return banner.decode(errors="replace").partition("\n")[0]


def _run(command: list[str], folder: Path, verb: str) -> str:
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
    except OSError as error:
        raise RunError(f"The C code does not {verb}: {error.strerror}.") from error
    if done.returncode:
        reason = " ".join(done.stderr.decode(errors="replace").split())[:400]
        raise RunError(f"The C code does not {verb}: {reason or f'status {done.returncode}'}")
    return done.stdout.decode()
