"""Choose the complex that some vertices get, and build it."""

from dataclasses import replace

import numpy as np

from smnn_compile.errors import InputError
from smnn_compile.progress import step
from smnn_compile.simplicial import delaunay, vertex_map, witness
from smnn_compile.simplicial.mesh import Mesh
from smnn_compile.simplicial.net import SimplicialNet
from smnn_compile.simplicial.sizes import AUTO_DELAUNAY_FEATURES, Sizes
from smnn_compile.simplicial.vertices import contested_sizes


def net_on(
    chosen: tuple[np.ndarray, np.ndarray], sizes: Sizes, X: np.ndarray, y: np.ndarray
) -> tuple[SimplicialNet, str]:
    """The net on these vertices and labels, and why it has the complex that it has."""
    space = sizes.space.covering_inputs(contested_sizes(*chosen))
    net = SimplicialNet(space, sizes.k, *chosen, form=sizes.options.form)
    net, why = _with_complex(net, sizes, X, y)
    return replace(net, by_product=net.needs_product()), why


def _with_complex(
    net: SimplicialNet, sizes: Sizes, X: np.ndarray, y: np.ndarray
) -> tuple[SimplicialNet, str]:
    space, options = net.space, sizes.options
    mesh, why = _triangulation(net, sizes)
    if mesh is not None and sizes.subdivides:
        mesh = vertex_map.subdivide(space, mesh, net.k, options.subdivisions, sizes.most_simplices)
        return replace(net, mesh=mesh, subdivided=True), f"The complex is subdivided, {why}."
    if mesh is not None:
        why = "as radius 0 leaves nothing to subdivide" if options.complex == "subdivided" else why
        return replace(net, mesh=mesh), f"The complex is Delaunay's, {why}."
    tau = witness.choose_tau(space, net.vertices, net.labels, X, y, options.seed)
    return replace(net, tau=tau), f"The complex is the witness complex, {why}."


def _triangulation(net: SimplicialNet, sizes: Sizes) -> tuple[Mesh | None, str]:
    """The Delaunay mesh, or None for the witness complex; and why."""
    n = len(net.vertices)
    sizes.require_room(n)
    if sizes.must_triangulate or sizes.options.complex != "auto":
        why = "as asked"
    elif net.space.d > AUTO_DELAUNAY_FEATURES:
        why = f"as there are more than {AUTO_DELAUNAY_FEATURES} features"
    elif sizes.few_fitted:
        why = "as it is the faster on fitted vertices"
    else:
        why = f"as there are at most {AUTO_DELAUNAY_FEATURES} features"
    if not sizes.triangulates:
        return None, why
    if excess := sizes.excess_simplices(n):
        return None, f"as {excess}"
    try:
        with step("triangulating"):
            seed = sizes.options.seed
            return delaunay.triangulate(net.space, net.vertices, net.labels, net.k, seed), why
    except delaunay.LostVerticesError as error:
        if sizes.must_triangulate:
            raise InputError(
                f"Cannot triangulate, as {error}. Remove outliers, or use --complex witness with "
                "the default --form."
            ) from error
        return None, f"as {error}"
