"""The first level of the IR: ops that say what a net computes, and nothing of how.

Their NumPy meanings hold for real numbers. A target owes each its own rounding bound.
"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from smnn_compile.geometry import norms
from smnn_compile.geometry.columns import Columns
from smnn_compile.geometry.meshes.mesh import Mesh, charts_of
from smnn_compile.geometry.ruler import most_margin
from smnn_compile.geometry.space import Space
from smnn_compile.ir import shapes
from smnn_compile.ir.node import Op
from smnn_compile.ir.shapes import BOOL, INDEX, rows

# On a face that two simplices share, float64 may put a point this far outside both.
ON_A_FACE = 1e-9


def _encode(X: np.ndarray, columns: Columns) -> np.ndarray:
    return columns.encode(X).astype(X.dtype)


def _in_domain(X: np.ndarray, space: Space) -> np.ndarray:
    return np.asarray((norms.length(space.place(X), 2) < space.reach) & space.in_box(X))[:, None]


def _homogeneous(x: np.ndarray, space: Space) -> np.ndarray:
    return np.column_stack([space.place(x), np.ones(len(x))])


def _answer(shares: np.ndarray, answered: np.ndarray, k: int) -> np.ndarray:
    padded = np.pad(shares, [(0, 0), (0, k + 1 - shares.shape[1])])
    return np.where(answered, padded, np.eye(1, k + 1, k))


# A row's numbers, and indicators of its categories and gaps. A bad cell gives NaN.
encode = Op("encode", lambda X, columns: rows(X.dtype, len(columns.source)), _encode)
# Whether each row is finite, inside the enclosure and within the ranges.
in_domain = Op("in_domain", lambda X, space: rows(BOOL, 1), _in_domain)
# The row, or the centre in place of one that is outside.
admit = Op("admit", shapes.like_first, lambda X, inside, space: np.where(inside, X, space.centre))
# (z, 1), where z is the row in working coordinates.
homogeneous = Op("homogeneous", lambda x, space: rows(x.dtype, space.d + 1), _homogeneous)
# The shares where a row is answered, and all on unknown where it is not.
answer = Op("answer", lambda shares, _, k: rows(shares.dtype, k + 1), _answer)
# The values where a row is kept, and 0 where it is not.
mask = Op("mask", shapes.like_first, lambda x, kept: np.where(kept, x, 0))


def _squared_distances(x: np.ndarray, V: np.ndarray, space: Space, expanded: bool) -> np.ndarray:
    return np.asarray(cdist(space.place(x), space.place(V), "sqeuclidean"))


def _class_minima(squares: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    return np.column_stack([squares[:, labels == c].min(1, initial=np.inf) for c in range(classes)])


def _spans(V: np.ndarray, p: np.ndarray, space: Space) -> np.ndarray:
    W = space.place(V) * space.widths
    return np.asarray(cdist(W[p[:, 0]], W, norms.SCIPY_METRIC[norms.DUAL[space.norm]]))


def _narrowed_spans(V: np.ndarray, p: np.ndarray, x: np.ndarray, space: Space) -> np.ndarray:
    (low, high), W, spans = space.ends, space.place(V), np.empty((len(x), len(V)))
    for i, row in enumerate(x):
        v = W[p[i]] - W
        room = np.where(v > 0, row - low, high - row) * space.weights
        near = room < space.little_room
        spans[i] = 2 * (np.abs(v) * np.where(near, room, 0)).sum(axis=1) + space.spans(v * ~near)
    return spans


def _clears_on_retest(
    leads: np.ndarray, needed: np.ndarray, own: np.ndarray, narrowed: np.ndarray, most: int
) -> np.ndarray:
    failed = ~own & (leads <= needed)
    cleared = (failed.sum(axis=1) <= most) & (~failed | (leads > narrowed)).all(axis=1)
    return np.asarray(cleared[:, None])


# ‖x − q‖² for each vertex q. `expanded` allows the form ‖q‖² − 2x·q + ‖x‖², which rounds more.
squared_distances = Op(
    "squared_distances", lambda x, V, **_: rows(x.dtype, V.shape[0]), _squared_distances
)
class_minima = Op("class_minima", lambda x, _, classes: rows(x.dtype, classes), _class_minima)
# relu(τ − d(c)²/d₁²), times d₁². A row on a vertex scores for that vertex's class alone.
witness_scores = Op(
    "witness_scores",
    shapes.like_first,
    lambda D, tau: np.maximum(tau * np.maximum(D.min(1, keepdims=True), 1e-200) - D, 0),
)
softmin = Op("softmin", shapes.like_first, lambda D, sharpness: softmax(-sharpness * D, axis=1))
# How far each column's value is above, or below, that of the chosen column.
excess = Op("excess", shapes.like_first, lambda x, p: x - np.take_along_axis(x, p, 1))
shortfall = Op("shortfall", shapes.like_first, lambda x, p: np.take_along_axis(x, p, 1) - x)
# The most that an allowed move can change ‖x − q‖² − ‖x − p‖², halved, for each vertex q.
spans = Op("spans", lambda V, p, space: rows(V.dtype, V.shape[0]), _spans)
# A bound on the same for the moves of x that stay within the ranges.
narrowed_spans = Op(
    "narrowed_spans", lambda V, *_, space: rows(V.dtype, V.shape[0]), _narrowed_spans
)
label_of = Op("label_of", lambda labels, p: rows(INDEX, 1), lambda labels, p: labels[p])
# Whether the lead is above what is needed in every column that is not the row's own class.
clears = Op(
    "clears",
    lambda *_: rows(BOOL, 1),
    lambda leads, needed, own: (own | (leads > needed)).all(axis=1, keepdims=True),
)
# The same, but up to `most` columns may fail if their leads are above the narrowed need.
clears_on_retest = Op("clears_on_retest", lambda *_, most: rows(BOOL, 1), _clears_on_retest)
# Whether the first greatest share is that of this label.
agrees = Op("agrees", lambda *_: rows(BOOL, 1), lambda x, c: x.argmax(axis=1, keepdims=True) == c)


def _nearest_class(
    x: np.ndarray, V: np.ndarray, labels: np.ndarray, space: Space, **_: object
) -> np.ndarray:
    return np.asarray(labels[_squared_distances(x, V, space, False).argmin(axis=1, keepdims=True)])


def _bisector_distance(
    x: np.ndarray, V: np.ndarray, labels: np.ndarray, space: Space, **_: object
) -> np.ndarray:
    squares, W = _squared_distances(x, V, space, False), space.place(V)
    p, W = squares.argmin(axis=1), W * space.moves.units * space.weights
    slopes = 2 * cdist(W[p], W, norms.SCIPY_METRIC[norms.DUAL[space.norm]])
    leads = squares - squares.min(axis=1, keepdims=True)
    return _least_ratio(leads, slopes * (labels != labels[p, None]), space)


def _lead_distance(
    leads: np.ndarray, K: np.ndarray, leader: np.ndarray, space: Space
) -> np.ndarray:
    slopes = K[leader[:, 0]] * norms.longest(space.moves.units * space.weights, space.norm)
    return _least_ratio(leads, slopes * (np.arange(len(K)) != leader), space)


def _least_ratio(leads: np.ndarray, slopes: np.ndarray, space: Space) -> np.ndarray:
    ratios = np.divide(leads, slopes, out=np.full(leads.shape, np.inf), where=slopes > 0)
    return np.asarray(ratios.min(axis=1, keepdims=True, initial=most_margin(space)), leads.dtype)


nearest_class = Op("nearest_class", lambda *_, **__: rows(INDEX, 1), _nearest_class)
# The least move, in the promise's units, that makes a vertex of another class as near as the
# nearest, or that could use up a line net's lead. Both are capped.
bisector_distance = Op(
    "bisector_distance", lambda x, *_, **__: rows(x.dtype, 1), _bisector_distance
)
lead_distance = Op("lead_distance", lambda x, *_, **__: rows(x.dtype, 1), _lead_distance)


def _locate(x: np.ndarray, space: Space, mesh: Mesh) -> np.ndarray:
    maps = charts_of(space, mesh).affine_maps()
    return np.array([(maps @ z).min(axis=1).argmax() for z in _homogeneous(x, space)], np.int64)


def _barycentric(x: np.ndarray, simplex: np.ndarray, space: Space, mesh: Mesh) -> np.ndarray:
    maps = charts_of(space, mesh).affine_maps()[simplex]
    return np.asarray(np.einsum("nij,nj->ni", maps, _homogeneous(x, space)))


def _sum_by_label(coordinates: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    one_hot = labels[:, :, None] == np.arange(k + 1)
    return np.asarray(np.einsum("ni,nic->nc", np.maximum(coordinates, 0), one_hot))


def _restrict(coordinates: np.ndarray, containing: np.ndarray) -> np.ndarray:
    kept = np.maximum(coordinates, 0) * containing
    return np.asarray(kept.reshape(len(kept), kept.shape[1] * kept.shape[2]))


# The simplex whose least barycentric coordinate is greatest.
locate = Op("locate", lambda x, **_: rows(INDEX), _locate)
barycentric = Op("barycentric", lambda x, _, space, mesh: rows(x.dtype, space.d + 1), _barycentric)
sum_by_label = Op("sum_by_label", lambda x, _, k: rows(x.dtype, k + 1), _sum_by_label)
# The coordinates in the containing simplices, and 0 for the others, in one row.
restrict = Op("restrict", lambda x, _: rows(x.dtype, x.shape[1] * x.shape[2]), _restrict)
# Whether some simplex, of one or of all, has no negative coordinate.
in_complex = Op(
    "in_complex",
    lambda *_, **__: rows(BOOL, 1),
    lambda x, **_: np.atleast_3d(x).min(axis=1).max(axis=1, keepdims=True) > -ON_A_FACE,
)


def _small_nets(
    inputs: np.ndarray, inner: np.ndarray, bias: np.ndarray, outer: np.ndarray
) -> np.ndarray:
    flat = inputs.reshape(len(inputs), len(inner), inner.shape[2]).transpose(1, 2, 0)
    hidden = inner @ flat + bias
    hidden[:, : inner.shape[1] // 2] = np.abs(hidden[:, : inner.shape[1] // 2])
    return np.asarray((outer @ hidden).transpose(2, 0, 1))


# The features at the points of each line. A point that has none gives 0.
on_lines = Op(
    "on_lines",
    lambda z, table: rows(z.dtype, *table.shape),
    lambda z, table: np.where(table >= 0, z[:, table], 0),
)
# outer·σ(inner·x + bias) for each net, where σ takes the absolute value of half the units.
small_nets = Op("small_nets", lambda x, _, __, outer: rows(x.dtype, *outer.shape[:2]), _small_nets)
# The offset plus the outputs of every net. No partial sum may take more than `tile` values.
total = Op(
    "total",
    lambda offset, *_, tile: rows(offset.dtype, *offset.shape),
    lambda offset, *outputs, tile: offset + sum(part.sum(axis=1) for part in outputs),
)
# What the leader's evidence must lead each other class's by: K(leader, j)·distance.
lipschitz_bound = Op(
    "lipschitz_bound",
    lambda K, _, distance: rows(K.dtype, K.shape[1]),
    lambda K, leader, distance: K[leader[:, 0]] * distance,
)

ALL = tuple(value for value in vars().values() if isinstance(value, Op))
