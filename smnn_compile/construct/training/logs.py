"""Notice a log, whose neighbouring rows are near copies, and group its rows."""

import numpy as np

from smnn_compile.data import Dataset

# In most columns of a log, neighbours differ by less than this share of what other rows do.
NEAR = 0.5
PAIRS = 2000  # of rows, to judge that by
# With fewer rows, or fewer states for each class, a table is more likely a list of clusters.
LEAST_ROWS, LEAST_STATES = 100, 10
# Rows of one state are within this many usual steps of each other.
STATE_STEPS = 4
# Rows this share of a sorted table apart still have about the same value in its sorted column.
NEARBY = 0.03
MISPLACED = 0.005  # the share of a sorted table's rows that may be out of order


def group_rows(dataset: Dataset, stretches: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group, which is held out whole, and its state, which its near copies share.

    The dataset's own groups come first. Without any, each class's rows in a log make this many
    groups of consecutive rows, and each row of any other table is a group of its own.
    """
    states = np.arange(len(dataset.y))
    groups = dataset.groups.of_row if dataset.groups else states.copy()
    order = np.argsort(dataset.y, kind="stable")
    y = dataset.y[order]
    numeric = np.array([name not in dataset.categories for name in dataset.features])
    if len(y) < LEAST_ROWS or not _is_log(dataset.X, order, y, numeric):
        return groups, states
    starts = _state_starts(_ranks(dataset.X[order]), y)
    if starts.sum() < LEAST_STATES * len(dataset.classes):
        return groups, states
    for parts in filter(None, [dataset.groups, dataset.files]):
        starts[1:] |= np.diff(parts.of_row[order]) != 0
    states[order] = np.cumsum(starts) - 1
    if dataset.groups:
        return groups, states
    # A state goes whole to the stretch in which it starts.
    first, size = _class_spans(y)
    stretch = y * stretches + (np.arange(len(y)) - first) * stretches // size
    return stretch[starts][states], states


def _is_log(X: np.ndarray, order: np.ndarray, y: np.ndarray, columns: np.ndarray) -> bool:
    """`order` lists the rows class by class, and `y` is their classes in that order."""
    rng = np.random.default_rng(0)
    some = rng.permutation(np.flatnonzero(y[1:] == y[:-1]))[:PAIRS]

    def neighbours_are_nearer(others: np.ndarray, columns: np.ndarray) -> bool:
        rows = order[np.concatenate([some, some + 1, others])]
        own, neighbour, other = np.split(_ranks(X[rows][:, columns]), 3)
        near, far = np.abs(own - neighbour).sum(axis=0), np.abs(own - other).sum(axis=0)
        return bool(2 * np.sum(near < NEAR * far) > np.count_nonzero(far))

    if not len(some) or not neighbours_are_nearer(_classmates(y)[some], columns):
        return False
    keys = _sort_keys(X[order], y)
    # Sorting brings correlated columns close too, but no closer in neighbours than in nearby rows.
    first, size = (part[some] for part in _class_spans(y))
    nearby = first + (some - first + 1 + int(NEARBY * len(y) / (y[-1] + 1))) % size
    return not keys.any() or neighbours_are_nearer(nearby, columns & ~keys)


def _sort_keys(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """[c]: whether each class's rows are sorted by a column, or its ties in other keys are."""
    keys = np.zeros(X.shape[1], bool)
    steps = np.diff(X, axis=0)[y[1:] == y[:-1]]
    while True:
        fewer, more = np.sort([(steps > 0).sum(axis=0), (steps < 0).sum(axis=0)], axis=0)
        monotone = (fewer <= MISPLACED * len(X)) & (2 * fewer < more)
        if not monotone.any():
            return keys
        keys |= monotone
        steps = steps[(steps[:, monotone] == 0).all(axis=1)]


def _state_starts(Z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """[n]: whether a row is too far from those before it to be their near copy."""
    steps = np.linalg.norm(np.diff(Z, axis=0), axis=1)
    near, far = np.median(steps), np.median(np.linalg.norm(Z - Z[_classmates(y)], axis=1))
    reach = min(STATE_STEPS * near, np.sqrt(near * far))
    starts = np.append(True, (steps > reach) | (y[1:] != y[:-1]))
    # A slow drift takes no large step, so halve each state that ends far from where it began.
    while True:
        first = np.flatnonzero(starts)
        last = np.append(first[1:], len(y)) - 1
        drifts = np.linalg.norm(Z[first] - Z[last], axis=1) > reach
        if not drifts.any():
            return starts
        starts[(first + last + 1)[drifts] // 2] = True


def _class_spans(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each row's class starts, and how many rows it has."""
    return np.searchsorted(y, y), np.bincount(y)[y]


def _classmates(y: np.ndarray) -> np.ndarray:
    """For each row, a random one of its class."""
    return np.lexsort((np.random.default_rng(0).random(len(y)), y))


def _ranks(X: np.ndarray) -> np.ndarray:
    """Ranks are alike in any units, and have no long tails. A gap ranks last."""
    ranks = np.empty(X.shape)
    for j, column in enumerate(X.T):
        _, which, counts = np.unique(column, return_inverse=True, return_counts=True)
        ranks[:, j] = (np.cumsum(counts) - counts / 2)[which]
    return ranks
