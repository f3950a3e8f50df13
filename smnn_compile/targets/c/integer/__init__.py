"""A net as C with no floating point. docs/integers.md has the proofs."""

from collections.abc import Sequence

import numpy as np

from smnn_compile.ir import ops
from smnn_compile.ir.graph import Graph
from smnn_compile.targets.c.integer import curved, witness
from smnn_compile.targets.c.integer.inputs import Kernel
from smnn_compile.targets.c.program import Program
from smnn_compile.targets.c.readings import REST_BITS, Readings
from smnn_compile.targets.c.source import Source
from smnn_compile.targets.c.steps import Steps

# Saved registers and locals of the deepest chain of calls, on a 32-bit core.
FRAME_BYTES = 400


def program(
    graph: Graph, name: str, whole: Sequence[int] = (), large: Sequence[int] = ()
) -> Program:
    """The graph's outputs are `label`, `guess` and `margin`.

    `whole` lists the whole columns, and `large` those of them that do not fit 16 bits.
    """
    source = Source(name)
    bent = any(isinstance(op, ops.Bend) for op in graph.ops)
    kernel = (curved if bent else witness).kernel(graph, source, list(whole), list(large))
    steps = kernel.steps
    counts = steps.whole | (steps.used & np.isin(np.arange(len(steps.used)), whole))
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
        work=source.work + len(counts),  # a pass converts each column
        notes=_notes(source, bool(whole), kernel),
        declarations=_encoder(source, steps, kernel.space.dtype),
        margin_step=kernel.margin_step,
        readings=readings,
        labels_of=kernel.labels_of,
    )


def _notes(source: Source, whole: bool, kernel: Kernel) -> tuple[str, ...]:
    """The template's paragraphs, each as one line."""
    notes = source.render("integer/notes.txt", whole=whole, cost=kernel.cost)
    return tuple(" ".join(paragraph.split()) for paragraph in notes.split("\n\n"))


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
        unused=~steps.used * (1 + steps.limited),
        low=np.maximum(steps.offset - reach, steps.low),
        high=np.minimum(steps.offset + reach, steps.high),
        stored="float" if dtype == "float32" else "double",
        digits=24 if single_suffices else 53,
    )
