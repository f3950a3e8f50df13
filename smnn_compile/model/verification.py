"""Check a file against its definition: what it states, what it answers, and its graph."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from smnn_compile.contract.options import C_RUNTIMES
from smnn_compile.model.file import ModelFile
from smnn_compile.storage.files import digest
from smnn_compile.targets.onnx.emit import holds_graph
from smnn_compile.targets.onnx.tensors import interpret
from smnn_compile.targets.running import RunError
from smnn_compile.verify.checks import THOROUGH, Verification, check
from smnn_compile.verify.claims import misstated
from smnn_compile.version import VERSION


def verify(file: ModelFile, blocks: Iterable[np.ndarray], runtime: str) -> Verification:
    net = file.definition.net
    if file.definition.net_digest != file.metadata.get("definition"):
        return Verification(["The file was not built from this definition."])
    if problems := misstated(file.metadata, net.space, net.k):
        return Verification(problems)
    try:
        result = _check_answers(file, blocks, runtime)
    except RunError as error:
        result = Verification([str(error)])
    if digest(file.content) != file.definition.onnx_digest:
        result.problems.insert(0, "The file has been altered since it was built.")
    same_graph = holds_graph(file.content, file.graph)
    # Another release schedules the same net in its own way, so its graph can only be sampled.
    if not same_graph and file.metadata.get("release") == VERSION:
        result.problems.append("The file's graph is not the one that its definition gives.")
    result.certified = same_graph and result.holds
    return result


def _check_answers(file: ModelFile, blocks: Iterable[np.ndarray], runtime: str) -> Verification:
    if runtime in C_RUNTIMES:
        return file.firmware(integer=runtime == "c-integer").check(blocks, THOROUGH)
    interpreter = file.batched(partial(interpret, file.graph))
    runners = {runtime: file.runner(runtime), "the IR's interpreter": interpreter}
    return check(file.content, file.oracle, runners, blocks, THOROUGH)
