"""Run an ONNX file."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from smnn_compile.errors import InputError

Runner = Callable[[np.ndarray], list[np.ndarray]]


def onnxruntime_session(content: bytes, threads: int = 0) -> Any:
    # It must be set before the import.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # errors reach us as exceptions
    try:
        return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its exception types share no base class
        raise InputError("it is damaged, or is not an ONNX model") from error
