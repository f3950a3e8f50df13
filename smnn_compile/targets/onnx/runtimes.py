"""Run an ONNX file, in onnxruntime or in another runtime. Each is imported only when asked for."""

import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from smnn_compile.cores import allowed_cores
from smnn_compile.errors import DamagedError, InputError
from smnn_compile.targets.running import Runner


def onnxruntime_session(content: bytes, threads: int = 0) -> Any:
    onnxruntime = _installed("onnxruntime")
    options = onnxruntime.SessionOptions()
    # With 0 it takes every physical core, whatever limit the user has set.
    if not threads and (allowed := allowed_cores()) < (os.cpu_count() or 1):
        threads = allowed
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # errors reach us as exceptions
    try:
        return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its exception types share no base class
        raise DamagedError("it is damaged, or is not an ONNX model") from error


def properties(session: Any) -> dict[str, str]:
    try:
        return dict(session.get_modelmeta().custom_metadata_map)
    except UnicodeDecodeError as error:
        raise DamagedError("its metadata is damaged") from error


def version(name: str) -> str:
    from importlib import metadata

    package = name.partition(".")[0]
    # The module knows best: onnxruntime is distributed under several names.
    return str(getattr(_installed(package), "__version__", None) or metadata.version(package))


def in_session(session: Any) -> Runner:
    names = [output.name for output in session.get_outputs()]
    return lambda X: dict(zip(names, session.run(names, {"X": X}), strict=False))


def other_runtime(name: str, content: bytes, dtype: str, outputs: Sequence[str]) -> Runner:
    if name not in _OPENERS:
        raise InputError(f"The runtime must be onnxruntime, {', '.join(_OPENERS)}; not {name!r}.")
    if name == "openvino" and dtype != "float32":
        raise InputError("OpenVINO computes a float64 file in float32, which voids the promise.")
    run = _OPENERS[name](content)
    return lambda X: dict(zip(outputs, run(X), strict=True))


def _reference(content: bytes) -> Callable[[np.ndarray], list[np.ndarray]]:
    from onnx import load_from_string
    from onnx.reference import ReferenceEvaluator

    evaluator: Any = ReferenceEvaluator(load_from_string(content))

    def run(X: np.ndarray) -> list[np.ndarray]:
        with np.errstate(over="ignore"):
            return list(evaluator.run(None, {"X": X}))

    return run


def _tract(content: bytes) -> Callable[[np.ndarray], list[np.ndarray]]:
    tract = _installed("tract")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(content)
        model = tract.onnx().load(str(path)).into_model().into_runnable()
    return lambda X: [output.to_numpy() for output in model.run([X])]


def _openvino(content: bytes) -> Callable[[np.ndarray], list[np.ndarray]]:
    core = _installed("openvino").Core()
    # Some processors would otherwise get half precision.
    model = core.compile_model(core.read_model(content), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda X: list(model(X).to_tuple())


def _installed(name: str) -> Any:
    # Both must come before the import. OpenVINO sends no telemetry without that package.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    if name == "openvino":
        sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    try:
        return import_module(name)
    except ImportError as error:
        if name not in _OPENERS:
            raise
        raise InputError(
            f"{name} is not installed. Run: pip install 'smnn-compile[{name}]'"
        ) from error


_OPENERS = {"onnx.reference": _reference, "tract": _tract, "openvino": _openvino}
