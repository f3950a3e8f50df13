"""From the mathematical IR to plain ops that runtimes compute fast.

Each pass rounds towards unknown: a test, as computed, implies the exact one (docs/rounding.md).
"""

from smnn_compile.ir import Graph, optimize
from smnn_compile.targets.onnx.schedule.guard import schedule_guard
from smnn_compile.targets.onnx.schedule.lines.passes import schedule_lines
from smnn_compile.targets.onnx.schedule.mesh.passes import schedule_dense_map, schedule_lookup
from smnn_compile.targets.onnx.schedule.vertices.passes import drop_agreement, schedule_vertices

# A pass reads the equations that feed the one it rewrites, so they run from the outputs inwards.
PASSES = (
    drop_agreement,
    schedule_vertices,
    schedule_lookup,
    schedule_dense_map,
    schedule_lines,
    schedule_guard,
)


def schedule(graph: Graph) -> Graph:
    for step in PASSES:
        graph = step(graph)
    return optimize(graph)
