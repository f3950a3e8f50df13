"""A net as C: the two files, and the check of what they compile to."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from smnn_compile.errors import VerificationError
from smnn_compile.export.vectors import choose_vectors
from smnn_compile.kinds import explaining, oracle_of, to_ir
from smnn_compile.nets.net import Net
from smnn_compile.targets.c import floating, runtime, text
from smnn_compile.targets.c import integer as integers
from smnn_compile.targets.c.files import Metadata, files
from smnn_compile.targets.c.program import Program
from smnn_compile.targets.onnx.runtimes import Runner
from smnn_compile.verify.checks import QUICK, Effort, Verification, check_runners


def program_of(net: Net, name: str, integer: bool, whole: Sequence[int] = ()) -> Program:
    """Integer code takes the columns listed in `whole` as they are."""
    graph, name = to_ir(_net_for(net, integer)), text.check_name(name)
    return integers.program(graph, name, whole) if integer else floating.program(graph, name)


def _net_for(net: Net, integer: bool) -> Net:
    """Floats keep the file's band. Integers have a wider one anyway, which proves their margins."""
    return explaining(net) if integer and not net.explains else net


class Firmware:
    def __init__(self, net: Net, metadata: Metadata, run: Runner, name: str, integer: bool) -> None:
        """`run` is the ONNX file, which gives the self-test its labels."""
        whole = [metadata["features"].index(column) for column in metadata.get("whole", ())]
        self.program = program_of(net, name, integer, whole)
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
        code, whole = self.compile(flags), self.program.steps and self.program.steps.whole
        result = check_runners(self.oracle, {"the C code": code}, data, effort, whole)
        if wrong := code.self_test():
            result.problems.append(f"The C code fails {wrong} rows of its self-test.")
        return result

    def checked_files(self) -> dict[str, bytes]:
        """The files, once they have passed the quick check if there is a compiler for it."""
        if runtime.can_compile() and (problems := self.check([], QUICK).problems):
            raise VerificationError(problems[0])
        return self.files
