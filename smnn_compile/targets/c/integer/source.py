"""The C text: its constants, its tables, and the parts of witness.c that the model needs."""

import math
import re
from string import Template

import numpy as np

from smnn_compile.targets.c import text
from smnn_compile.targets.c.integer.bounds import Bounds
from smnn_compile.targets.c.integer.tree import Tree

_PREAMBLE = """\
#if defined(__ARM_FEATURE_SIMD32) && defined(__GNUC__)
#include <arm_acle.h>
#endif

/* The search is fastest with no calls in it, and with the rare work kept out of it. */
#ifdef __GNUC__
#define MODEL_INLINE static inline __attribute__((always_inline))
#define MODEL_APART static __attribute__((noinline))
#else
#define MODEL_INLINE static inline
#define MODEL_APART static
#endif
"""
_BYTES = {"uint8_t": 1, "uint16_t": 2, "int32_t": 4}
# Saved registers and locals of the deepest chain of calls, on a 32-bit core.
FRAMES = 400


def body(bounds: Bounds, tree: Tree) -> tuple[str, int]:
    """The code, and the bytes of its constants. The vertices are in the tree's order."""
    space = bounds.lattice.space
    features, size = _features(bounds)
    parts = [_PREAMBLE, _constants(bounds, tree), features]
    for about, tables in _tables(bounds, tree).items():
        parts.append(f"/* {about} */\n" + "".join(text.table(*table) for table in tables))
        size += sum(_BYTES[kind] * np.size(values) for kind, _, values in tables)
    code = _select(
        text.template(__package__, "witness.c"),
        mixed=space.columns is not None,
        wide=space.d >= 8,
        pairs=space.d >= 2,
        euclidean=space.norm == 2,
        narrows=bounds.retested > 0,
        promises=space.radius > 0,
    )
    fold = "total += term;" if space.norm == math.inf else "if (term > total) total = term;"
    pieces = {"axes": _axes(space.d), "squares": _squares(space.d), "accumulate": fold}
    parts.append(Template(code).substitute(pieces))
    return "\n".join(parts), size


def stack_bytes(bounds: Bounds, tree: Tree) -> int:
    rows = 2 * bounds.lattice.space.d * (3 if bounds.retested else 2)
    return FRAMES + rows + 16 * tree.depth


def _select(code: str, **flags: bool) -> str:
    """Resolve the template's @if, @else and @end."""
    block = re.compile(r"^@if (\w+)\n(.*?)(?:^@else\n(.*?))?^@end\n", re.M | re.S)
    return block.sub(lambda found: found[2] if flags[found[1]] else found[3] or "", code)


def _axes(d: int) -> str:
    """A few are unrolled, so that their table folds into the instructions."""
    line = "    if (!model_axis(x, u, &sum, {})) return 0;"
    if d <= 8:
        return "\n".join(map(line.format, range(d)))
    return "    for (uint32_t j = 0; j < MODEL_AXES; j++)\n    " + line.format("j")


def _squares(d: int) -> str:
    """Unrolled, since compilers at -O2 leave short loops as they are."""
    lines, early = [], "if ((uint32_t)sum > limit) return (uint32_t)sum;"
    if d > 24:
        lines += [f"for (uint32_t j = 0; j < {d - d % 8}u; j += 8) {{"]
        lines += ["    sum = model_eight(u + j, v + j, sum);", f"    {early}", "}"]
    elif d <= 8:
        lines += ["(void)limit;"]
    j = d - d % 8 if d > 24 else 0
    for count, name in ((8, "eight"), (2, "two"), (1, "one")):
        while j + count <= d:
            lines += [f"sum = model_{name}(u + {j}, v + {j}, sum);".replace(" + 0,", ",")]
            j += count
            lines += [early] * (count == 8 and j < d)
    return "\n".join(f"    {line}" for line in lines)


def _constants(bounds: Bounds, tree: Tree) -> str:
    lattice, (growth, beyond), shifts = bounds.lattice, bounds.cutoff, bounds.shifts
    assert shifts is not None
    rows = [
        ("AXES", lattice.space.d, "the lattice's: a column's value, or an indicator"),
        ("VERTICES", len(bounds.labels), ""),
        ("DEPTH", tree.depth, "of the tree"),
        ("LEAVES", 2**tree.depth, ""),
        ("ENCLOSURE", lattice.limit, "the greatest square from the centre that is answered"),
        ("FRACTION", shifts.fraction, "the bits of a width after the point"),
        ("SLACK", bounds.slack, "what every lead must clear beyond its span"),
        ("TIE", bounds.tie_shift, "the ONNX file's squares are right to this many bits"),
        ("GROWTH", growth, "this and the next give the square beyond which no rival matters"),
        ("BEYOND", beyond, ""),
        ("RULER_SLACK", math.ceil(bounds.dual(bounds.ruler)) + 1, ""),
        ("MOST_MARGIN", 2**30 * bool(bounds.ruler_radius), ""),
    ]
    if lattice.space.norm == 2:
        rows.append(("DROPPED", shifts.dropped, "the bits that a term loses before it is squared"))
    if bounds.retested:
        rows.append(("RETESTED", bounds.retested, "how many rivals may need the narrowed band"))
    return "".join(
        f"#define MODEL_{name} {value}u" + f" /* {about} */" * bool(about) + "\n"
        for name, value, about in rows
    )


def _features(bounds: Bounds) -> tuple[str, int]:
    mixed, features = bounds.lattice.space.columns is not None, bounds.lattice.features
    more = (
        "    uint16_t in_gap, column; /* in_gap is 0 where the column takes no gap */\n"
        "    int16_t category;        /* t is 1 at this code, and 0 elsewhere; -2 for a number */\n"
    )
    rows = "".join(
        f"    {{{f.gain}u, {f.base}u, {', '.join(map(str, f[2 : 7 if mixed else 4]))}}},\n"
        for f in features
    )
    code = (
        "/* A coordinate is (t * gain + base) >> 16, where t is a column's x less its least. */\n"
        "static const struct model_feature {\n    uint32_t gain, base;\n    int16_t least, most;\n"
        f"{more * mixed}}} model_features[MODEL_AXES] = {{\n{rows}}};\n"
    )
    return code, len(features) * (20 if mixed else 12)


def _tables(bounds: Bounds, tree: Tree) -> dict[str, list[tuple[str, str, np.ndarray]]]:
    small = "uint8_t" if bounds.labels.max() < 256 else "uint16_t"
    tables = {
        "The vertices, leaf by leaf, and their classes.": [
            ("uint16_t", "model_vertices", bounds.points),
            (small, "model_labels", bounds.labels),
        ],
        "For each node: an axis, its left side's greatest value, and its right side's least.": [
            ("uint16_t", "model_splits", tree.splits)
        ],
        "Widths: of the band, of the inputs' rounding alone, and of the unit for margins.": [
            ("uint16_t", f"model_{name}", bounds.widths(getattr(bounds, name)))
            for name in ("band", "cells", "ruler")
        ],
    }
    if bounds.retested:
        names, values = ("low", "high", "little_room"), (*bounds.ends, bounds.little_room)
        tables["The ranges, and the distance within which an end narrows the band."] = [
            ("int32_t", f"model_{name}", value) for name, value in zip(names, values, strict=True)
        ]
    return tables
