"""The simplicial net's answers, with the room that rounding leaves a file around them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from smnn_compile.bounds.band import span_blur, square_loss
from smnn_compile.bounds.margins import Tie
from smnn_compile.geometry import norms
from smnn_compile.geometry.meshes.mesh import Mesh, simplex_charts
from smnn_compile.geometry.neighbours import row_blocks
from smnn_compile.nets.simplicial.net import SimplicialNet
from smnn_compile.rounding.floats import BLUR, tiny
from smnn_compile.targets.onnx.schedule.mesh.simplex_table import RANKING_ERROR
from smnn_compile.verify.intervals import nearby
from smnn_compile.verify.oracle import Expectation
from smnn_compile.verify.reference import simplicial as reference


def expectations(net: SimplicialNet) -> Callable[[np.ndarray], Expectation]:
    return partial(_expect, net)


def _expect(net: SimplicialNet, Z: np.ndarray) -> Expectation:
    N, k = len(Z), net.k
    probabilities, low, high = np.zeros((3, N, k + 1))
    must, may, clear = np.ones((3, N), bool)
    leader, tied = np.zeros(N, int), np.zeros(N, bool)
    if net.mesh is not None:
        simplices = nearby.Simplices(net.space.place(net.mesh.points), net.mesh.simplices)
        for rows, near in nearby.groups(Z, len(net.mesh.simplices), simplices.near):
            found = _map(net, net.mesh, Z[rows], near, *simplices.geometry(near))
            probabilities[rows], low[rows], high[rows], must[rows] = found
    if net.mesh is None or net.has_band:
        V = net.space.place(net.vertices)
        for rows, near in nearby.groups(Z, len(V), nearby.vertices_near(net, V)):
            squares = reference.squared_distances(Z[rows], V[near])
            errors = _square_errors(net, Z[rows], V[near], squares)
            if net.mesh is None:
                found_scores = _witness(net, squares, errors, net.labels[near])
                probabilities[rows], low[rows], high[rows] = found_scores
            if net.has_band:
                found_band = _band(net, Z[rows], V[near], net.labels[near], squares, errors)
                leader[rows], clear[rows], surely, may[rows], tied[rows] = found_band
                must[rows] = surely & (must[rows] | (not net.subdivided))

    noise = net.space.errors.summed_shares(k)
    low, high = low - noise, high + noise
    if net.has_band:
        leads = np.arange(k + 1) == leader[:, None]
        must &= ~tied & (low[leads] > np.where(leads, 0, high).max(axis=1))
        may = tied | (may & (high[leads] >= low.max(axis=1)))
        probabilities[~clear | (probabilities.argmax(axis=1) != leader)] = np.eye(1, k + 1, k)
    return Expectation(probabilities, low, high, must, may)


def _map(
    net: SimplicialNet,
    mesh: Mesh,
    Z: np.ndarray,
    simplices: np.ndarray,
    corners: np.ndarray,
    gradients: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The simplicial map, its bounds over every simplex that rounding could pick, and `must`."""
    space, labels = net.space, mesh.labels[mesh.simplices[simplices]]
    coordinates = reference.coordinates(Z, corners, gradients)
    slopes = np.abs(gradients).max(axis=1)
    offsets = np.abs(Z.T - corners[:, 0, :, None]) + BLUR / space.errors.roundings(1)
    local = (slopes[:, None] @ offsets)[:, 0]
    affine = slopes @ np.abs(Z.T) + np.einsum("sj,sj->s", slopes, np.abs(corners[:, 0]))[:, None]
    local, affine = (space.errors.coordinate * (terms + 1) for terms in (local, affine))
    # The lookup ranks by the affine maps only while they are this exact.
    ranking = (
        affine if net.form == "dense" else np.maximum(np.minimum(affine, RANKING_ERROR), local)
    )

    least = coordinates.min(axis=0)
    simplex, row = np.nonzero(least + ranking >= (least - ranking).max(axis=0))
    error = (affine if net.form == "dense" else local)[simplex, row]
    sums = np.zeros((2, len(row), net.k + 1))
    for total, sign in zip(sums, (-1, 1), strict=True):
        weights = np.maximum(coordinates[:, simplex, row] + sign * error, 0)
        np.add.at(total, (np.arange(len(row)), labels[simplex].T), weights)
    low, high = np.ones((len(Z), net.k + 1)), np.zeros((len(Z), net.k + 1))
    least_shares, most_shares = _normalized_bounds(*sums)
    np.minimum.at(low, row, least_shares)
    np.maximum.at(high, row, most_shares)

    must = np.ones(len(Z), bool)
    if net.subdivided:
        allowance = simplex_charts(space, mesh.points, mesh.simplices[simplices[simplex]]).allowance
        np.logical_and.at(must, row, least[simplex, row] - error > -allowance)
    return reference.simplicial_map(coordinates, labels, net.k), low, high, must


def _square_errors(
    net: SimplicialNet, Z: np.ndarray, V: np.ndarray, squares: np.ndarray
) -> np.ndarray:
    """[N, n]: how far the file's squared distances can be from the reference's."""
    space = net.space
    errors = space.errors.differences * squares + space.underflow
    errors += 2 * BLUR * np.sqrt(squares * space.d) + space.d * BLUR**2
    if net.by_product:
        sizes = 4 * np.einsum("ij,ij->i", V, V) + 2 * np.einsum("ij,ij->i", Z, Z)[:, None]
        errors += space.errors.product * sizes
    return np.asarray(errors)


def _witness(
    net: SimplicialNet, squares: np.ndarray, errors: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    least, exact, most = (
        reference.class_squares(squares + sign * errors, labels, net.k) for sign in (-1, 0, 1)
    )
    if net.sharpness:
        noise, nearest = net.space.errors.softmax(net.k), most.min(axis=1, keepdims=True)
        # Exponents past 600 would overflow, and are as good as infinite.
        low, high = (np.exp(np.minimum(net.sharpness * (nearest - D), 600)) for D in (most, least))
        low, high = _normalized_bounds(low, high)
        return reference.softmin(exact, net.sharpness), low - noise, high + noise
    # The score τ·d₁² − d(c)², where the file holds d₁² above 0.
    low = np.maximum(net.tau * least.min(axis=1, keepdims=True) - most, 0)
    high = np.maximum(net.tau * most.min(axis=1, keepdims=True) - least, 0)
    return reference.witness_scores(exact, net.tau), *_normalized_bounds(low, high)


def _band(
    net: SimplicialNet,
    Z: np.ndarray,
    V: np.ndarray,
    labels: np.ndarray,
    squares: np.ndarray,
    errors: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """p's class; whether x is in G(p), surely so, possibly so; whether another could be nearest."""
    rows, p = np.arange(len(squares)), squares.argmin(axis=1)
    clear, must, may = _in_g(net, Z, V, labels, squares, errors, p)
    others = squares - errors <= (squares + errors)[rows, p, None]
    others[rows, p] = False
    count, other = others.sum(axis=1), others.argmax(axis=1)
    # A tie of two within one class decides nothing, if x is surely in both their sets.
    pairs = np.flatnonzero((count == 1) & must & (labels[other] == labels[p]))
    count[pairs] -= _in_g(net, Z[pairs], V, labels, squares[pairs], errors[pairs], other[pairs])[1]
    return labels[p], clear, must, may, count > 0


def _in_g(
    net: SimplicialNet,
    Z: np.ndarray,
    V: np.ndarray,
    labels: np.ndarray,
    squares: np.ndarray,
    errors: np.ndarray,
    p: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Whether x is in G(p); whether the file must find that it is; whether it may."""
    space = net.space
    spans, margins = reference.band(squares, p, V, labels, space.widths, space.norm)
    width = space.widths.max()
    slack = errors + np.take_along_axis(errors, p[:, None], axis=1)
    slack += 2 * space.errors.differences * spans
    slack += width * (space.d * BLUR + 3 * np.sqrt(space.underflow))
    slack += 2 * net.least_lead
    if net.by_product:
        slack += square_loss(space)
        sizes = V**2 @ space.widths**2
        raised = 4 * space.errors.product * (sizes + sizes[p, None])
        slack += np.sqrt(spans**2 + raised) - spans + 2 * (1 + width) * np.sqrt(space.underflow)
        slack += 2 * np.sqrt(tiny(space.dtype)) * norms.length(V, 2).max()
        blur = span_blur(space, V)
        slack += 2 * (blur + blur[p, None])
    if net.explains:
        tie = Tie.of(space, net.by_product, net.k)
        nearest = np.take_along_axis(squares + errors, p[:, None], axis=1)
        taken = tie.of_nearest * nearest + tie.of_size * norms.length(Z, 2)[:, None] ** 2
        slack += 2 * (taken + tie.across_half_band(space))
    # The file errs only towards unknown. The other way, allow for the reference's rounding alone.
    own_error = BLUR * space.d * (squares + 4 * np.sqrt(squares) + spans + width)
    needs = np.zeros_like(slack), slack, -own_error
    failed = np.stack([~(margins > least) for least in needs])
    retested = net.retested if net.narrows else 0
    verdicts = failed.sum(axis=2) <= retested
    if net.narrows:
        row, q = np.nonzero((failed & verdicts[:, :, None]).any(axis=0))
        for block in row_blocks(len(row), space.d):
            i, j = row[block], q[block]
            leads = squares[i, j] - squares[i, p[i]]
            bounds = _narrowed_spans(net, Z[i], V[p[i]] - V[j])
            for verdict, first, bound, least in zip(verdicts, failed, bounds, needs, strict=True):
                verdict[i[first[i, j] & ~(leads - bound > least[i, j])]] = False
    return tuple(verdicts)


def _narrowed_spans(net: SimplicialNet, Z: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, ...]:
    """The narrowed span of each v at its row, and the most and the least that a file's can be."""
    space, error = net.space, net.space.errors.narrowing
    low, high = space.place(np.stack(space.ends))
    rooms, limit = np.maximum(np.where(v > 0, Z - low, high - Z), 0), space.little_room
    blur = BLUR * (1 + limit)
    # An end at the limit may count as near or not. In norm inf both give the same span.
    doubt = 0 if space.norm == np.inf else error * limit + blur
    exact, most, least = (
        reference.narrowed_spans(
            v, rooms, rooms < limit + shift, space.widths * (rooms >= limit - shift), space.norm
        )
        for shift in (0, doubt, -doubt)
    )
    misplaced = 4 * np.abs(v) @ blur
    floor = np.sqrt(tiny(space.dtype)) * space.widths.max() * norms.length(v, 1)
    most = most * (1 + 2 * error) + misplaced + floor + 2 * square_loss(space)
    return exact, most, least - misplaced


def _normalized_bounds(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bounds on sᵢ/Σs, from bounds on scores s that are non-negative and not all 0."""

    def share(own: np.ndarray, others: np.ndarray) -> np.ndarray:
        # Summed from both sides, as subtracting a large score from the total would lose the rest.
        padded = np.pad(others, [(0, 0), (1, 1)])
        rest = padded.cumsum(axis=1)[:, :-2] + padded[:, ::-1].cumsum(axis=1)[:, ::-1][:, 2:]
        return np.where(rest > 0, own / np.where(rest > 0, own + rest, 1), high > 0)

    return share(low, high), share(high, low)
