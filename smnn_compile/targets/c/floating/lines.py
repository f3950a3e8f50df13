"""The line net. Its sums are grouped as the ONNX target's are, so they have the same bounds."""

import numpy as np

from smnn_compile.geometry.ruler import MOST_BANDS, ruler
from smnn_compile.ir import Graph
from smnn_compile.ir import mathematical as maths
from smnn_compile.nets.lines.net import LineNet
from smnn_compile.nets.lines.plane import MISSING
from smnn_compile.nets.lines.stack import Stack
from smnn_compile.nets.lines.to_ir import from_ir
from smnn_compile.targets.c.floating.guard import guarded
from smnn_compile.targets.c.floating.source import Source
from smnn_compile.targets.c.program import find
from smnn_compile.targets.onnx.schedule.lines.rounding import guess_error
from smnn_compile.targets.onnx.schedule.lines.shortcut import shortcut


def add_lines(source: Source, graph: Graph) -> None:
    total = find(graph, maths.total)
    assert total is not None
    net = from_ir(total)
    space, ((fixed, slope), drift) = net.space, guess_error(net)
    _store(source, net)
    source.define(
        UNDERFLOW=space.underflow,
        ERROR_SLOPE=2 * float(slope.max()) * (1 + space.gamma(space.d + 16)),
    )
    ties, raised = fixed + fixed[:, None], 1 + space.gamma(8)
    if banded := find(graph, maths.lipschitz_bound):
        bounds = (banded.inputs[0].array + drift) * banded.attrs["distance"]
        source.table("thresholds", (bounds + ties) * raised)
    if measures := find(graph, maths.lead_distance):
        slopes = (measures.inputs[1].array + drift) * ruler(space).widest / 2
        source.table("ties", ties * raised)
        source.table("rates", 1 / np.maximum(slopes, 1 / MOST_BANDS))
    with guarded(source, space, bool(measures)):
        source.include(
            "lines.c",
            families=net.families,
            banded=banded,
            measures=measures,
            slack=banded or measures,
        )


def _store(source: Source, net: LineNet) -> None:
    linear, reads = shortcut(net), net.features_on_lines
    source.define(LINES=len(reads), ORDER=net.order, WIDTH=net.width)
    source.table("offset", linear.bias)
    source.table("shortcut", _flat(linear.weights))
    features = np.where(reads == MISSING, net.space.d, reads)
    sizes = [_stack(source, "line", net.lines, net.lines.inner.shape[1], features, net.tile)]
    for name, (stack, reads) in zip(("point", "family"), net.heads, strict=False):
        sizes.append(_stack(source, name, stack, stack.folded, reads, net.tile))
    inputs, units = np.max(sizes, axis=0).tolist()
    source.define(MOST_INPUTS=inputs, MOST_UNITS=units)
    source.stack_bytes += 4 * (len(features) * net.width + inputs + units + 3 * net.k)


def _stack(
    source: Source, name: str, stack: Stack, units: int, reads: np.ndarray, tile: int
) -> tuple[int, int]:
    """Store the first `units` of each net. It gives their number of inputs, and theirs."""
    nets, _, inputs = stack.inner.shape
    source.table(f"{name}_reads", reads)
    source.table(f"{name}_inner", _flat(np.dstack([stack.bias, stack.inner])[:, :units]))
    source.table(f"{name}_outer", _flat(stack.outer[:, :, :units]))
    sizes = {"NETS": nets, "INPUTS": inputs, "UNITS": units, "TILE": stack.tiles(tile)[0].stop}
    source.define(**{f"{name.upper()}_{key}": size for key, size in sizes.items()})
    return inputs, units


def _flat(weights: np.ndarray) -> np.ndarray:
    """[nets, outputs, inputs] → a row for each net, input by input."""
    return weights.swapaxes(1, 2).reshape(len(weights), -1)
