"""The nearest vertex and the band, from differences of raw values.

Sums of squared differences round alike in any order, so their bounds are the ONNX target's.
"""

import math

import numpy as np

from smnn_compile.errors import InputError
from smnn_compile.geometry.ruler import can_move, ruler
from smnn_compile.geometry.space import Space
from smnn_compile.ir import Graph
from smnn_compile.ir import mathematical as maths
from smnn_compile.rounding.floats import underflow
from smnn_compile.targets.c.floating.guard import guarded
from smnn_compile.targets.c.floating.mesh import add_mesh
from smnn_compile.targets.c.floating.source import Source
from smnn_compile.targets.c.program import find, read_witness
from smnn_compile.targets.onnx.schedule.vertices.differences import difference_error, square_loss
from smnn_compile.targets.onnx.schedule.vertices.margin import Tie
from smnn_compile.targets.onnx.schedule.vertices.narrowing import narrowing_error, narrowing_loss

# Four vectors of four floats: enough sums at once to hide the latency of an addition.
VECTOR, MOST_LANES = 4, 16

# The comments above the constants.
VERTICES = "The vertices. Those after the candidates have no class."
BAND = "The band: its shape, its width along one axis and along any, and the slack for rounding."
NARROWED = "The narrowed band. An end of a range counts if it leaves less than this room."
RULER = "The ruler that measures margins, and its slack for rounding."


def add_vertices(source: Source, graph: Graph) -> None:
    if located := find(graph, maths.locate):
        space, mesh = located.attrs["space"], located.attrs["mesh"]
        vertices, labels = mesh.points[: -space.d - 1], mesh.labels[: -space.d - 1]
        k, retested = graph.outputs["probabilities"].shape[1] - 1, 0
    else:
        space, vertices, labels, k, retested = read_witness(graph)
    if (labels == k).all():
        raise InputError("The model never gives a class. Build it from rows that differ.")
    order = np.argsort(labels, kind="stable")
    banded, explains = find(graph, maths.spans), "margin" in graph.outputs
    # With no band a mesh answers by its own map, whose boundaries are not the bisectors.
    measures = can_move(space) and not (located and space.radius == 0)
    # The label is never a rounded score's, so no τ or sharpness adds to a tie.
    tie = Tie.of(space, expanded=False, k=k, tau=1.0, sharpness=0.0)
    _store(source, vertices[order], labels[order], k)
    if banded:
        _band(source, space, tie if explains else Tie(0.0, 0.0, 0.0, 0.0), retested)
    if measures:
        _ruler(source, ruler(space), tie)

    with guarded(source, space, measures, explains):
        source.include("nearest.c", reads_vertices=banded or measures or located)
        if located:
            add_mesh(source, mesh, order)
        source.include(
            "band.c",
            banded=banded,
            measures=measures,
            spans=banded or measures,
            narrows=retested,
            mapped=located,
            norm_1=space.norm == 1,
            norm_2=space.norm == 2,
        )


def _store(source: Source, vertices: np.ndarray, labels: np.ndarray, k: int) -> None:
    n = len(vertices)
    lanes = VECTOR * math.ceil(n / math.ceil(n / MOST_LANES) / VECTOR)
    blocks = [vertices[start : start + lanes].T.ravel() for start in range(0, n, lanes)]
    # The last block's spare lanes read on into its next feature, and at the end into these zeros.
    spare = -n % lanes
    source.table(VERTICES, "vertices", np.concatenate([*blocks, np.zeros(spare)]))
    source.table(VERTICES, "class_starts", np.searchsorted(labels, np.arange(k + 2)))
    source.define(VERTICES, VERTICES=n, CANDIDATES=int((labels < k).sum()), BLOCKS=len(blocks))
    source.define(VERTICES, LANES=lanes, LAST_LANES=lanes - spare)
    source.stack_bytes += 4 * (len(blocks) + 4 * lanes)


def _band(source: Source, space: Space, tie: Tie, retested: int) -> None:
    width, raised = float(space.widths.max()), 1 + difference_error(space)
    source.by_feature(BAND, MOVE=_shape(space))
    source.define(
        BAND,
        BAND_WIDTH=width * raised,
        WIDEST=space.widest * raised,
        RAISE=raised + tie.of_nearest,
        SLACK=square_loss(space) + tie.across_half_band(space),
    )
    if retested:
        raised = 1 + narrowing_error(space)
        source.by_feature(NARROWED, LITTLE_ROOM=space.little_room / space.weights)
        source.define(
            NARROWED,
            RETESTS=retested,
            CRAMPED=2 * raised,
            NARROWED_WIDTH=width * raised,
            NARROWED_LOSS=narrowing_loss(space),
        )


def _ruler(source: Source, space: Space, tie: Tie) -> None:
    source.by_feature(RULER, RULER=_shape(space))
    source.define(
        RULER,
        RULER_WIDTH=float(space.widths.max()) * (1 + difference_error(space)),
        RULER_LOSS=2 * math.sqrt(space.underflow),
        RULER_RAISE=1 + difference_error(space) + tie.of_nearest,
        RULER_SLACK=square_loss(space) + tie.fixed,
        RULER_MOVE=space.widest / 2,
        MOVE_TIE=tie.of_move,
    )


def _shape(space: Space) -> np.ndarray:
    """From raw differences to a span's terms, but for the greatest width, which could underflow."""
    return np.maximum(space.weights * (space.widths / space.widths.max()), underflow(space.dtype))
