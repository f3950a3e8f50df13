"""Tables on disk and arrays in memory, read as a checked dataset or as rows for a model."""

from smnn_compile.data.columns.selection import Selection, feature_numbers, split_selection
from smnn_compile.data.dataset import Dataset, as_dataset, read_dataset
from smnn_compile.data.display import csv_cell, printable
from smnn_compile.data.rows import Rows, as_labels, as_rows, read_rows

__all__ = [
    "Dataset",
    "Rows",
    "Selection",
    "as_dataset",
    "as_labels",
    "as_rows",
    "csv_cell",
    "feature_numbers",
    "printable",
    "read_dataset",
    "read_rows",
    "split_selection",
]
