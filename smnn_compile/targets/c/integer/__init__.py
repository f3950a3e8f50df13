"""The witness complex as C with no floating point. docs/integers.md has the proofs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from smnn_compile.ir import Graph
from smnn_compile.ir import mathematical as maths
from smnn_compile.targets.c import text
from smnn_compile.targets.c.integer import encoder, source
from smnn_compile.targets.c.integer.bounds import MARGIN_STEPS, Bounds
from smnn_compile.targets.c.integer.labels import labels_of
from smnn_compile.targets.c.integer.lattice import Lattice
from smnn_compile.targets.c.integer.tree import Tree
from smnn_compile.targets.c.program import Program, find, read_witness
from smnn_compile.targets.onnx.schedule.vertices.margin import Tie

_ROUNDING = (
    "model_encode gives each x: (reading - offset) / step, rounded to the nearest whole number. "
    "The promise is then about the readings themselves. Your own conversion may be off by 1/32 "
    "before it rounds. It must pass MODEL_BAD for a reading that is outside its range or not "
    "finite, or whose x would be beyond +-32766: never let it wrap, and never clip it to a valid x."
)
_COST = (
    "The steps withhold roughly {:.1%} of the answers that the ONNX file gives. Within a few "
    "steps of where the guess changes, the guess is unknown too."
)
_WHOLE = (
    "A column marked whole takes its readings as they are. A fraction there is MODEL_BAD, and "
    "must not be rounded. If its readings can have fractions, build from rows that have some."
)


def program(graph: Graph, name: str, whole: Sequence[int] = ()) -> Program:
    """The graph is one that explains. `whole` lists the columns that hold whole numbers."""
    space, vertices, labels, k, retested = read_witness(graph)
    guess = find(graph, maths.nearest_class)
    assert guess is not None
    # The tree has at least two leaves, so a lone vertex is given twice.
    some = np.arange(max(len(labels), 2)) % len(labels)
    lattice = Lattice.finest(space, vertices, np.isin(np.arange(space.inputs), whole))
    bounds = Bounds(lattice, vertices[some], labels[some], Tie.of(**guess.attrs), retested).fitted()
    tree = Tree.of(bounds.points)
    bounds = replace(bounds, vertices=bounds.vertices[tree.order], labels=bounds.labels[tree.order])
    body, constant_bytes = source.body(bounds, tree)
    notes = _ROUNDING, *[_WHOLE] * bool(whole), _COST.format(bounds.cost())
    return Program(
        name,
        text.named(body, name),
        constant_bytes,
        source.stack_bytes(bounds, tree),
        notes=tuple(text.named(note, name) for note in notes),
        declarations=text.named(encoder.declarations(bounds.lattice.inputs, space.dtype), name),
        input_type="int16_t",
        margin_type="uint32_t",
        margin_step=bounds.ruler_radius / (2 * MARGIN_STEPS),
        steps=bounds.lattice.inputs,
        labels_of=partial(labels_of, bounds, k),
    )
