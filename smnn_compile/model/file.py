"""An ONNX file that is open, with the definition that it was built from."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from smnn_compile.contract.options import C_RUNTIMES
from smnn_compile.errors import InputError
from smnn_compile.model.definition import Definition
from smnn_compile.rounding.errstate import default_errstate
from smnn_compile.storage import files, metadata, pair
from smnn_compile.targets import running
from smnn_compile.targets.onnx import runtimes
from smnn_compile.targets.onnx.tensors import Schedule

# These wait until they are needed, so that `load` and `predict` import neither SciPy nor onnx.
if TYPE_CHECKING:
    from smnn_compile.export.firmware import Firmware
    from smnn_compile.geometry.space import Space
    from smnn_compile.nets.net import Net
    from smnn_compile.verify.oracle import Oracle


class ModelFile:
    """Its runners take rows as the file does. `Model` adds what takes the user's tables."""

    def __init__(
        self, content: bytes, definition: Definition, path: Path | None, mode: int
    ) -> None:
        self.content, self.definition = content, definition
        self.path, self.mode = path, mode  # where it was read, and the permissions that it had
        self._session = runtimes.onnxruntime_session(content)
        self.properties = runtimes.properties(self._session)  # the metadata, as it is stored
        self.metadata = metadata.decode(self.properties)
        if isinstance(self._session.get_inputs()[0].shape[0], int):
            raise InputError("it is an exported copy with a pinned batch. Use the original")
        self.dtype: str = self.metadata["dtype"]
        self.outputs = tuple(output.name for output in self._session.get_outputs())

    @default_errstate
    def save(self, path: str | Path) -> None:
        """Write the ONNX file and, beside it, its definition."""
        self.own_net()
        pair.write(Path(path), self.content, self.definition.content, self.mode)

    def own_net(self) -> "Net":
        """The definition's net, if the file was built from it."""
        recorded = self.definition.onnx_digest, self.definition.net_digest
        if recorded == (files.digest(self.content), self.metadata.get("definition")):
            return self.definition.net
        problem = "The file does not match its definition. Build the two again."
        if self.path and (earlier := files.left_behind(self.path.parent, recorded[0])):
            problem += f" A save was cut short: to undo it, move {earlier} to {self.path}."
        raise InputError(problem)

    @cached_property
    def space_if_known(self) -> "Space | None":
        """None if the definition is lost, damaged or another file's."""
        with suppress(InputError):
            if self.definition.net_digest == self.metadata.get("definition"):
                return self.definition.space
        return None

    @cached_property
    @default_errstate
    def graph(self) -> Schedule:
        """Today's schedule of the net."""
        from smnn_compile.kinds import to_ir
        from smnn_compile.targets.onnx.schedule import schedule

        return schedule(to_ir(self.definition.net))

    @cached_property
    @default_errstate
    def oracle(self) -> "Oracle":
        from smnn_compile.kinds import oracle_of

        return oracle_of(self.definition.net)

    @default_errstate
    def runner(self, runtime: str = "onnxruntime") -> running.Runner:
        if runtime == "onnxruntime":
            return self._run
        if runtime in C_RUNTIMES:
            return self.firmware(integer=runtime == "c-integer").compile()
        return self.batched(runtimes.other_runtime(runtime, self.content, self.dtype, self.outputs))

    @default_errstate
    def firmware(self, name: str = "model", *, integer: bool = False) -> "Firmware":
        from smnn_compile.export.firmware import Firmware

        described = self.metadata | {"sha256": files.digest(self.content)}
        return Firmware(self.definition.net, described, self._run, name, integer)

    def batched(self, runner: running.Runner) -> running.Runner:
        return running.batched(runner, self.metadata["row_bytes"], self.dtype)

    @cached_property
    def _run(self) -> running.Runner:
        return self.batched(runtimes.in_session(self._session))
