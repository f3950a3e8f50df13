"""Tables on disk and arrays in memory, read as a checked dataset or as rows for a model."""

from smnn_compile.data.columns.selection import (
    Selection,
    column_keys,
    feature_numbers,
    split_selection,
)
from smnn_compile.data.dataset import Dataset, as_dataset, read_dataset
from smnn_compile.data.groups import Groups
from smnn_compile.data.readers.recordings import Paths, are_paths, data_files
from smnn_compile.data.rows import Rows, as_labels, as_rows, read_rows

__all__ = [
    "Dataset",
    "Groups",
    "Paths",
    "Rows",
    "Selection",
    "are_paths",
    "as_dataset",
    "as_labels",
    "as_rows",
    "column_keys",
    "data_files",
    "feature_numbers",
    "read_dataset",
    "read_rows",
    "split_selection",
]
