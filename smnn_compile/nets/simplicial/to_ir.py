"""A simplicial-map net as equations."""

import numpy as np

from smnn_compile.geometry.meshes.mesh import Mesh, charts_of
from smnn_compile.geometry.ruler import can_move
from smnn_compile.ir import Graph, Node, constant, ops
from smnn_compile.ir import mathematical as maths
from smnn_compile.nets.guard import admit, answer, explain
from smnn_compile.nets.simplicial.net import SimplicialNet


def to_ir(net: SimplicialNet) -> Graph:
    space, mesh = net.space, net.mesh
    x, inside = admit(space)
    conditions = [inside]
    vertices = constant(net.vertices, space.dtype, "vertices")
    labels = constant(net.labels, np.int64, "labels")
    squares = maths.squared_distances(x, vertices, space=space, expanded=net.by_product)
    squares = squares.named("squares")

    if mesh is None:
        classes = max(net.k, int(net.labels.max()) + 1)
        minima = maths.class_minima(squares, labels, classes=classes).named("class_squares")
        if net.sharpness:
            shares = maths.softmin(minima, sharpness=net.sharpness)
        else:
            shares = ops.normalize(maths.witness_scores(minima, tau=net.tau).named("scores"))
    else:
        coordinates, scores = (_dense_map if net.form == "dense" else _map)(net, mesh, x)
        if net.subdivided:
            conditions.append(
                maths.in_complex(coordinates, space=space, mesh=mesh).named("contained")
            )
        shares = ops.normalize(scores.named("scores"))
    shares = shares.named("shares")

    if net.has_band:
        space.require_finite_spans()
        # x is in G(p) if ‖x−q‖² − ‖x−p‖² > span(p − q) for every vertex q of another class.
        p = ops.argmin(squares, axis=1, keep=True).named("p")
        label = maths.label_of(labels, p).named("p_label")
        own = ops.equality_mask(labels, label, dtype="bool").named("own_class")
        leads = maths.excess(squares, p).named("leads")
        spans = maths.spans(vertices, p, space=space).named("spans")
        if net.narrows:
            narrowed = maths.narrowed_spans(vertices, p, x, space=space).named("narrowed")
            in_g = maths.clears_on_retest(leads, spans, own, narrowed, most=net.retested)
        else:
            in_g = maths.clears(leads, spans, own)
        conditions.append(in_g.named("in_G"))
        conditions.append(maths.agrees(shares, label).named("agree"))
    outputs = answer(shares, conditions, net.k)
    if net.explains:
        outputs |= explain(outputs["label"], inside, *_guess(net, x), space, net.k)
    return Graph(outputs)


def _guess(net: SimplicialNet, x: Node) -> tuple[Node, Node | None]:
    """The nearest vertex's class, and its margin if one can be proved."""
    space, (points, classes) = net.space, net.candidates
    operands = (
        x,
        constant(points, space.dtype, "candidates"),
        constant(classes, np.int64, "classes"),
    )
    attrs = {"space": space, "expanded": net.by_product, "k": net.k, "tau": net.tau}
    attrs["sharpness"] = net.sharpness
    nearest = maths.nearest_class(*operands, **attrs).named("nearest")
    # With no band a mesh answers by its own map, whose boundaries are not the bisectors.
    if not can_move(space) or (net.mesh is not None and space.radius == 0):
        return nearest, None
    return nearest, maths.bisector_distance(*operands, **attrs).named("to_rival")


def _map(net: SimplicialNet, mesh: Mesh, x: Node) -> tuple[Node, Node]:
    """The coordinates in the simplex that holds x, and their sums by label."""
    simplex = maths.locate(x, space=net.space, mesh=mesh).named("simplex")
    coordinates = maths.barycentric(x, simplex, space=net.space, mesh=mesh).named("coordinates")
    vertex_map = constant(mesh.labels[mesh.simplices], np.int32, "vertex_map")
    corner_labels = ops.gather(vertex_map, simplex).named("corner_labels")
    return coordinates, maths.sum_by_label(coordinates, corner_labels, k=net.k)


def _dense_map(net: SimplicialNet, mesh: Mesh, x: Node) -> tuple[Node, Node]:
    """Definition 11: the coordinates in every simplex, a mask, and the 0/1 vertex map."""
    space, (count, corners) = net.space, mesh.simplices.shape
    maps = charts_of(space, mesh).affine_maps().transpose(2, 1, 0).reshape(corners, -1)
    z = maths.homogeneous(x, space=space).named("z")
    hidden = ops.matmul(z, constant(maps, space.dtype, "barycentric_maps")).named("first_layer")
    coordinates = ops.reshape(hidden, shape=(corners, count)).named("coordinates")
    depths = ops.reduce_min(coordinates, axis=1, keep=True).named("depths")
    deepest = ops.reduce_max(depths, axis=2, keep=True).named("deepest")
    containing = ops.equality_mask(depths, deepest, dtype=space.dtype).named("containing")
    masked = maths.restrict(coordinates, containing).named("masked")
    one_hot = mesh.labels[mesh.simplices].T.reshape(-1, 1) == np.arange(net.k + 1)
    return coordinates, ops.matmul(masked, constant(one_hot, space.dtype, "vertex_map"))
