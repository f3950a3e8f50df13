"""The curved net. docs/rounding.md derives its slack."""

import math

import numpy as np

from smnn_compile.bounds.curves import centred_biases, lead_slack, tie_slack
from smnn_compile.errors import InputError
from smnn_compile.geometry.ruler import most_margin
from smnn_compile.geometry.space import Space
from smnn_compile.ir import ops
from smnn_compile.rounding.floats import to_grid, underflow
from smnn_compile.targets.c.floating.code import MOST_KEPT, Code, Function
from smnn_compile.targets.c.floating.vertices import lanes_for, scan_work
from smnn_compile.targets.c.polylines import Polyline, box_ends, half_move, polylines
from smnn_compile.targets.c.program import require, require_ascending

UNDERFLOW = underflow("float32")
LARGEST = float(np.finfo(np.float32).max)


def bend(code: Code, op: ops.Bend, features: Space) -> Space:
    lines = [*box_ends(op.curves, half_move(op)), *polylines(op.curves)]
    segments = [_segments(line) for line in lines]
    starts, bases, slopes = np.hstack(segments)
    fits = (np.abs(starts) < LARGEST / 2) & (slopes < LARGEST)
    if not (fits & ((slopes == 0) | (slopes > UNDERFLOW))).all():
        raise InputError("This model's curves are beyond a C float. Change the data's units.")
    firsts = np.cumsum([0, *(table.shape[1] for table in segments)])
    code.add("bend", firsts=firsts, starts=starts, bases=bases, slopes=slopes)
    code.work += features.d + len(starts)
    return features


def _segments(line: Polyline) -> np.ndarray:
    """Each segment's first float, the value there, and its slope up to its last float."""
    with np.errstate(over="ignore", invalid="ignore"):
        nearest = line.knots.astype(np.float32)
        starts = np.unique(np.where(nearest < line.knots, np.nextafter(nearest, np.inf), nearest))
        lasts = np.append(np.nextafter(starts[1:], -np.inf), starts[-1]).astype(float)
        runs = lasts - starts
        slopes = (line(lasts) - line(starts)) / np.where(runs > 0, runs, 1)
    return np.array([starts, line(starts), slopes], float)


def plane_scores(code: Code, op: ops.PlaneScores, box: Space) -> Function:
    require_ascending(op.labels, op.k)
    require(np.array_equal(op.planes, to_grid(op.planes, "float32")), "planes that are not floats")
    n, d = op.planes.shape
    lanes = n if n < 4 else lanes_for(n)
    # The last vertex fills the spare lanes.
    order = np.minimum(np.arange(n + -n % lanes), n - 1)
    rows = np.column_stack([centred_biases(op), op.planes])[order]
    code.add(
        "plane_scores",
        n=n,
        lanes=lanes,
        kept=n <= MOST_KEPT,
        planes=rows.reshape(-1, lanes, d + 1).swapaxes(1, 2),
        class_starts=np.searchsorted(op.labels, np.arange(op.k + 1)),
    )
    code.stack_bytes += 4 * (2 * d + len(rows) // lanes + 3 * lanes)
    if n <= MOST_KEPT:
        code.stack_bytes += 4 * len(rows)
    code.work += scan_work(n, d) + op.k
    return Function("best_class", "find_at(x, &found)", op.k)


def wins_box(code: Code, op: ops.WinsBox, scores: Function) -> Function:
    """C can branch, so it retests as many rivals as need it."""
    require(op.lead >= 0, "a negative lead")
    n, d = op.scores.planes.shape
    raised = 1 + op.scores.box.space.errors.length
    slacks = lead_slack(op.scores, op.scores.few) + op.lead / 2 * raised
    code.add(
        "wins_box",
        kept=n <= MOST_KEPT,
        spreads=np.ptp(op.scores.planes, axis=0) * raised + UNDERFLOW,
        slacks=slacks,
        most_slack=slacks.max() * raised,
        any_vertex=op.retested is None,
    )
    tried = 1 if op.retested is not None else 1 + int(np.bincount(op.scores.labels).max())
    code.work += tried * (1 + d + scan_work(n, d) + n * d)
    return scores._replace(name="wins_box", search="find_in_box(x, &found)")


def plane_margin(code: Code, op: ops.PlaneMargin, scores: Function) -> Function:
    space, curves = op.scores.box.space, op.scores.box.curves
    units = space.moves.parts
    lowered = 1 - space.errors.length - space.errors.ratio
    # The rates are scaled to at most 1, so that underflow has a bound.
    scale = float((curves.steepest * space.moves.units).max()) or 1.0
    fixed, share = (part * curves.steepest / scale for part in (units.fixed, units.share))
    code.add_helper("dual_norm", norm=space.norm)
    code.add(
        "plane_margin",
        fixed=fixed + UNDERFLOW * (2 + 2 * share),
        share=share + UNDERFLOW * (share > 0),
        ties=tie_slack(op.scores, op.scores.few),
        loss=2 * math.sqrt(space.d * UNDERFLOW),
        each=min(lowered / scale, LARGEST) * (lowered / scale > UNDERFLOW),
        most=most_margin(space) * lowered,
    )
    return scores._replace(name="plane_margin")
