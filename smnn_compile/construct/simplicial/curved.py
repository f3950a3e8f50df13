"""From vertices among curved features to a curved net."""

from dataclasses import replace

import numpy as np

from smnn_compile.construct.problem import FEW_VERTICES, Examples
from smnn_compile.construct.simplicial import witness
from smnn_compile.construct.simplicial.fit.curves import box_of
from smnn_compile.construct.simplicial.fit.margins import TrainingBand
from smnn_compile.construct.simplicial.fit.privacy import off_the_rows
from smnn_compile.construct.simplicial.fit.search import Fit
from smnn_compile.geometry.space import Space
from smnn_compile.nets.curved.net import CurvedNet
from smnn_compile.nets.simplicial.net import SimplicialNet
from smnn_compile.rounding.floats import to_grid


def curved_net(found: Fit, promised: Space, examples: Examples, k: int, seed: int) -> CurvedNet:
    """The nearest vertex q has the greatest β(‖f − c‖² − ‖f − q‖²), which is affine in f.

    Any c would do. The rows' mean keeps the planes small, and so their rounding errors.
    """
    assert found.curves is not None
    space, curves, (points, labels) = found.space, found.curves, found.vertices
    F, half = box_of(curves, space, examples.X)
    points = off_the_rows(points, F, space.metric.scale, promised.metric.scale)
    bent = space.measured_in(1 / space.metric.scale, F)
    nearest = witness.with_sharpness(SimplicialNet(bent, k, points, labels), F, examples.y, seed)
    assert nearest.sharpness is not None
    Q, c = bent.place(points), bent.centre * bent.weights
    # Stretching a curve and shrinking its weights changes no score, but tightens the first test.
    stretch = TrainingBand.of_boxes(half).stretch.astype(float)
    planes = to_grid(2 * nearest.sharpness * Q / stretch, space.dtype)
    biases = to_grid(-np.einsum("ij,ij->i", planes * stretch, Q / 2 + c), space.dtype)
    height = to_grid(curves.height * (bent.weights * stretch)[curves.feature], space.dtype)
    retested = None if len(labels) <= FEW_VERTICES else min(found.retested, len(labels))
    return CurvedNet(space, k, replace(curves, height=height), planes, biases, labels, retested)
