"""Rows that belong together: those of one file, subject or recording."""

from typing import NamedTuple

import numpy as np


class Groups(NamedTuple):
    by: str  # "file", or the column's name
    names: tuple[str, ...]
    of_row: np.ndarray  # int64 [n], indices into `names`

    def take(self, rows: np.ndarray) -> "Groups":
        return self._replace(of_row=self.of_row[rows])

    def fewest_in_a_class(self, y: np.ndarray) -> int:
        pairs = np.unique(y * len(self.names) + self.of_row)
        return int(np.bincount(pairs // len(self.names)).min())
