"""The nearest vertex, the band and the margin, from differences of raw values.

Sums of squared differences round alike in any order, so one bound serves every target.
"""

import math

import numpy as np

from smnn_compile.bounds.band import span_weights, square_loss
from smnn_compile.bounds.margins import LONGEST_MOVE, Scale, Tie
from smnn_compile.geometry.ruler import ruler
from smnn_compile.geometry.space import Space
from smnn_compile.ir import ops
from smnn_compile.targets.c.floating.code import Code, Function
from smnn_compile.targets.c.floating.estimates import estimates_for
from smnn_compile.targets.c.program import require, require_a_class, require_nearest_leads

# Four vectors of four floats: enough sums at once to hide the latency of an addition.
VECTOR, MOST_LANES = 4, 16


def squared_distances(code: Code, op: ops.SquaredDistances, features: Space) -> Function:
    return search(code, features, op.vertices, op.labels, op.k)


def search(code: Code, space: Space, vertices: np.ndarray, labels: np.ndarray, k: int) -> Function:
    """The first vertices are stored, in the order of their labels. Any others must begin them."""
    require_a_class(labels, k)
    order = np.argsort(labels, kind="stable")
    rows = np.column_stack([vertices, labels])[order]
    if not len(code.stored):
        code.stored = rows
        _store(code, space, rows[:, :-1], labels[order], k)
    require(np.array_equal(rows, code.stored[: len(rows)]), "two sets of vertices")
    return Function("nearest_class", f"find(x, {len(rows)}, &found)", k)


def lanes_for(n: int) -> int:
    """The width of the fewest blocks that hold n vertices."""
    return VECTOR * math.ceil(n / math.ceil(n / MOST_LANES) / VECTOR)


def scan_work(n: int, d: int) -> int:
    """Loop passes to score every block. Three more loops over a block's lanes count as four."""
    lanes = lanes_for(n)
    return math.ceil(n / lanes) * (1 + (d + 4) * (lanes + 1))


def _store(code: Code, space: Space, vertices: np.ndarray, labels: np.ndarray, k: int) -> None:
    n = len(vertices)
    lanes = lanes_for(n)
    blocks = [vertices[start : start + lanes].T.ravel() for start in range(0, n, lanes)]
    # The last block's spare lanes read on into its next feature, and at the end into these zeros.
    spare = -n % lanes
    estimates = estimates_for(space, vertices, lanes)
    code.estimated = estimates is not None
    code.add(
        "nearest",
        estimates=estimates,
        n=n,
        blocks=len(blocks),
        lanes=lanes,
        last_lanes=lanes - spare,
        cells=np.concatenate([*blocks, np.zeros(spare)]),
        class_starts=np.searchsorted(labels, np.arange(k + 2)),
    )
    code.stack_bytes += 4 * (n + 2 * lanes if estimates else len(blocks) + 4 * lanes)
    # At worst no estimate rules its vertex out. Finding the nearest's class takes up to k passes.
    code.work += scan_work(n, space.d) + (n * (space.d + 2) if estimates else lanes) + k


def shares(code: Code, op: ops.Softmin | ops.WitnessShares, squares: Function) -> Function:
    require_nearest_leads(op)
    return squares


def clears_band(code: Code, op: ops.ClearsBand, squares: Function) -> Function:
    n, space = len(op.squares.labels), op.squares.space
    require(n == len(code.stored), "a band among only some vertices")
    require(op.lead >= 0, "a negative lead")
    weights, width = span_weights(space)
    raised = 1 + space.errors.differences
    tie = _tie(op.squares) if op.untied else Tie(0.0, 0.0, 0.0, 0.0)
    _add_dual_norm(code, space)
    code.add(
        "clears_band",
        estimated=code.estimated,
        weights=weights,
        width=width,
        widest=space.widest * raised,
        raised=raised + tie.of_nearest,
        slack=square_loss(space) + tie.across_half_band(space) + op.lead * raised,
        space=space,
        retests=op.retested if space.domain.box else 0,
        loss=square_loss(space),
    )
    # Each vertex may need its square again, its span and its narrowed span.
    code.work += scan_work(n, space.d) + n * (1 + 2 * space.d) + squares.k
    return squares._replace(name="clears_band")


def bisector_margin(code: Code, op: ops.BisectorMargin, squares: Function) -> Function:
    space = ruler(op.squares.space)
    weights, width = span_weights(space)
    tie = _tie(op.squares)
    _add_dual_norm(code, space)
    code.add_helper("margin_scale", scale=Scale.of(space))
    code.add(
        "bisector_margin",
        estimated=code.estimated,
        count=len(op.squares.labels),
        weights=weights,
        width=width,
        loss=2 * math.sqrt(space.underflow),
        raised=1 + space.errors.differences + tie.of_nearest,
        slack=square_loss(space) + tie.fixed,
        move=space.widest / 2,
        longest_move=LONGEST_MOVE,
        move_tie=tie.of_move,
    )
    return squares._replace(name="bisector_margin")


def _tie(squares: ops.SquaredDistances) -> Tie:
    """The label is never a rounded share's, so no τ or sharpness adds to it."""
    return Tie.of(squares.space, by_product=False, k=squares.k)


def _add_dual_norm(code: Code, space: Space) -> None:
    code.add_helper("vertex")
    code.add_helper("dual_norm", norm=space.norm)
