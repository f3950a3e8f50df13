"""Lay out the files of an export."""

import json
import math
from collections.abc import Mapping
from importlib import resources
from numbers import Integral
from typing import Any

import numpy as np

from smnn_compile.contract import promise
from smnn_compile.errors import InputError
from smnn_compile.export.vectors import Vectors
from smnn_compile.storage.metadata import holds_rows
from smnn_compile.targets.c.source import render
from smnn_compile.targets.onnx import emit

MAX_BATCH = 65_536
DESCRIBED = ("features", "classes", "radius", "norm", "scale", "dtype", "net")


def check_options(batch: int | None, c: str | None, integer: bool) -> None:
    if integer and c is None:
        raise InputError("--integer is for C code. Add --c NAME.")
    if batch is not None and c is not None:
        raise InputError("C code takes one row at a time. Leave out --batch or --c.")
    if batch is not None and not (isinstance(batch, Integral) and 1 <= batch <= MAX_BATCH):
        raise InputError(f"--batch must be a whole number from 1 to {MAX_BATCH:,}, not {batch!r}.")


def contents(
    content: bytes, metadata: Mapping[str, Any], vectors: Vectors, batch: int | None
) -> dict[str, bytes]:
    """Each file's name and bytes. The callers are fixed, and categories are escaped."""
    X, outputs, tolerance = vectors
    listed = {
        "X": [[x if math.isfinite(x) else json.dumps(x) for x in row] for row in X.tolist()],
        "label": outputs["label"].tolist(),
        "probabilities": outputs["probabilities"].tolist(),
        "tolerance": tolerance,
    }
    described = {key: metadata[key] for key in DESCRIBED} | {
        **{key: metadata.get(key) for key in promise.BY_COLUMN},
        "categories": metadata.get("categories", {}),
        "gaps": metadata.get("gaps", []),
        "unused": metadata.get("unused", []),
        "batch": batch,
        "promise": promise.describe(metadata),
        "holds_training_rows": holds_rows(metadata),
    }
    header = render("templates/vectors.h", model=described, X=X, tolerance=tolerance, **outputs)
    result = {
        "model.onnx": content,
        "model.json": json.dumps(described, indent=2).encode(),
        "vectors.json": json.dumps(listed).encode(),
        "vectors.h": header.encode(),
    }
    size = batch or len(X)
    for number, start in enumerate(range(0, len(X), size)):
        # A short last batch starts again from the first row.
        rows = np.arange(start, start + size) % len(X)
        result[f"test_data_set_{number}/input_0.pb"] = emit.tensor_bytes(X[rows], "X")
        for i, (name, values) in enumerate(outputs.items()):
            result[f"test_data_set_{number}/output_{i}.pb"] = emit.tensor_bytes(values[rows], name)
    callers = resources.files("smnn_compile.export") / "callers"
    return result | {file.name: file.read_bytes() for file in sorted(callers.iterdir(), key=str)}
