"""From rows and options to a simplicial-map net."""

from dataclasses import replace
from typing import Any

import numpy as np

from smnn_compile.construct.result import Construction
from smnn_compile.construct.simplicial import vertices
from smnn_compile.construct.simplicial.complexes import net_on
from smnn_compile.construct.simplicial.fit import search
from smnn_compile.construct.simplicial.fit.margins import Vertices
from smnn_compile.construct.simplicial.fit.privacy import off_the_rows
from smnn_compile.construct.simplicial.sizes import AUTO_DELAUNAY_FEATURES, AUTO_FILE_BYTES, Sizes
from smnn_compile.errors import InputError
from smnn_compile.geometry.neighbours import distinct_rows
from smnn_compile.geometry.rounding import to_grid
from smnn_compile.geometry.separation import Separation
from smnn_compile.geometry.space import Space, column_spread
from smnn_compile.nets.simplicial.net import KEPT_SHARE, SimplicialNet
from smnn_compile.options import Options
from smnn_compile.verify.intervals.simplicial import expectations

NEARLY = 1e-6  # so that a radius computed as that very share counts
# A table of this few rows is more likely a list of cases than a sample.
FEW_ROWS = 30
HOLDS_ROWS = "The vertices are all the rows. The file contains those rows."
ALL_ROWS = "with --vertices all, but the file would then hold the rows."


def construct(
    space: Space,
    X: np.ndarray,
    y: np.ndarray,
    k: int,
    options: Options,
    separation: Separation | None,
) -> Construction:
    sizes = Sizes(space, k, options)

    def keep_their_labels(share: float = 1.0) -> bool:
        return vertices.keep_their_labels(space, X, y, separation, space.radius / share)

    papers = options.vertices == "auto" and sizes.must_triangulate and keep_their_labels()
    if papers or options.vertices == "all":
        merged = vertices.with_majority_labels(to_grid(X, space.dtype), y, k)
        if not papers or _all_rows_are_few(sizes, len(merged[0])):
            net = net_on(merged, sizes, (X, y), _least_gap(space, separation))
            guaranteed = not net.subdivided and keep_their_labels(KEPT_SHARE * (1 + NEARLY))
            return Construction(net, _facts(net, fitted=False), [HOLDS_ROWS], guaranteed)

    sizes = replace(sizes, fitted=True)
    found, rows_do_better = _fit(sizes, X, y)
    points = to_grid(off_the_rows(found.points, X, space.metric.scale), space.dtype)
    net = net_on(vertices.with_majority_labels(points, found.labels, k), sizes, (X, y))
    reasons = []
    if rows_do_better:
        reasons.append(f"Clearly more held-out rows would be right {ALL_ROWS}")
    elif _lists_its_cases(X) and _loses_a_row(net, X, y) and keep_their_labels():
        reasons.append(f"If the table lists its cases exactly, each would be right {ALL_ROWS}")
    return Construction(net, _facts(net, fitted=True), reasons)


def _least_gap(space: Space, separation: Separation | None) -> float:
    """The Euclidean gap between the classes that the separation implies, which spares a search."""
    if separation is None or not separation.exact:
        return 0.0
    shortest = (space.moves.units * space.weights).min() / (space.d**0.5 if space.norm == 1 else 1)
    return float(separation.distance * shortest)


def _all_rows_are_few(sizes: Sizes, points: int) -> bool:
    if sizes.space.d > AUTO_DELAUNAY_FEATURES:
        # A triangulation here holds so few vertices that the user should choose them knowingly.
        sizes.require_room(points)
    return sizes.file_bytes(points) <= AUTO_FILE_BYTES


def _lists_its_cases(X: np.ndarray) -> bool:
    """Whether the rows are few, or fill most of the lattice of their columns' values."""
    cases = 1
    for column in X.T:
        cases *= len(np.unique(column))
        if cases > 2 * len(X):
            return len(X) <= FEW_ROWS
    return 2 * len(distinct_rows(X)[0]) >= cases


def _loses_a_row(net: SimplicialNet, X: np.ndarray, y: np.ndarray) -> bool:
    some = slice(None, None, len(X) // 2000 + 1)
    return bool(
        (expectations(net)(net.space.place(X[some])).probabilities.argmax(axis=1) != y[some]).any()
    )


def _fit(sizes: Sizes, X: np.ndarray, y: np.ndarray) -> tuple[Vertices, bool]:
    space, options, k = sizes.space, sizes.options, sizes.k
    count = None if isinstance(options.vertices, str) else int(options.vertices)
    if count is not None and count < k:
        raise InputError(
            f"--vertices {count} is fewer than the {k} classes, and each class needs a vertex. "
            f"Use at least {k}, or --vertices fit."
        )
    sizes.require_room(min(count or k, len(X)))
    if k == 1:
        return Vertices(space.centre[None], np.zeros(1, np.int64)), False
    # The scores are fitted too, where triangulating again and again is cheap enough.
    triangulated = sizes.triangulates and space.d > 1 and options.complex != "subdivided"
    triangulated &= sizes.simplices(count or k) <= search.MOST_SIMPLICES
    most = sizes.most_fitted(len(X))
    request = search.Request(space, count, most, triangulated, options.seed, options.effort)
    return search.fit(X, y, column_spread(X, options.scale), request)


def _facts(net: SimplicialNet, fitted: bool) -> dict[str, Any]:
    facts: dict[str, Any] = {"vertices": len(net.vertices), "fitted": fitted}
    if net.mesh is None:
        return facts | {"complex": "witness", "tau": net.tau}
    name = "subdivided" if net.subdivided else "delaunay"
    return facts | {"complex": name, "form": net.form, "simplices": len(net.mesh.simplices)}
