"""Where both nets start: the centres of a class's rows."""

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2

from smnn_compile.geometry.neighbours import distinct_rows


def centres(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A few rounds of k-means on a sample. There are fewer if the distinct rows are."""
    sample = rows[rng.permutation(len(rows))[: 40 * count + 200]]
    start = sample[np.sort(distinct_rows(sample)[0])[:count]]
    # A cluster that empties keeps its centre, and training may drop it.
    with warnings.catch_warnings(action="ignore"):
        return np.asarray(kmeans2(sample, start, 5, minit="matrix", check_finite=False)[0])
