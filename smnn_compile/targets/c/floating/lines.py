"""The line net. Its outputs are summed in tiles, as the ONNX target's are, so one bound holds."""

import numpy as np
from numpy.typing import ArrayLike

from smnn_compile.geometry.ruler import MOST_BANDS, can_move, ruler
from smnn_compile.geometry.space import Space
from smnn_compile.ir import Graph
from smnn_compile.ir import mathematical as maths
from smnn_compile.nets.lines.lipschitz import lipschitz
from smnn_compile.nets.lines.net import LineNet
from smnn_compile.nets.lines.plane import MISSING
from smnn_compile.nets.lines.stack import Stack
from smnn_compile.nets.lines.to_ir import from_ir
from smnn_compile.targets.c.floating.guard import guarded
from smnn_compile.targets.c.floating.source import Source
from smnn_compile.targets.c.program import find
from smnn_compile.targets.onnx.schedule.lines.rounding import evidence_error, guess_error
from smnn_compile.targets.onnx.schedule.lines.shortcut import shortcut

# The comments above the constants.
NETS = "The small nets: what each reads, its hidden layer and its outputs."
ERRORS = "The most that underflow can take from a squared distance."
BAND = "What the score of one piece must lead another's by."
MARGINS = "What rounding may take from a lead, and how many of a ruler's bands the rest is worth."


def add_lines(source: Source, graph: Graph) -> None:
    net = from_ir(graph)
    space, explains = net.space, "margin" in graph.outputs
    (untied, drift), measures = guess_error(net), can_move(space)
    _store(source, net)
    source.define(ERRORS, UNDERFLOW=space.underflow)
    if banded := find(graph, maths.lipschitz_bound):
        error, K = untied if explains else evidence_error(net), banded.inputs[0].array
        bounds = (K + drift * explains) * banded.attrs["distance"]
        source.table(BAND, "thresholds", _with_errors(space, bounds, error))
        source.define(BAND, BAND_SLOPE=_slope(space, error))
    if measures:
        slopes = (lipschitz(net) + drift) * ruler(space).widest / 2
        source.table(MARGINS, "ties", _with_errors(space, np.zeros(1), untied))
        source.table(MARGINS, "rates", 1 / np.maximum(slopes, 1 / MOST_BANDS))
        source.define(MARGINS, TIE_SLOPE=_slope(space, untied))
    with guarded(source, space, measures, explains):
        source.include("lines.c", banded=banded, measures=measures, slack=banded or measures)


def _with_errors(space: Space, bounds: np.ndarray, error: np.ndarray) -> np.ndarray:
    """For each two pieces, the bound and the fixed part of their errors."""
    return np.asarray((bounds + error[0] + error[0][:, None]) * (1 + space.errors.threshold))


def _slope(space: Space, error: np.ndarray) -> float:
    """What both errors add for each unit of ‖z‖₂."""
    return 2 * float(error[1].max()) * (1 + space.errors.length)


def _store(source: Source, net: LineNet) -> None:
    linear, lines, reads = shortcut(net), net.lines, net.features_on_lines
    line_units = lines.inner.shape[1]
    source.define(NETS, LINES=len(reads), ORDER=net.order, VALUES=net.width)
    source.define(NETS, LINE_UNITS=line_units, LINE_TILE=lines.tiles(net.tile)[0].stop)
    source.define(NETS, HEADS=len(net.heads), PIECES=net.pieces, SCORES=len(net.offset))
    inputs = max(stack.inner.shape[2] for stack, _ in net.heads)
    units = max(line_units, *(stack.folded for stack, _ in net.heads))
    source.define(NETS, MOST_INPUTS=inputs, MOST_UNITS=units)
    source.stack_bytes += 4 * (len(reads) * net.width + inputs + units + 3 * len(net.offset))

    source.table(NETS, "offset", linear.bias)
    source.table(NETS, "shortcut", _flat(linear.weights))
    source.table(NETS, "line_reads", np.where(reads == MISSING, net.space.d, reads))
    for key, layer in _layers(lines, line_units).items():
        source.table(NETS, f"line_{key}", layer)
    heads = [_head(stack, reads, net.tile) for stack, reads in net.heads]
    for key in heads[0]:
        source.table(NETS, f"head_{key}", np.concatenate([head[key] for head in heads], axis=None))


def _head(stack: Stack, reads: np.ndarray, tile: int) -> dict[str, ArrayLike]:
    """What it adds to each of the tables that hold all the heads, end to end."""
    (nets, lines), units = reads.shape, stack.folded
    sizes = {"nets": nets, "lines": lines, "units": units, "tile": stack.tiles(tile)[0].stop}
    return {**sizes, "reads": reads, **_layers(stack, units)}


def _layers(stack: Stack, units: int) -> dict[str, np.ndarray]:
    """The weights of each net's first `units`."""
    inner = np.dstack([stack.bias, stack.inner])[:, :units]
    return {"inner": _flat(inner), "outer": _flat(stack.outer[:, :, :units])}


def _flat(weights: np.ndarray) -> np.ndarray:
    """[nets, outputs, inputs] → a row for each net, input by input."""
    return weights.swapaxes(1, 2).reshape(len(weights), -1)
