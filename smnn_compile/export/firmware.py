"""A net as C: the two files, and the check of what they compile to."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from smnn_compile.errors import VerificationError
from smnn_compile.export.vectors import choose_vectors
from smnn_compile.kinds import explaining, oracle_of, to_ir
from smnn_compile.nets.net import Net
from smnn_compile.targets.c import floating, runtime, text
from smnn_compile.targets.c import integer as integers
from smnn_compile.targets.c.files import Metadata, files
from smnn_compile.targets.running import Runner
from smnn_compile.verify.checks import QUICK, Effort, Verification, check_runners


class Firmware:
    def __init__(self, net: Net, metadata: Metadata, run: Runner, name: str, integer: bool) -> None:
        """`run` is the ONNX file, which gives the self-test its labels."""
        text.check_name(name)
        # Floats keep the file's band. Integers have a wider one anyway, which proves their margins.
        if integer and not net.explains:
            net = explaining(net)
        graph = to_ir(net, explained=True).only("label", "guess", "margin")
        number = metadata["features"].index
        self._whole = [number(column) for column in metadata.get("whole", ()) if integer]
        if integer:
            large = [number(column) for column in metadata.get("large", ())]
            self.program = integers.program(graph, name, self._whole, large)
        else:
            self.program = floating.program(graph, name)
        self.oracle = oracle_of(net)
        self._metadata, self._run = metadata, run

    @cached_property
    def files(self) -> dict[str, bytes]:
        X, outputs, _ = choose_vectors(self.oracle, self._run)
        return files(self.program, self._metadata, X, outputs["label"])

    def compile(self, flags: Sequence[str] = (), compiler: Sequence[str] = ()) -> runtime.Compiled:
        """With the compiler in CC, unless another is given."""
        command = [*(compiler or runtime.compiler()), "-O2", *flags]
        return runtime.Compiled(self.program, self.files, command)

    def check(
        self,
        data: Iterable[np.ndarray],
        effort: Effort,
        flags: Sequence[str] = (),
        compiler: Sequence[str] = (),
    ) -> Verification:
        code = self.compile(flags, compiler)
        whole = self.program.readings.whole if self.program.readings else None
        fractions: list[np.ndarray] = []  # the rows that have one, and in which whole columns

        def noting_fractions() -> Iterator[np.ndarray]:
            for X in data:
                cells = X[:, self._whole]
                found = np.isfinite(cells) & (cells != np.rint(cells))
                fractions.extend(found[found.any(axis=1)])
                yield X

        result = check_runners(self.oracle, {"the C code": code}, noting_fractions(), effort, whole)
        if fractions:
            columns = np.compress(np.any(fractions, axis=0), self._whole)
            names = ", ".join(self._metadata["features"][j] for j in columns)
            result.problems.append(
                f"The integer code cannot answer {len(fractions):,} of the data's rows: they have "
                f"fractions in columns that were whole in training ({names}). Build from rows "
                "that have some."
            )
        if wrong := code.self_test():
            result.problems.append(f"The C code fails {wrong} cases of its self-test.")
        return result

    def checked_files(self) -> dict[str, bytes]:
        """The files, once they have passed the quick check if there is a compiler for it."""
        compiler = runtime.host_compiler()
        if compiler and (problems := self.check([], QUICK, compiler=compiler).problems):
            raise VerificationError(problems[0])
        return self.files
