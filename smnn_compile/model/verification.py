"""Prove a file, and check what it states and what it answers against its definition."""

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
from smnn_compile.verify.proof import attempt, falls_short, reason
from smnn_compile.version import VERSION


def verify(file: ModelFile, blocks: Iterable[np.ndarray], runtime: str) -> Verification:
    proof = attempt(file.content, file.metadata)
    # Format 1 promises less than the prover asks: it leaves out the rounding of the inputs.
    refuted = falls_short(proof) and file.metadata["format"] > 1
    if file.definition.is_missing and runtime not in C_RUNTIMES and (proof.proved or refuted):
        result = Verification()
    else:
        result = _against_definition(file, blocks, runtime)
    result.proved, result.proof_reason = proof.proved, reason(proof)
    if refuted:
        result.problems.append("The band is too narrow to prove the promise that the file states.")
    result.certified = result.holds and proof.proved
    if result.holds and not proof.proved:
        # What the proof does not cover must be the very graph that the definition gives.
        result.certified = holds_graph(file.content, file.graph)
        # Another release schedules the same net in its own way, so its graph can only be sampled.
        if not result.certified and file.metadata.get("release") == VERSION:
            result.problems.append("The file's graph is not the one that its definition gives.")
    return result


def _against_definition(
    file: ModelFile, blocks: Iterable[np.ndarray], runtime: str
) -> Verification:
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
    return result


def _check_answers(file: ModelFile, blocks: Iterable[np.ndarray], runtime: str) -> Verification:
    if runtime in C_RUNTIMES:
        return file.firmware(integer=runtime == "c-integer").check(blocks, THOROUGH)
    interpreter = file.batched(partial(interpret, file.graph))
    runners = {runtime: file.runner(runtime), "the IR's interpreter": interpreter}
    return check(file.content, file.oracle, runners, blocks, THOROUGH)
