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


def _shares(y: np.ndarray, n: int) -> np.ndarray:
    """n vertices among the classes: one each, and the rest by the root of a class's size."""
    counts = np.bincount(y)
    ideal = np.cumsum(np.sqrt(counts)) / np.sqrt(counts).sum() * (n - len(counts))
    return np.asarray(1 + np.diff(np.rint(ideal).astype(int), prepend=0))


def k_means(
    Z: np.ndarray, y: np.ndarray, n: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """About n centres, and their labels."""
    found = [centres(Z[y == label], count, rng) for label, count in enumerate(_shares(y, n))]
    labels = np.repeat(np.arange(len(found)), [len(part) for part in found])
    return np.concatenate(found), labels


def busiest(labels: np.ndarray, wins: np.ndarray) -> np.ndarray:
    """The vertex of each class that wins most."""
    order = np.lexsort((-wins, labels))
    return np.asarray(order[np.unique(labels[order], return_index=True)[1]])
