"""The header's own conversion of a reading to the x that the integer code takes."""

import textwrap
from string import Template

import numpy as np

from smnn_compile.targets.c import text
from smnn_compile.targets.c.program import BAD_CELL, Steps


def declarations(steps: Steps, dtype: str) -> str:
    # A reading this far out is bad anyway, so an open end needs no infinity.
    ends = steps.offset + np.array([[-BAD_CELL], [BAD_CELL]]) * steps.step
    low, high = np.maximum(ends[0], steps.low), np.minimum(ends[1], steps.high)
    lists = {"offsets": steps.offset, "steps": steps.step, "low": low, "high": high}
    lists["whole"] = steps.whole.astype(int)
    # The band covers a reading's rounding to the file's type. Single precision then errs by less
    # than 1/32 of a step, unless it underflows or overflows (docs/integers.md).
    single_suffices = dtype == "float32" and (np.abs(np.log2(steps.step)) < 100).all()
    return Template(text.template(__package__, "encoder.c")).substitute(
        {name: _listed(values) for name, values in lists.items()},
        stored="float" if dtype == "float32" else "double",
        digits=24 if single_suffices else 53,
    )


def _listed(values: np.ndarray) -> str:
    lines = textwrap.wrap(", ".join(map(repr, values.tolist())), text.WIDTH - 6)
    return "{ \\\n" + "".join(f"    {line} \\\n" for line in lines) + "}"
