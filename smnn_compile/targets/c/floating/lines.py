"""The line net. Its outputs are summed in tiles, as the ONNX target's are, so one bound holds."""

import numpy as np
from numpy.typing import ArrayLike

from smnn_compile.bounds.lines import band_slack, margin_slack
from smnn_compile.bounds.margins import Scale
from smnn_compile.geometry.ruler import ruler
from smnn_compile.geometry.space import Space
from smnn_compile.ir import ops
from smnn_compile.nets.lines.plane import MISSING
from smnn_compile.nets.lines.shortcut import shortcut
from smnn_compile.nets.lines.stack import Stack
from smnn_compile.targets.c.floating.code import Code, Function


def line_scores(code: Code, op: ops.LineScores, features: Space) -> Function:
    net = op.net
    reads, linear = net.features_on_lines, shortcut(net)
    line_units = net.lines.inner.shape[1]
    inputs = max(stack.inner.shape[2] for stack, _ in net.heads)
    units = max(line_units, *(stack.folded for stack, _ in net.heads))
    sizes = {
        "LINES": len(reads),
        "ORDER": net.order,
        "VALUES": net.width,
        "LINE_UNITS": line_units,
        "LINE_TILE": net.lines.tiles(net.tile)[0].stop,
        "HEADS": len(net.heads),
        "PIECES": net.pieces,
        "SCORES": len(net.offset),
        "MOST_INPUTS": inputs,
        "MOST_UNITS": units,
    }
    tables = {
        "offset": linear.bias,
        "shortcut": _flat(linear.weights),
        "line_reads": np.where(reads == MISSING, features.d, reads),
    }
    for key, layer in _layers(net.lines, line_units).items():
        tables[f"line_{key}"] = layer
    heads = [_head(stack, lines, net.tile) for stack, lines in net.heads]
    for key in heads[0]:
        tables[f"head_{key}"] = np.concatenate([head[key] for head in heads], axis=None)
    code.add("line_scores", sizes=sizes, tables=tables)
    code.stack_bytes += 4 * (len(reads) * net.width + inputs + units + 3 * len(net.offset))
    # A weight or a line that is read takes one pass, and at most two of the loops around it.
    # Each net also ends a tile, and the scores are set and compared.
    nets = len(reads) + sum(len(lines) for _, lines in net.heads)
    cells = sum(np.size(table) for table in tables.values()) + net.width * tables["head_reads"].size
    code.work += 3 * cells + (nets + 2) * (len(net.offset) + 1)
    return Function("leading_class", "find(x, &found)", net.k)


def clears_bound(code: Code, op: ops.ClearsBound, scores: Function) -> Function:
    slack = band_slack(op)
    code.add_helper("length", underflow=slack.underflow)
    code.add("clears_bound", slack=slack)
    code.work += op.scores.features.space.d + len(slack.thresholds)
    return scores._replace(name="clears_bound")


def lead_margin(code: Code, op: ops.LeadMargin, scores: Function) -> Function:
    slack, rates = margin_slack(op)
    code.add_helper("length", underflow=slack.underflow)
    code.add_helper("margin_scale", scale=Scale.of(ruler(op.scores.features.space)))
    code.add("lead_margin", slack=slack, rates=rates)
    return scores._replace(name="lead_margin")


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
