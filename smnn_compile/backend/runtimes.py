"""Run an ONNX file, in onnxruntime or in another runtime. Each is imported only when asked for."""

import os
import sys
import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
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


def other_runtime(name: str, content: bytes, dtype: str) -> Runner:
    if name not in _OPENERS:
        raise InputError(f"The runtime must be onnxruntime, {', '.join(_OPENERS)}; not {name!r}.")
    if name == "openvino" and dtype != "float32":
        raise InputError("OpenVINO computes a float64 file in float32, which voids the promise.")
    return _OPENERS[name](content)


def _reference(content: bytes) -> Runner:
    from onnx import load_from_string
    from onnx.reference import ReferenceEvaluator

    evaluator: Any = ReferenceEvaluator(load_from_string(content))

    def run(X: np.ndarray) -> list[np.ndarray]:
        with np.errstate(over="ignore"):
            return list(evaluator.run(None, {"X": X}))

    return run


def _tract(content: bytes) -> Runner:
    tract = _installed("tract")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(content)
        model = tract.onnx().load(str(path)).into_model().into_runnable()
    return lambda X: [output.to_numpy() for output in model.run([X])]


def _openvino(content: bytes) -> Runner:
    # Without this package, which it imports if it can, OpenVINO sends no telemetry.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    core = _installed("openvino").Core()
    # Some processors would otherwise get half precision.
    model = core.compile_model(core.read_model(content), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda X: list(model(X).to_tuple())


def _installed(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(
            f"{name} is not installed. Run: pip install 'smnn-compile[{name}]'"
        ) from error


_OPENERS = {"onnx.reference": _reference, "tract": _tract, "openvino": _openvino}
