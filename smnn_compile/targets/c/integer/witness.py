"""The witness complex's kernel, witness.c, and the labels that it must give."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from smnn_compile.geometry.columns import VALUE
from smnn_compile.ir.graph import Graph
from smnn_compile.targets.c.integer import rules
from smnn_compile.targets.c.integer.bounds import Bounds
from smnn_compile.targets.c.integer.inputs import MARGIN_STEPS, MOST_MARGIN, Kernel, in_steps
from smnn_compile.targets.c.integer.lattice import MIDDLE, Feature, Lattice
from smnn_compile.targets.c.integer.tree import KdTree
from smnn_compile.targets.c.source import Source

# Those of a `Feature` in C. With no categories or gaps, it has only the first four.
_FIELD_TYPES = ("uint32", "uint32", "int16", "int16", "uint16", "uint16", "int16")


def kernel(graph: Graph, source: Source, whole: list[int], large: list[int]) -> Kernel:
    label, margin = rules.lower(graph)
    bounds, tree = _on_a_lattice(label, [j for j in whole if j not in large])
    space, steps = bounds.lattice.space, bounds.lattice.inputs
    k = label.squares.k
    margin_step = bounds.ruler_radius / (2 * MARGIN_STEPS)
    body = source.render(
        "integer/witness.c",
        bounds=bounds,
        tree=tree,
        limited=np.flatnonzero(steps.limited),
        features=_features(bounds.lattice),
        most_margin=MOST_MARGIN if margin.margin else 0,
        floor=in_steps(margin.floor, margin_step),
    )
    # Each of two walks passes a leaf three times, and finds every square. Each vertex may then need
    # its doubt and two spans, with their roots of 16 bits.
    n, d = bounds.points.shape
    source.work += d + 2 * (3 * 2**tree.depth + n * (1 + d + d // 8)) + n * (4 * d + 32)
    rows = 3 if bounds.retested else 2
    array_bytes = 2 * space.d * rows + 16 * tree.depth
    labels = partial(_labels_of, bounds, k)
    return Kernel(space, k, body, array_bytes, steps, margin_step, bounds.cost(), labels)


def _on_a_lattice(label: rules.Nearest, whole: Sequence[int]) -> tuple[Bounds, KdTree]:
    """The bounds, with their vertices in the tree's order."""
    squares, tie, band = label
    space, points, labels = squares.space, squares.vertices.astype(float), squares.labels
    lattice = Lattice.finest(space, points, np.isin(np.arange(space.inputs), whole))
    # The tree has at least two leaves, so a lone vertex is given twice.
    some = np.arange(max(len(labels), 2)) % len(labels)
    retested, lead = (band.retested, band.lead) if band else (0, 0.0)
    bounds = Bounds(lattice, points[some], labels[some], tie, retested, lead).fitted()
    tree = KdTree.of(bounds.points)
    order = some[tree.order]
    return replace(bounds, vertices=points[order], labels=labels[order]), tree


def _features(lattice: Lattice) -> np.ndarray:
    count = len(_FIELD_TYPES) if lattice.space.columns else 4
    struct = np.dtype(list(zip(Feature._fields, _FIELD_TYPES, strict=True))[:count], align=True)
    return np.array([feature[:count] for feature in lattice.features], struct)


def _labels_of(bounds: Bounds, k: int, codes: np.ndarray) -> np.ndarray:
    """What the C must give, found with no tree and in 64 bits."""
    gain, base, least, most, in_gap, column, category = np.array(bounds.lattice.features).T
    steps = bounds.lattice.inputs
    within = steps.within_limits(codes)[:, None]
    codes = codes[:, column].astype(np.int64)
    t = np.where(category == VALUE, codes - least, codes == category)
    gap = codes == steps.gap
    valid = within & np.where(gap, in_gap > 0, (least <= codes) & (codes <= most))
    U = np.where(gap, in_gap, (t * gain + base) >> 16) * valid
    sizes = ((U - MIDDLE) ** 2).sum(axis=1)
    found = np.full(len(U), k)
    for i in np.flatnonzero(valid.all(axis=1) & (sizes <= bounds.lattice.limit)):
        found[i] = _label(bounds, k, U[i], int(sizes[i]))
    return found


def _label(bounds: Bounds, k: int, u: np.ndarray, size: int) -> int:
    offsets = np.abs(bounds.points - u)
    squares, lengths = (offsets**2).sum(axis=1), offsets.sum(axis=1)
    p = int(squares.argmin())
    doubt = bounds.band_slack + ((size + squares[p]) >> bounds.tie_shift) + lengths[p] + lengths
    leads, v = squares - squares[p] - doubt, bounds.points[p] - bounds.points
    failed = (bounds.labels != bounds.labels[p]) & (leads <= _spans(bounds, v))
    if failed.sum() > bounds.retested:
        return k
    if failed.any():
        (low, high), v = bounds.ends, v[failed]
        room = np.where(v > 0, u - low, high - u)
        cramped = room < bounds.little_room
        needed = 2 * (np.abs(v) * np.maximum(room, 0) * cramped).sum(axis=1)
        if (leads[failed] <= needed + _spans(bounds, v * ~cramped)).any():
            return k
    return int(bounds.labels[p])


def _spans(bounds: Bounds, v: np.ndarray) -> np.ndarray:
    assert bounds.shifts is not None
    (fraction, dropped), norm = bounds.shifts, bounds.lattice.space.norm
    terms = np.abs(v) * bounds.widths(bounds.band)
    if norm == 2:
        # Shifting the negated terms rounds their sizes up.
        roots = np.sqrt(((-terms >> dropped) ** 2).sum(axis=1)).astype(np.int64)
        return np.asarray((roots + 1) << (dropped - fraction))
    total = terms.sum(axis=1) if norm == math.inf else terms.max(axis=1)
    return np.asarray((total >> fraction) + 1)
