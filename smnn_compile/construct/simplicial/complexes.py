"""Choose the complex that some vertices get, and build it."""

from dataclasses import replace

import numpy as np

from smnn_compile.bounds.band import product_suffices
from smnn_compile.construct.simplicial import vertex_map, witness
from smnn_compile.construct.simplicial.sizes import Sizes
from smnn_compile.construct.simplicial.vertices import contested_sizes
from smnn_compile.errors import InputError
from smnn_compile.geometry.meshes import delaunay
from smnn_compile.nets.simplicial.net import SimplicialNet
from smnn_compile.progress import step
from smnn_compile.targets.onnx.schedule.vertices.squares import may_list

Labelled = tuple[np.ndarray, np.ndarray]


def net_on(chosen: Labelled, sizes: Sizes, rows: Labelled, gap: float = 0.0) -> SimplicialNet:
    """`gap` is a lower bound on the distance between the vertices' classes, as placed."""
    space, n = sizes.space.covering_inputs(contested_sizes(*chosen)), len(chosen[0])
    sizes.require_room(n)
    net = SimplicialNet(space, sizes.k, *chosen, form=sizes.options.form)
    if sizes.triangulates and not sizes.excess_simplices(n):
        net = _triangulated(net, sizes)
    if net.mesh is None:
        calibrated = witness.with_sharpness if sizes.fitted else witness.with_tau
        net = calibrated(net, *rows, sizes.options.seed)
    compares_all = net.mesh is None or (net.has_band and not may_list(space, n))
    return replace(net, by_product=compares_all and product_suffices(space, *chosen, gap))


def _triangulated(net: SimplicialNet, sizes: Sizes) -> SimplicialNet:
    space, options = net.space, sizes.options
    try:
        with step("triangulating"):
            mesh = delaunay.triangulate(space, net.vertices, net.labels, net.k, options.seed)
    except delaunay.LostVerticesError as error:
        if not sizes.must_triangulate:
            return net
        raise InputError(
            f"Cannot triangulate, as {error}. Remove outliers, or use --complex witness with "
            "the default --form."
        ) from error
    if sizes.subdivides:
        mesh = vertex_map.subdivide(space, mesh, net.k, options.subdivisions, sizes.most_simplices)
    return replace(net, mesh=mesh, subdivided=sizes.subdivides)
