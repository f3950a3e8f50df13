"""What `verify` found, with what is needed to file it: which file, which promise, which tools."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from smnn_compile.contract import promise
from smnn_compile.contract.options import C_RUNTIMES
from smnn_compile.data import Selection
from smnn_compile.errors import DamagedError
from smnn_compile.model import load
from smnn_compile.storage import files
from smnn_compile.targets.c import runtime as c_runtime
from smnn_compile.targets.onnx import runtimes
from smnn_compile.verify.checks import Verification
from smnn_compile.version import VERSION


def evidence(
    model_path: Path, paths: Sequence[str], selection: Selection, runtime: str
) -> dict[str, Any]:
    try:
        model = load(model_path)
    except DamagedError as error:
        # Nothing that such a file says about itself can be trusted.
        content = model_path.read_bytes()
        found = Verification([str(error)]).as_dict(()) | {"radius": None, "promise": None}
    else:
        content = model.content
        blocks = model.read(paths, selection) if paths else ()
        result = model.verify_blocks((rows.X for rows in blocks), runtime)
        found = result.as_dict(model.classes)
        if result.closest_pair and math.isinf(result.closest_pair.distance):
            found["closest_pair"] = None  # only an exact column parts the two
        # A promise is shown only if it was proved, or is the definition's and was tested.
        checked = result.rows or result.certified
        stated = promise.describe(model.metadata) if checked else None
        found |= {"radius": stated and model.radius, "promise": stated}
    return found | {
        "sha256": files.digest(content),
        "version": VERSION,
        "runtime": {"name": runtime, "version": _version(runtime)},
    }


def _version(runtime: str) -> str:
    return c_runtime.version() if runtime in C_RUNTIMES else runtimes.version(runtime)
