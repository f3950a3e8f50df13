"""The labels that the C must give, found with no tree and in 64 bits. Its self-test has them."""

import math

import numpy as np

from smnn_compile.targets.c.integer.bounds import Bounds
from smnn_compile.targets.c.integer.inputs import within_limits
from smnn_compile.targets.c.integer.lattice import MIDDLE


def labels_of(bounds: Bounds, k: int, codes: np.ndarray) -> np.ndarray:
    gain, base, least, most, in_gap, column, category = np.array(bounds.lattice.features).T
    steps = bounds.lattice.inputs
    within = within_limits(bounds.lattice.space, steps, codes)[:, None]
    codes = codes[:, column].astype(np.int64)
    t, gap = np.where(category < -1, codes - least, codes == category), codes == steps.gap
    valid = within & np.where(gap, in_gap > 0, (least <= codes) & (codes <= most))
    U = np.where(gap, in_gap, (t * gain + base) >> 16) * valid
    sizes = ((U - MIDDLE) ** 2).sum(axis=1)
    found = np.full(len(U), k)
    for i in np.flatnonzero(valid.all(axis=1) & (sizes <= bounds.lattice.limit)):
        if (label := _label(bounds, U[i], int(sizes[i]))) is not None:
            found[i] = label
    return found


def _label(bounds: Bounds, u: np.ndarray, size: int) -> int | None:
    offsets = np.abs(bounds.points - u)
    squares, lengths = (offsets**2).sum(axis=1), offsets.sum(axis=1)
    p = int(squares.argmin())
    doubt = bounds.band_slack + (size + squares[p] >> bounds.tie_shift) + lengths[p] + lengths
    leads, v = squares - squares[p] - doubt, bounds.points[p] - bounds.points
    failed = (bounds.labels != bounds.labels[p]) & (leads <= _spans(bounds, v))
    if failed.sum() > bounds.retested:
        return None
    if failed.any():
        (low, high), v = bounds.ends, v[failed]
        room = np.where(v > 0, u - low, high - u)
        cramped = room < bounds.little_room
        needed = 2 * (np.abs(v) * np.maximum(room, 0) * cramped).sum(axis=1)
        if (leads[failed] <= needed + _spans(bounds, v * ~cramped)).any():
            return None
    return int(bounds.labels[p])


def _spans(bounds: Bounds, v: np.ndarray) -> np.ndarray:
    assert bounds.shifts is not None
    (fraction, dropped), norm = bounds.shifts, bounds.lattice.space.norm
    terms = np.abs(v) * bounds.widths(bounds.band)
    if norm == 2:
        roots = np.sqrt(((-terms >> dropped) ** 2).sum(axis=1)).astype(np.int64)
        return np.asarray(roots + 1 << dropped - fraction)
    total = terms.sum(axis=1) if norm == math.inf else terms.max(axis=1)
    return np.asarray((total >> fraction) + 1)
