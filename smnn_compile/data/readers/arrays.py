"""Arrays, lists and data frames as tables."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from smnn_compile.data import limits
from smnn_compile.data.cells import fold, text_of
from smnn_compile.data.table import (
    BLOCK_CELLS,
    Block,
    Column,
    Request,
    Table,
    sample_size,
)
from smnn_compile.errors import InputError

NUMERIC = "biuf"  # NumPy's kinds of real number

Batch = Sequence[np.ndarray]  # some rows, as one array for each column


def is_frame(X: Any) -> bool:
    return _is_lazy(X) or hasattr(X, "columns") or isinstance(X, Mapping) or bool(_fields(X))


def named_rows(X: Any, features: Sequence[str]) -> Any:
    """A row given as cells by name, or a list of such rows, as columns. Else X as it is.

    A dictionary or a pandas Series is one row if it gives a feature a single value.
    """
    rows = X if isinstance(X, list) and X else [X]
    if not all(hasattr(row, "items") and getattr(row, "ndim", 1) == 1 for row in rows):
        return X
    names = set(map(fold, features))
    cells = (cell for key, cell in rows[0].items() if isinstance(key, str) and fold(key) in names)
    if np.ndim(next(cells, [])):
        return X
    keys = dict.fromkeys(key for row in rows for key, _ in row.items())
    return {key: [row.get(key) for row in rows] for key in keys}


def is_dictionary(arrow_type: Any) -> bool:
    return hasattr(arrow_type, "index_type")


def pandas_index(schema: Any) -> list[str]:
    """The columns in which pandas stored its index, from the schema of an Arrow table."""
    stored = (schema.pandas_metadata or {}).get("index_columns", ())
    return [text_of(name) for name in stored if isinstance(name, str)]  # a range is no column


def as_array(values: Any, name: str) -> np.ndarray:
    if hasattr(values, "toarray"):  # a sparse matrix
        limits.check_size(*values.shape)
        values = values.toarray()
    if is_dictionary(getattr(values, "type", None)):
        # NumPy would take a null for the last entry, and Arrow cannot decode the views of polars.
        values = np.array(values.to_pylist(), object)
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        return np.where(values.mask, np.array(None), values.data)
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length. Make them all alike.") from None
    # Among text, NumPy would turn NaN into the word "nan".
    return np.array(values, object) if array.dtype.kind == "U" and array is not values else array


def as_vector(y: Any) -> np.ndarray:
    if is_frame(y) and len(vectors := _frame_columns(y)[1]) == 1:
        return vectors[0]
    labels = as_array(y, "y")
    if labels.ndim == 2 and labels.shape[1] == 1:
        return labels[:, 0]
    if labels.ndim != 1:
        raise InputError(f"y has the shape {labels.shape}. Give one label for each row.")
    return labels


def texts(values: np.ndarray) -> list[str]:
    if values.dtype.kind not in NUMERIC:
        return [text_of(value) for value in values]
    distinct, which = np.unique(values, return_inverse=True)
    return np.array([text_of(value) for value in distinct], object)[which].tolist()


def array_table(X: Any, y: Any = None) -> Table:
    headings, vectors, categorical = _frame_columns(X) if is_frame(X) else _matrix_columns(X)
    if not vectors:
        raise InputError("X has no columns. Give at least one feature.")
    rows = len(vectors[0])
    # pandas numbers the columns that have no names.
    bare = not any(headings) or headings == [str(i) for i in range(len(headings))]
    if y is not None:
        vectors.append(as_vector(y))
        headings.append(text_of(getattr(y, "name", None)) or "y")
        if len(vectors[-1]) != rows:
            raise InputError(
                f"X has {rows:,} rows but y has {len(vectors[-1]):,}. Give one label for each row."
            )

    index = pandas_index(X.schema) if hasattr(type(X), "schema") and _fields(X) else []
    table = replace(vector_table(headings, vectors, categorical), bare=bare, index=index)
    *columns, last = table.columns
    return table if y is None else replace(table, columns=columns, label=last)


def vector_table(headings: Sequence[str], vectors: Batch, categorical: Collection[int]) -> Table:
    rows = len(vectors[0])

    def batches(size: int) -> Iterator[Batch]:
        return ([vector[i : i + size] for vector in vectors] for i in range(0, rows, size))

    return batched_table(headings, batches, rows, categorical)


def batched_table(
    headings: Sequence[str],
    batches: Callable[[int], Iterable[Batch]],
    rows: int,
    categorical: Collection[int] = (),
) -> Table:
    """`batches(size)` goes through the data from its start, `size` rows at a time."""
    width = len(headings)
    limits.check_width(width)
    head = next(iter(batches(sample_size(width))), [np.empty(0)] * width)
    declared: dict[int, Any] = {i: "numbers" for i in range(width) if head[i].dtype.kind in NUMERIC}
    declared |= dict.fromkeys(categorical, "categories")
    columns = [Column(i, headings[i], texts(head[i]), False, declared.get(i)) for i in range(width)]

    def blocks(request: Request) -> Iterator[Block]:
        first = 1
        for batch in batches(max(BLOCK_CELLS // width, 500)):
            places = np.arange(first, first + len(batch[0]))
            X = np.empty((len(places), len(request.features)))
            for j, column in enumerate(request.features):
                values = batch[column.position]
                if values.dtype.kind not in NUMERIC or column in request.coders:
                    values = request.read(column, texts(values), places, "row")
                X[:, j] = values
            yield Block(X, texts(batch[request.label.position]) if request.label else [], places)
            first += len(places)

    return Table(columns, blocks, "row", lambda most: rows)


def _is_lazy(X: Any) -> bool:
    """Whether X is a polars query, which has no rows until it is collected."""
    return hasattr(type(X), "collect_schema") and hasattr(type(X), "collect")


def _fields(X: Any) -> Sequence[str]:
    """The names in a structured array or an Arrow table."""
    if hasattr(type(X), "column_names"):
        return X.column_names
    return getattr(getattr(X, "dtype", None), "names", None) or ()


def _is_categorical(values: Any) -> bool:
    """Whether the column's type says so, in pandas, polars or Arrow."""
    named = str(getattr(values, "dtype", "")).lower().startswith(("categor", "enum", "dictionary"))
    return named or is_dictionary(getattr(values, "type", None))


def _frame_columns(frame: Any) -> tuple[list[str], list[np.ndarray], set[int]]:
    """The headings, the columns, and which of them are categorical."""
    frame = frame.collect() if _is_lazy(frame) else frame
    keys = list(_fields(frame) or getattr(frame, "columns", frame))
    headings = [text_of(key) for key in keys]
    vectors = [as_array(frame[key], "X") for key in keys]
    if any(vector.ndim != 1 or len(vector) != len(vectors[0]) for vector in vectors):
        raise InputError("Each column of X needs a name of its own and one value for each row.")
    categorical = {i for i, key in enumerate(keys) if _is_categorical(frame[key])}
    return headings, vectors, categorical


def _matrix_columns(X: Any) -> tuple[list[str], list[np.ndarray], set[int]]:
    matrix = as_array(X, "X")
    if matrix.ndim == 1:
        matrix = matrix[:, None]
    if matrix.ndim != 2:
        raise InputError(f"X has the shape {matrix.shape}. Reshape it to [rows, features].")
    limits.check_width(matrix.shape[1])
    return [""] * matrix.shape[1], list(matrix.T), set()
