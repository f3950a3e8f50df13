"""From rows and options to a simplicial-map net: choose the vertices, and say why."""

from dataclasses import replace
from typing import Any

import numpy as np

from smnn_compile.errors import InputError
from smnn_compile.options import Options
from smnn_compile.robust.net import Construction
from smnn_compile.robust.rounding import to_grid
from smnn_compile.robust.separation import Separation
from smnn_compile.robust.space import Space, column_spread
from smnn_compile.simplicial import vertices
from smnn_compile.simplicial.complexes import net_on
from smnn_compile.simplicial.fit import search
from smnn_compile.simplicial.net import SimplicialNet
from smnn_compile.simplicial.sizes import AUTO_DELAUNAY_FEATURES, AUTO_FILE_BYTES, Sizes

# Rows keep their labels up to this share of the radius at which they would in exact arithmetic.
KEPT_SHARE = 0.97
# Past this many distinct rows, a smaller and faster net is worth the time that a fit takes.
MANY_POINTS = 2000


def construct(
    space: Space,
    X: np.ndarray,
    y: np.ndarray,
    k: int,
    options: Options,
    separation: Separation | None,
) -> Construction:
    sizes = Sizes(space, k, options)
    merged, why_vertices = _all_rows(sizes, X, y, separation)
    fitted = replace(sizes, fitted=True)
    if merged is not None and (few := _fewer(fitted, X, y, len(merged[0]))):
        why_vertices = "The vertices are fitted, as these few keep the label of every row."
        return Construction(few[0], _facts(few[0], fitted=True), [why_vertices, few[1]], True)
    net, why_complex = net_on(merged or _fitted(fitted, X, y), sizes if merged else fitted, X, y)
    keeps_labels = (
        merged is not None
        and not net.subdivided
        and vertices.keep_their_labels(
            space, X, y, separation, space.radius / KEPT_SHARE * 0.999999
        )
    )
    return Construction(net, _facts(net, merged is None), [why_vertices, why_complex], keeps_labels)


def _all_rows(
    sizes: Sizes, X: np.ndarray, y: np.ndarray, separation: Separation | None
) -> tuple[tuple[np.ndarray, np.ndarray] | None, str]:
    """The rows as vertices, or None if vertices are to be fitted; and why."""
    space, asked = sizes.space, sizes.options.vertices
    if asked not in ("auto", "all"):
        return None, "The vertices are fitted, as asked."
    fitted = "The vertices are fitted, as "
    if asked == "auto" and space.radius > 0 and separation is not None:
        if separation.distance > space.radius and not separation.exact:
            return None, fitted + "there are too many rows to prove that each would keep its label."
        if not vertices.keep_their_labels(space, X, y, separation, space.radius):
            return None, fitted + "some rows are too near another class to keep their labels."
    merged = vertices.merge_repeats(to_grid(X, space.dtype), y, sizes.k)
    if asked == "all":
        return merged, "The vertices are all the rows, as asked. The file contains those rows."
    if space.d > AUTO_DELAUNAY_FEATURES:
        # A triangulation here holds so few vertices that the user should choose them knowingly.
        sizes.require_room(len(merged[0]))
    if sizes.file_bytes(len(merged[0])) > AUTO_FILE_BYTES:
        return None, fitted + f"all the rows could take more than {AUTO_FILE_BYTES // 10**6} MB."
    why = "each keeps its label" if space.radius else "the radius is 0"
    return merged, f"The vertices are all the rows, as {why}. The file contains those rows."


def _fitted(sizes: Sizes, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    space, options, k = sizes.space, sizes.options, sizes.k
    count = None if isinstance(options.vertices, str) else int(options.vertices)
    if count is not None and count < k:
        raise InputError(
            f"--vertices {count} is fewer than the {k} classes, and each class needs a vertex. "
            f"Use at least {k}, or --vertices fit."
        )
    sizes.require_room(min(count or k, len(X)))
    if k == 1:
        return space.centre[None], np.zeros(1, np.int64)
    found = search.fit(X, y, column_spread(X, options.scale), _request(sizes, len(X), count))
    return vertices.merge_repeats(to_grid(found.points, space.dtype), found.labels, k)


def _fewer(
    sizes: Sizes, X: np.ndarray, y: np.ndarray, points: int
) -> tuple[SimplicialNet, str] | None:
    """For `auto`: a net on fitted vertices whose file is sure to keep every row's label."""
    space, options = sizes.space, sizes.options
    wanted = options.vertices == "auto" and points > MANY_POINTS and not sizes.triangulates
    if not (wanted and space.radius > 0 and 1 < sizes.k < points / 4):
        return None
    spread = column_spread(X, options.scale)
    found = search.fit_every_row(X, y, spread, _request(sizes, len(X), None))
    if not found:
        return None
    merged = vertices.merge_repeats(to_grid(found.points, space.dtype), found.labels, sizes.k)
    net, why = net_on(merged, sizes, X, y)
    expected = net.expect(space.place(to_grid(X, space.dtype)))
    kept = expected.must_answer & (expected.probabilities.argmax(axis=1) == y)
    return (net, why) if kept.all() else None


def _request(sizes: Sizes, rows: int, count: int | None) -> search.Request:
    space, options = sizes.space, sizes.options
    # The scores are fitted too, where triangulating again and again is cheap enough.
    triangulated = sizes.triangulates and space.d > 1 and options.complex != "subdivided"
    triangulated &= sizes.simplices(count or sizes.k) <= search.MOST_SIMPLICES
    most = sizes.most_fitted(rows)
    return search.Request(space, count, most, triangulated, options.seed, options.effort)


def _facts(net: SimplicialNet, fitted: bool) -> dict[str, Any]:
    facts: dict[str, Any] = {"vertices": len(net.vertices), "fitted": fitted}
    if net.mesh is None:
        return facts | {"complex": "witness", "tau": net.tau}
    name = "subdivided" if net.subdivided else "delaunay"
    return facts | {"complex": name, "form": net.form, "simplices": len(net.mesh.simplices)}
