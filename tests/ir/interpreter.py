"""Each op's meaning, in float64 and with no slack. Tests hold the targets to it."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from smnn_compile.geometry import norms
from smnn_compile.geometry.meshes.mesh import charts_of
from smnn_compile.geometry.ruler import most_margin
from smnn_compile.geometry.space import Space
from smnn_compile.ir import ops
from smnn_compile.ir.graph import Graph, Rules
from smnn_compile.nets.lines.forward import scores_and_slopes
from smnn_compile.rounding.floats import to_grid

# On a face that two simplices share, float64 may put a point this far outside both.
ON_A_FACE = 1e-9


class Rows(NamedTuple):
    """A value for each row, and whether it counts. The others are unknown."""

    values: np.ndarray
    valid: np.ndarray
    otherwise: int = 0  # what an output gives where it does not count

    @property
    def output(self) -> np.ndarray:
        return np.where(self.valid, self.values.T, self.otherwise).T


class Squares(NamedTuple):
    values: np.ndarray  # [N, n]
    x: Rows


class Bent(NamedTuple):
    """Features through their curves, and the centre and half-widths of their box."""

    f: np.ndarray
    centre: np.ndarray
    half: np.ndarray
    x: Rows


class Scored(NamedTuple):
    at_f: np.ndarray  # [N, n]
    at_centre: np.ndarray
    box: Bent


def interpret(graph: Graph, X: np.ndarray) -> dict[str, np.ndarray]:
    rules: Rules = {**_RULES, ops.ReadColumns: partial(_read_columns, X)}
    return {name: rows.output for name, rows in graph.lower(rules).items()}


def _read_columns(X: np.ndarray, op: ops.ReadColumns) -> Rows:
    space = op.space
    x = space.encode(to_grid(X, space.dtype))
    with np.errstate(over="ignore", invalid="ignore"):
        inside = (norms.length(space.place(x), 2) < space.reach) & space.in_box(x)
    return Rows(np.where(inside[:, None], x, space.centre), inside)


def _squared_distances(op: ops.SquaredDistances, features: Rows) -> Squares:
    Z, V = op.space.place(features.values), op.space.place(op.vertices)
    return Squares(cdist(Z, V, "sqeuclidean"), features)


def _bend(op: ops.Bend, features: Rows) -> Bent:
    x, t = features.values, op.space.moves.half_at(features.values)
    low, high = op.curves(x - t), op.curves(x + t)
    return Bent(op.curves(x), (low + high) / 2, (high - low) / 2, features)


def _plane_scores(op: ops.PlaneScores, box: Bent) -> Scored:
    return Scored(box.f @ op.planes.T + op.biases, box.centre @ op.planes.T + op.biases, box)


def _centre_softmax(op: ops.CentreSoftmax, scores: Scored) -> Rows:
    by_class = (scores.at_centre[:, op.scores.labels == c] for c in range(op.scores.k))
    greatest = np.column_stack([values.max(axis=1) for values in by_class])
    return Rows(softmax(greatest, axis=1), scores.box.x.valid)


def _wins_box(op: ops.WinsBox, scores: Scored) -> Rows:
    W, labels, half = op.scores.planes, op.scores.labels, scores.box.half
    best = scores.at_centre.argmax(axis=1)
    wins = np.zeros(len(best), bool)
    # With few vertices any of the class may win. With many, only the best at the centre is tried.
    for p in range(len(W)) if op.retested is None else np.unique(best):
        rivals = labels != labels[p]
        v = W[p] - W[rivals]
        leads = scores.at_centre[:, [p]] - scores.at_centre[:, rivals] - op.lead
        passes = (leads > half @ np.abs(v).T).all(axis=1)
        if op.retested is not None:
            failed = leads <= np.outer(norms.length(half, 2), norms.length(v, 2))
            passes &= (best == p) & (failed.sum(axis=1) <= op.retested)
        wins |= passes
    return Rows(labels[best], wins & scores.box.x.valid, op.scores.k)


def _best_plane(op: ops.BestPlane, scores: Scored) -> Rows:
    return Rows(op.scores.labels[scores.at_f.argmax(axis=1)], scores.box.x.valid, op.scores.k)


def _plane_margin(op: ops.PlaneMargin, scores: Scored) -> Rows:
    space, W, labels = op.scores.box.space, op.scores.planes, op.scores.labels
    x, p = scores.box.x, scores.at_f.argmax(axis=1)
    rates = op.scores.box.curves.steepest * space.moves.units_at(x.values)
    slopes = norms.length((W[p, None] - W) * rates[:, None], norms.DUAL[space.norm])
    leads = scores.at_f.max(axis=1, keepdims=True) - scores.at_f
    return Rows(_least_ratio(leads, slopes * (labels != labels[p, None]), space), x.valid)


def _class_squares(op: ops.SquaredDistances, squares: Squares) -> np.ndarray:
    by_class = (squares.values[:, op.labels == c] for c in range(op.classes))
    return np.column_stack([values.min(axis=1, initial=np.inf) for values in by_class])


def _softmin(op: ops.Softmin, squares: Squares) -> Rows:
    exponents = -op.sharpness * _class_squares(op.squares, squares)
    return Rows(softmax(exponents, axis=1), squares.x.valid)


def _witness_shares(op: ops.WitnessShares, squares: Squares) -> Rows:
    D = _class_squares(op.squares, squares)
    # A row on a vertex scores for that vertex's class alone.
    scores = np.maximum(op.tau * np.maximum(D.min(axis=1, keepdims=True), 1e-200) - D, 0)
    return Rows(scores / scores.sum(axis=1, keepdims=True), squares.x.valid)


def _simplicial_map(op: ops.SimplicialMap | ops.DenseMap, features: Rows) -> Rows:
    space, mesh = op.features.space, op.mesh
    maps = charts_of(space, mesh).affine_maps()
    shares, valid = np.zeros((len(features.valid), op.k + 1)), features.valid.copy()
    for i, z in enumerate(space.place(features.values)):
        coordinates = maps @ np.append(z, 1)
        simplex = coordinates.min(axis=1).argmax()
        weights = np.maximum(coordinates[simplex], 0)
        np.add.at(shares[i], mesh.labels[mesh.simplices[simplex]], weights / weights.sum())
        valid[i] &= not op.certified or coordinates[simplex].min() > -ON_A_FACE
    return Rows(shares, valid)


def _line_scores(op: ops.LineScores, features: Rows) -> Rows:
    scores, _ = scores_and_slopes(op.net, op.net.space.place(features.values))
    return Rows(scores, features.valid)


def _evidence(op: ops.Evidence | ops.Softmax, scores: Rows) -> Rows:
    net = op.scores.net
    return Rows(scores.values.reshape(-1, net.k, net.pieces).max(axis=2), scores.valid)


def _softmax(op: ops.Softmax, scores: Rows) -> Rows:
    return Rows(softmax(_evidence(op, scores).values, axis=1), scores.valid)


def _clears_band(op: ops.ClearsBand, squares: Squares) -> Rows:
    space, labels = op.squares.space, op.squares.labels
    V, p = space.place(op.squares.vertices), squares.values.argmin(axis=1)
    leads = squares.values - squares.values.min(axis=1, keepdims=True) - op.lead
    failed = (labels != labels[p, None]) & (leads <= space.spans_between(V[p], V))
    clear = failed.sum(axis=1) <= op.retested
    i, q = np.nonzero(failed & clear[:, None])
    narrowed = _narrowed_spans(space, V[p[i]] - V[q], squares.x.values[i])
    clear[i[leads[i, q] <= narrowed]] = False
    return Rows(labels[p], clear & squares.x.valid, op.squares.k)


def _narrowed_spans(space: Space, vectors: np.ndarray, X: np.ndarray) -> np.ndarray:
    """For each v and its raw row, the span of the moves that stay within the ranges."""
    low, high = space.ends
    rooms = np.where(vectors > 0, X - low, high - X) * space.weights
    near = rooms < space.little_room
    cramped = 2 * (np.abs(vectors) * np.where(near, rooms, 0)).sum(axis=1)
    return cramped + space.spans(vectors * ~near)


def _leads(op: ops.LineScores, scores: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The leading piece, and its lead on each piece. That on its own class is infinite."""
    piece, classes = scores.values.argmax(axis=1), op.net.classes
    leads = scores.values.max(axis=1, keepdims=True) - scores.values
    return piece, np.where(classes == classes[piece, None], np.inf, leads)


def _clears_bound(op: ops.ClearsBound, scores: Rows) -> Rows:
    piece, leads = _leads(op.scores, scores)
    clear = (leads > op.K[piece] * op.width / 2 + op.lead).all(axis=1)
    return Rows(op.scores.net.classes[piece], clear & scores.valid, op.scores.net.k)


def _agrees(op: ops.Agrees, label: Rows, shares: Rows) -> Rows:
    agreed = shares.values.argmax(axis=1) == label.values
    return label._replace(valid=label.valid & shares.valid & agreed)


def _answer(op: ops.Answer, shares: Rows, label: Rows | None = None) -> Rows:
    padded = np.pad(shares.values, [(0, 0), (0, op.k + 1 - shares.values.shape[1])])
    answered = (label or shares).valid[:, None]
    return Rows(np.where(answered, padded, np.eye(1, op.k + 1, op.k)), np.ones(len(padded), bool))


def _leader(op: ops.Leader, shares: Rows) -> Rows:
    return Rows(shares.values.argmax(axis=1), shares.valid, op.k)


def _nearest_class(op: ops.NearestClass, squares: Squares) -> Rows:
    return Rows(op.squares.labels[squares.values.argmin(axis=1)], squares.x.valid, op.squares.k)


def _guess(op: ops.Guess, label: Rows, leader: Rows) -> Rows:
    withheld = label.output == label.otherwise
    return leader._replace(values=np.where(withheld, leader.values, label.values))


def _bisector_margin(op: ops.BisectorMargin, squares: Squares) -> Rows:
    space, labels = op.squares.space, op.squares.labels
    V, p = space.place(op.squares.vertices), squares.values.argmin(axis=1)
    leads = squares.values - squares.values.min(axis=1, keepdims=True)
    slopes = 2 * space.spans_between(V[p], V, space.unit_moves) * (labels != labels[p, None])
    return Rows(_least_ratio(leads, slopes, space), squares.x.valid)


def _lead_margin(op: ops.LeadMargin, scores: Rows) -> Rows:
    space = op.scores.net.space
    piece, leads = _leads(op.scores, scores)
    slopes = op.K[piece] * norms.longest(space.unit_moves, space.norm)
    return Rows(_least_ratio(leads, slopes, space), scores.valid)


def _least_ratio(leads: np.ndarray, slopes: np.ndarray, space: Space) -> np.ndarray:
    ratios = np.divide(leads, slopes, out=np.full(leads.shape, np.inf), where=slopes > 0)
    return np.asarray(ratios.min(axis=1, initial=most_margin(space)))


def _at_least(op: ops.AtLeast, features: Rows, label: Rows, margin: Rows | None = None) -> Rows:
    floor = np.where(label.output == label.otherwise, 0, op.floor)
    return Rows(np.maximum(floor, margin.output if margin else 0), features.valid)


_RULES: Rules = {
    ops.SquaredDistances: _squared_distances,
    ops.Bend: _bend,
    ops.PlaneScores: _plane_scores,
    ops.CentreSoftmax: _centre_softmax,
    ops.WinsBox: _wins_box,
    ops.BestPlane: _best_plane,
    ops.PlaneMargin: _plane_margin,
    ops.Softmin: _softmin,
    ops.WitnessShares: _witness_shares,
    ops.SimplicialMap: _simplicial_map,
    ops.DenseMap: _simplicial_map,
    ops.LineScores: _line_scores,
    ops.Softmax: _softmax,
    ops.Evidence: _evidence,
    ops.ClearsBand: _clears_band,
    ops.ClearsBound: _clears_bound,
    ops.Agrees: _agrees,
    ops.Answer: _answer,
    ops.Leader: _leader,
    ops.NearestClass: _nearest_class,
    ops.Guess: _guess,
    ops.BisectorMargin: _bisector_margin,
    ops.LeadMargin: _lead_margin,
    ops.AtLeast: _at_least,
}
