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
from smnn_compile.targets.c import text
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
        "batch": batch,
        "promise": promise.describe(metadata),
        "holds_training_rows": holds_rows(metadata),
    }
    result = {
        "model.onnx": content,
        "model.json": json.dumps(described, indent=2).encode(),
        "vectors.json": json.dumps(listed).encode(),
        "vectors.h": (_c_header(vectors, batch, metadata["dtype"]) + _c_lists(metadata)).encode(),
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


def _c_lists(metadata: Mapping[str, Any]) -> str:
    """Each column's categories, and the function that finds a word's index."""
    if not (categories := metadata.get("categories")):
        return ""

    entries = "".join(
        f"  {{{column}, {index}, {text.string(word)}}},\n"
        for column, name in enumerate(metadata["features"])
        for index, word in enumerate(categories.get(name, ()))
    )
    return f"""
#include <string.h>

static const struct {{ int column, index; const char *word; }} CATEGORIES[] = {{
{entries}}};

/* The cell for a word, in UTF-8, in a column counted from 0. An unseen word gives unknown. */
static inline real category(int column, const char *word) {{
  for (size_t i = 0; i < sizeof CATEGORIES / sizeof *CATEGORIES; i++)
    if (CATEGORIES[i].column == column && !strcmp(CATEGORIES[i].word, word))
      return (real)CATEGORIES[i].index;
  return -1;
}}
"""


def _c_header(vectors: Vectors, batch: int | None, dtype: str) -> str:
    def literal(x: float) -> str:
        return x.hex() if math.isfinite(x) else json.dumps(x).upper()

    def table(values: np.ndarray) -> str:
        return (
            "{\n"
            + "".join(f"  {{{', '.join(map(literal, row))}}},\n" for row in values.tolist())
            + "}"
        )

    X, outputs, tolerance = vectors
    label, probabilities = outputs["label"], outputs["probabilities"]
    return f"""\
/* The test vectors of vectors.json, for C. */
#include <math.h>
#include <stdint.h>

typedef {"float" if dtype == "float32" else "double"} real;
#define ROWS {len(X)}
#define FEATURES {X.shape[1]}
#define CLASSES {probabilities.shape[1] - 1} /* also the label for unknown */
#define PINNED_BATCH {batch or 0}
#define TOLERANCE {tolerance!r}

static const real TEST_X[ROWS][FEATURES] = {table(X)};
static const int64_t TEST_LABEL[ROWS] = {{{", ".join(map(str, label.tolist()))}}};
static const real TEST_PROBABILITIES[ROWS][CLASSES + 1] = {table(probabilities)};

static inline int row_is_right(int row, int64_t label, const real *probabilities) {{
  int right = label == TEST_LABEL[row];
  for (int c = 0; c <= CLASSES; c++)
    right &= fabs(probabilities[c] - TEST_PROBABILITIES[row][c]) <= TOLERANCE;
  return right;
}}
"""
