"""A copy of a model for runtimes that compile it ahead of time."""

from collections.abc import Mapping

import numpy as np

from smnn_compile.errors import VerificationError
from smnn_compile.export.vectors import Vectors
from smnn_compile.targets.onnx import runtimes
from smnn_compile.targets.onnx.emit import MAX_FILE_BYTES, emit
from smnn_compile.targets.onnx.tensors import Schedule
from smnn_compile.targets.onnx.tensors.passes import fold_constants


def pinned(graph: Schedule, properties: Mapping[str, str], vectors: Vectors, batch: int) -> bytes:
    """A fixed number of rows, and stored tables, which generated code computes in each call."""
    folded = fold_constants(graph, most_bytes=np.inf)
    graph = folded if folded.constant_bytes <= MAX_FILE_BYTES else graph
    run = runtimes.in_session(runtimes.onnxruntime_session(emit(graph, {})))
    if (run(vectors.X)["label"] != vectors.outputs["label"]).any():
        raise VerificationError("The pinned copy fails the model's test vectors.")
    return emit(graph, properties, batch)
