"""A net as C with no floating point. docs/integers.md has the proofs."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from smnn_compile.ir import ops
from smnn_compile.ir.graph import Graph
from smnn_compile.targets.c.integer import curved, rules
from smnn_compile.targets.c.integer.bounds import MARGIN_STEPS, MOST_MARGIN, Bounds
from smnn_compile.targets.c.integer.inputs import Kernel, limits_of
from smnn_compile.targets.c.integer.labels import labels_of
from smnn_compile.targets.c.integer.lattice import Feature, Lattice
from smnn_compile.targets.c.integer.tree import KdTree
from smnn_compile.targets.c.program import Program
from smnn_compile.targets.c.readings import REST_BITS, Readings
from smnn_compile.targets.c.source import Source
from smnn_compile.targets.c.steps import Steps

# Saved registers and locals of the deepest chain of calls, on a 32-bit core.
FRAME_BYTES = 400
# Those of a `Feature` in C. With no categories or gaps, it has only the first four.
_FIELD_TYPES = ("uint32", "uint32", "int16", "int16", "uint16", "uint16", "int16")


def program(
    graph: Graph, name: str, whole: Sequence[int] = (), large: Sequence[int] = ()
) -> Program:
    """The graph's outputs are `label`, `guess` and `margin`.

    `whole` lists the whole columns, and `large` those of them that do not fit 16 bits.
    """
    source = Source(name)
    bent = any(isinstance(op, ops.Bend) for op in graph.ops)
    kernel = (curved.kernel if bent else _witness)(graph, source, list(whole), list(large))
    steps = kernel.steps
    counts = steps.whole | np.isin(np.arange(len(steps.used)), whole) & steps.used
    readings = Readings(steps, counts, kernel.space.dtype)
    front = source.render(
        "integer/readings.c", steps=steps, maps=readings.maps, rest_bits=REST_BITS
    )
    return Program(
        name,
        kernel.k,
        kernel.body + front,
        source.constant_bytes,
        ram_bytes=FRAME_BYTES + kernel.array_bytes + len(counts) * steps.bits // 8,
        work=source.work,
        notes=_notes(source, bool(whole), kernel),
        declarations=_encoder(source, kernel.steps, kernel.space.dtype),
        input_type=kernel.steps.kind,
        margin_type="uint32_t",
        margin_step=kernel.margin_step,
        steps=steps,
        readings=readings,
        labels_of=kernel.labels_of,
    )


def _witness(graph: Graph, source: Source, whole: list[int], large: list[int]) -> Kernel:
    witness = rules.lower(graph)
    bounds, tree = _on_a_lattice(witness.label, [j for j in whole if j not in large])
    space, steps = bounds.lattice.space, bounds.lattice.inputs
    k = witness.label.vertices.k
    margin_step = bounds.ruler_radius / (2 * MARGIN_STEPS)
    body = source.render(
        "integer/witness.c",
        bounds=bounds,
        tree=tree,
        limits=limits_of(space, steps),
        features=_features(bounds.lattice),
        most_margin=MOST_MARGIN if witness.measured else 0,
        floor=min(math.floor(witness.floor / margin_step), MOST_MARGIN) if margin_step else 0,
    )
    # Each of two walks passes a leaf three times, and finds every square. Each vertex may then need
    # its doubt and two spans, with their roots of 16 bits.
    n, d = bounds.points.shape
    source.work += d + 2 * (3 * 2**tree.depth + n * (1 + d + d // 8)) + n * (4 * d + 32)
    rows = 3 if bounds.retested else 2
    array_bytes = 2 * space.d * rows + 16 * tree.depth
    labels = partial(labels_of, bounds, k)
    return Kernel(space, k, body, array_bytes, steps, margin_step, bounds.cost(), labels)


def _on_a_lattice(label: rules.Label, whole: Sequence[int]) -> tuple[Bounds, KdTree]:
    """The bounds, with their vertices in the tree's order."""
    space, points, labels, _ = label.vertices
    lattice = Lattice.finest(space, points, np.isin(np.arange(space.inputs), whole))
    # The tree has at least two leaves, so a lone vertex is given twice.
    some = np.arange(max(len(labels), 2)) % len(labels)
    bounds = Bounds(lattice, points[some], labels[some], label.tie, label.retested, label.lead)
    bounds = bounds.fitted()
    tree = KdTree.of(bounds.points)
    order = some[tree.order]
    return replace(bounds, vertices=points[order], labels=labels[order]), tree


def _notes(source: Source, whole: bool, kernel: Kernel) -> tuple[str, ...]:
    """The template's paragraphs, each as one line."""
    notes = source.render("integer/notes.txt", whole=whole, cost=kernel.cost)
    return tuple(" ".join(paragraph.split()) for paragraph in notes.split("\n\n"))


def _features(lattice: Lattice) -> np.ndarray:
    count = len(_FIELD_TYPES) if lattice.space.columns else 4
    struct = np.dtype(list(zip(Feature._fields, _FIELD_TYPES, strict=True))[:count], align=True)
    return np.array([feature[:count] for feature in lattice.features], struct)


def _encoder(source: Source, steps: Steps, dtype: str) -> str:
    """The header's own conversion of a reading to the x that the code takes."""
    # A reading this far out is bad anyway, so an open end needs no infinity.
    reach = np.where(steps.used, steps.bad * steps.step, np.finfo(dtype).max)
    # The band covers a reading's rounding to the file's type. Single precision then errs by less
    # than 1/32 of a step, unless it underflows or overflows (docs/integers.md).
    single_suffices = (dtype, steps.bits) == ("float32", 16) and (
        np.abs(np.log2(steps.step)) < 100
    ).all()
    return source.render(
        "integer/encoder.h",
        steps=steps,
        # 0: used. 1: unused. 2: unused, but with a range.
        unused=~steps.used * (1 + np.isfinite(steps.low)),
        low=np.maximum(steps.offset - reach, steps.low),
        high=np.minimum(steps.offset + reach, steps.high),
        stored="float" if dtype == "float32" else "double",
        digits=24 if single_suffices else 53,
    )
