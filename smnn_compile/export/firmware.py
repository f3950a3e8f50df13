"""A net as C: the two files, and the check of what they compile to."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from importlib import import_module

import numpy as np

from smnn_compile.errors import VerificationError
from smnn_compile.export.vectors import choose_vectors
from smnn_compile.geometry.rounding import to_grid
from smnn_compile.kinds import explaining, oracle_of, to_ir
from smnn_compile.nets.net import Net
from smnn_compile.targets.c import runtime, text
from smnn_compile.targets.c.files import Metadata, cells, files
from smnn_compile.targets.c.program import BAD_CELL, GAP_CELL, Program
from smnn_compile.targets.onnx.runtimes import Runner
from smnn_compile.verify.checks import QUICK, Effort, Verification, check_runners


def program_of(net: Net, name: str, integer: bool) -> Program:
    generator = import_module(f"smnn_compile.targets.c.{'integer' if integer else 'floating'}")
    program: Program = generator.program(to_ir(_net_for(net, integer)), text.check_name(name))
    return program


def _net_for(net: Net, integer: bool) -> Net:
    """Floats keep the file's band. Integers have a wider one anyway, which proves their margins."""
    return explaining(net) if integer and not net.explains else net


class Firmware:
    def __init__(self, net: Net, metadata: Metadata, run: Runner, name: str, integer: bool) -> None:
        """`run` is the ONNX file, which gives the self-test its labels."""
        self.program = program_of(net, name, integer)
        self.oracle = oracle_of(_net_for(net, integer))
        self._metadata, self._run = metadata, run

    @cached_property
    def files(self) -> dict[str, bytes]:
        X, outputs, _ = choose_vectors(self.oracle, self._run)
        return files(self.program, self._metadata, X, outputs["label"])

    def compile(self, flags: Sequence[str] = ()) -> runtime.Compiled:
        return runtime.Compiled(self.program, self._metadata, self.files, flags)

    def check(
        self, data: Iterable[np.ndarray], effort: Effort, flags: Sequence[str] = ()
    ) -> Verification:
        code, snap = self.compile(flags), None if self.program.steps is None else self._snap
        result = check_runners(self.oracle, {"the C code": code}, data, effort, snap)
        if wrong := code.self_test():
            result.problems.append(f"The C code fails {wrong} rows of its self-test.")
        return result

    def checked_files(self) -> dict[str, bytes]:
        """The files, once they have passed the quick check if there is a compiler for it."""
        if runtime.can_compile() and (problems := self.check([], QUICK).problems):
            raise VerificationError(problems[0])
        return self.files

    def _snap(self, X: np.ndarray) -> np.ndarray:
        """The rows that the integer cells of these rows stand for."""
        whole = cells(self.program, self._metadata, X)
        values = to_grid(self.program.offsets + self.program.steps * whole, self.oracle.space.dtype)
        return np.where(whole == GAP_CELL, np.nan, np.where(whole == BAD_CELL, np.inf, values))
