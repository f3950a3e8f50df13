"""Parquet and `.npz` files as tables."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod
from typing import Any, BinaryIO

import numpy as np

from smnn_compile.data import limits
from smnn_compile.data.cells import text_of
from smnn_compile.data.readers import arrays
from smnn_compile.data.table import Table
from smnn_compile.display import listing, quoted
from smnn_compile.errors import InputError


def parquet_table(file: BinaryIO) -> Table:
    try:
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise InputError("Parquet needs an extra: pip install 'smnn-compile[parquet]'") from None
    parquet = ParquetFile(file)

    def batches(size: int) -> Iterator[arrays.Batch]:
        for batch in parquet.iter_batches(size):
            yield [arrays.as_array(column, "X") for column in batch.columns]

    headings = [text_of(name) for name in parquet.schema_arrow.names]
    categorical = {i for i, t in enumerate(parquet.schema_arrow.types) if arrays.is_dictionary(t)}
    table = arrays.batched_table(headings, batches, parquet.metadata.num_rows, categorical)
    return replace(table, index=arrays.pandas_index(parquet.schema_arrow))


def npz_table(file: BinaryIO) -> Table:
    archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
    if "X" not in archive:
        found = listing(map(quoted, archive.files)) or "nothing"
        raise InputError(f"The .npz file holds {found}. Save it with numpy.savez(path, X=X, y=y).")
    return arrays.array_table(*(_array(archive, name) for name in ("X", "y") if name in archive))


def _array(archive: Any, name: str) -> np.ndarray:
    """Load an array once its header shows that it is safe to."""
    npy = np.lib.format
    with archive.zip.open(f"{name}.npy") as member:
        old = npy.read_magic(member) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(member)
    if dtype.hasobject:
        raise InputError(
            f"{name} in the .npz file is pickled, which is unsafe to load. "
            f"Save it as {name}.astype({'float' if name == 'X' else 'str'})."
        )
    limits.check_size(prod(shape[:1]), prod(shape[1:]))
    return archive[name]
