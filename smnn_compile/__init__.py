"""Compile a labelled dataset and a radius into a provably robust ONNX classifier."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from smnn_compile.errors import InputError, TooLargeError, VerificationError

if TYPE_CHECKING:
    from smnn_compile.compiler.pipeline import build
    from smnn_compile.compiler.sweeping import sweep
    from smnn_compile.model import Model, Outputs, load
    from smnn_compile.verify.proof import prove

__all__ = [
    "InputError",
    "Model",
    "Outputs",
    "TooLargeError",
    "VerificationError",
    "build",
    "load",
    "prove",
    "sweep",
]

# Imported on first use, so that `--help` does not wait for NumPy, SciPy and ONNX.
_HOMES = {
    "build": "compiler.pipeline",
    "sweep": "compiler.sweeping",
    "Model": "model",
    "Outputs": "model",
    "load": "model",
    "prove": "verify.proof",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
