"""LIBSVM files as tables, through scikit-learn's reader."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import BinaryIO

from smnn_compile.data import limits
from smnn_compile.data.readers import arrays
from smnn_compile.data.table import Table
from smnn_compile.display import printable
from smnn_compile.errors import InputError

_LINE = re.compile(r"[-+.\deE]+(\s+(\d+|qid):[-+.\deE]+)*")


def looks_like_libsvm(lines: Sequence[str]) -> bool:
    rows = [row for line in lines[:100] if (row := line.partition("#")[0].strip())]
    return any(":" in row for row in rows) and all(map(_LINE.fullmatch, rows))


def libsvm_table(file: BinaryIO, features: Sequence[str]) -> Table:
    """Index i is the column xi. With a model's `features`, the table is wide enough for them."""
    try:
        from sklearn.datasets import load_svmlight_file
    except ImportError:
        raise InputError("LIBSVM needs an extra: pip install 'smnn-compile[sklearn]'") from None
    try:
        # Left to guess the first index, the reader would shift the columns from file to file.
        X, y = load_svmlight_file(file, zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"Cannot read the LIBSVM file: {printable(str(error)[:200]).rstrip('.')}. "
            "Each line needs a numeric label, then index:value pairs in rising order."
        ) from None
    first = 0 if "x0" in features or 0 in X.indices else 1
    if features and not first and "x0" not in features:
        raise InputError(
            "The LIBSVM file counts its features from 0, and the model from 1. "
            "Save it with indices from 1."
        )
    indices = [int(name[1:]) for name in features if re.fullmatch(r"x\d{1,5}", name)]
    named = len(indices) == len(features)
    end = max(X.shape[1], max(indices, default=0) + 1 if named else len(features) + first)
    limits.check_width(end)
    X.resize(len(y), end)

    def batches(size: int) -> Iterator[arrays.Batch]:
        for i in range(0, len(y), size):
            yield [*X[i : i + size].toarray().T[first:], y[i : i + size]]

    headings = [f"x{i}" if named else "" for i in range(first, end)]
    table = arrays.batched_table([*headings, "y"], batches, len(y))
    return replace(table, columns=table.columns[:-1], label=table.columns[-1], bare=True)
