"""From rows and options to a simplicial-map net: choose the vertices, then the complex."""

from dataclasses import replace
from typing import Any

import numpy as np

from smnn_compile.errors import InputError, TooLargeError
from smnn_compile.options import Options
from smnn_compile.progress import step
from smnn_compile.robust.net import MAX_FILE_BYTES, Construction
from smnn_compile.robust.rounding import to_grid
from smnn_compile.robust.separation import Separation
from smnn_compile.robust.space import Space
from smnn_compile.simplicial import delaunay, simplex_lists, vertices, witness
from smnn_compile.simplicial.net import SimplicialNet

AUTO_DELAUNAY_FEATURES = 4
MAX_SIMPLICES = 4_000_000


def construct(
    space: Space,
    X: np.ndarray,
    y: np.ndarray,
    k: int,
    options: Options,
    separation: Separation | None,
) -> Construction:
    points, labels = vertices.merge_repeats(to_grid(X, space.dtype), y, k)
    net = SimplicialNet(space, k, points, labels, form=options.form)
    net, why = _with_complex(net, X, y, options)
    net = replace(net, by_product=net.needs_product())
    return Construction(net, _facts(net), [why], keeps_labels=False)


def _with_complex(
    net: SimplicialNet, X: np.ndarray, y: np.ndarray, options: Options
) -> tuple[SimplicialNet, str]:
    space, n = net.space, len(net.vertices)
    must_triangulate = options.complex in ("delaunay", "subdivided") or options.form == "dense"
    why = "as asked"
    if must_triangulate or (options.complex == "auto" and space.d <= AUTO_DELAUNAY_FEATURES):
        try:
            _require_room(space, n, net.k, options.form)
            with step("triangulating"):
                mesh = delaunay.triangulate(space, net.vertices, net.labels, net.k, options.seed)
        except (delaunay.LostVerticesError, TooLargeError) as error:
            why = f"as {error}"
            if must_triangulate:
                kind = TooLargeError if isinstance(error, TooLargeError) else InputError
                raise kind(
                    f"Cannot triangulate, {why}. Use fewer --vertices, or --complex witness "
                    "with the default --form."
                ) from error
        else:
            if not must_triangulate:
                why = f"as there are at most {AUTO_DELAUNAY_FEATURES} features"
            return replace(net, mesh=mesh), f"The complex is Delaunay's, {why}."
    elif options.complex == "auto":
        why = f"as there are more than {AUTO_DELAUNAY_FEATURES} features"
    rng = np.random.default_rng(options.seed)
    sample = rng.permutation(len(X))[: witness.SAMPLE_ROWS]
    Z = space.place(to_grid(X[sample], space.dtype))
    tau = witness.choose_tau(space.place(net.vertices), net.labels, Z, y[sample], rng)
    return replace(net, tau=tau), f"The complex is the witness complex, {why}."


def _require_room(space: Space, n: int, k: int, form: str) -> None:
    simplices = delaunay.estimated_simplices(n, space.d)
    most = _most_simplices(space, k, form)
    if simplices > most:
        raise TooLargeError(
            f"{n:,} vertices in {space.d} dimensions give about {simplices:.2g} simplices, "
            f"past the limit of {most:,}"
        )


def _most_simplices(space: Space, k: int, form: str) -> int:
    return min(MAX_SIMPLICES, MAX_FILE_BYTES // _simplex_bytes(space, k, form))


def _simplex_bytes(space: Space, k: int, form: str) -> int:
    """The most that a simplex adds to a file."""
    corners, size = space.d + 1, np.dtype(space.dtype).itemsize
    if form == "dense":
        return corners * (corners + k + 1) * size
    return corners * (corners + 2) * size + 6 * simplex_lists.width_for(space.d)


def _facts(net: SimplicialNet) -> dict[str, Any]:
    facts: dict[str, Any] = {"vertices": len(net.vertices)}
    if net.mesh is None:
        return facts | {"complex": "witness", "tau": net.tau}
    name = "subdivided" if net.subdivided else "delaunay"
    return facts | {"complex": name, "form": net.form, "simplices": len(net.mesh.simplices)}
