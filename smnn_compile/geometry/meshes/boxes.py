"""Whether a simplex meets a box, for many pairs at once.

They are apart just when some weighted mean of the barycentric coordinates is negative on the whole
box (Farkas's lemma). A pair is given as `maps`, [d+1, d+1, P]: λ = map·(u, 1) for u in [−1, 1]ᵈ.
"""

import numpy as np

ON_THE_BOX = 1e-9  # a simplex that comes this near, in its own coordinates, is kept
PIVOTS = 5  # the pairs still open after these nearly all meet
BLOCK = 4096  # pairs whose tableaux stay in the processor's cache


def may_reach(maps: np.ndarray) -> np.ndarray:
    """False where one of the maps is negative on the whole box."""
    greatest = np.abs(maps[:, :-1]).sum(axis=1) + maps[:, -1]
    return np.asarray(~(greatest.min(axis=0) <= -ON_THE_BOX))


def may_meet(maps: np.ndarray) -> np.ndarray:
    """False where a mean is found that parts them. The search may err: its result is checked."""
    with np.errstate(all="ignore"):
        blocks = (maps[:, :, start : start + BLOCK] for start in range(0, maps.shape[2], BLOCK))
        weights = np.hstack([_parting_weights(block) for block in blocks])
        weights -= weights.min(axis=0)
        weights /= weights.sum(axis=0)
        mean = np.einsum("ip,ijp->jp", weights, maps)
        # A sliver's coordinates are large, and cancel in the mean.
        mean[-1] += ON_THE_BOX * np.einsum("ip,ijp->p", weights, np.abs(maps))
        return may_reach(mean[None])


def _parting_weights(maps: np.ndarray) -> np.ndarray:
    """[d+1, P]: the simplex method on 2λ − 1 and u, which must all lie in [−1, 1].

    The tableau gives d+1 of these variables from the other d. A row that cannot reach [−1, 1]
    parts the pair, and its factors on the λ are the weights. Rows and columns are chosen by masks.
    """
    n, _, count = maps.shape
    tableau = (2 * maps).astype(np.float32)
    tableau[:, -1] -= 1
    point = np.zeros((n, count), np.float32)
    point[-1] = 1
    # Variables 0 to d are the λ. The rest need no names of their own.
    of_row = np.arange(n, dtype=np.int8)[:, None].repeat(count, axis=1)
    of_column = np.full((n, count), n, np.int8)
    for pivot in range(PIVOTS + 1):
        values = np.einsum("ijp,jp->ip", tableau, point)
        reach = np.abs(tableau[:, :-1]).sum(axis=1)
        # A row that is out of reach, with an excess above 1, stays chosen to the end.
        excess = (np.abs(tableau[:, -1]) - 1) / reach
        open_ = excess.max(axis=0) <= 1
        i = _greatest(np.where(open_, (np.abs(values) - 1) / reach, excess))
        row, value = np.einsum("ijp,ip->jp", tableau, i), np.einsum("ip,ip->p", values, i)
        if pivot == PIVOTS:
            break
        # Hold the row's variable at its bound, and free the one that can move it the most.
        bound, open_ = np.sign(value), open_ & (np.abs(value) > 1)
        j = np.zeros((n, count), bool)
        j[:-1] = _greatest((np.abs(row) + bound * row * point)[:-1]) & open_
        step = np.where(open_, (row - j) / np.einsum("jp,jp->p", row, j), 0)
        tableau -= (np.einsum("ijp,jp->ip", tableau, j) + i)[:, None] * step
        point += j * (bound - point)
        exchange = ((of_row * i).sum(axis=0) - (of_column * j).sum(axis=0)).astype(np.int8)
        of_row, of_column = of_row - (i & open_) * exchange, of_column + j * exchange
    weights, each = np.zeros((n + 1, count)), np.arange(count)
    weights[of_column, each] = row
    weights[(of_row * i).sum(axis=0), each] = -1
    return np.asarray(weights[:n] * np.sign(row[-1]))


def _greatest(values: np.ndarray) -> np.ndarray:
    """A mask of the first greatest value in each column. It is faster than `argmax`."""
    mask = values == values.max(axis=0)
    for i in range(1, len(mask)):
        mask[i] &= ~mask[:i].any(axis=0)
    return np.asarray(mask)
