"""Categories and gaps → features. Only comparisons and copies, so nothing rounds."""

import numpy as np

from smnn_compile.geometry.columns import GAP, VALUE, Columns, Limits
from smnn_compile.targets.onnx.tensors import Node, constant, ops


def encoded(X: Node, columns: Columns) -> tuple[Node, Node | None]:
    """The features, [N, d], and whether each row's other cells are acceptable, [N, 1]."""
    if columns.indicators.any():
        features, listed = _with_indicators(X, columns)
    else:
        features, listed = ops.gather(X, constant(columns.source, np.int32, "used"), axis=1), None
    if columns.limits is None:
        return features, listed
    within = _within(X, columns.limits)
    return features, within if listed is None else ops.both(listed, within)


def _within(X: Node, limits: Limits) -> Node:
    """A number in its range passes both tests, and a gap neither. Any other passes just one."""
    dtype = X.dtype.name
    cells = ops.gather(X, constant(limits.columns, np.int32, "limited"), axis=1)
    above = ops.cast(ops.at_most(constant(limits.low, dtype, "least"), cells), dtype=dtype)
    below = ops.cast(ops.at_most(cells, constant(limits.high, dtype, "most")), dtype=dtype)
    strays = ops.matmul(ops.absolute(ops.sub(above, below)), np.ones((len(limits.columns), 1)))
    return ops.greater(0.5, strays).named("within")


def _with_indicators(X: Node, columns: Columns) -> tuple[Node, Node | None]:
    """The features, and whether each row's categories are all listed ones."""
    sizes = columns.sizes * columns.used
    dtype, categorical = X.dtype.name, sizes > 0
    c, zeros = len(categorical), np.zeros(len(categorical))
    # Only NaN fails both tests. No other comparison treats it alike on every runtime.
    present = ops.either(ops.at_most(X, zeros), ops.at_most(zeros, X)).named("present")
    # The largest number is no index, and is outside every enclosure.
    fill = np.where(columns.gaps & ~categorical, columns.fill, np.finfo(dtype).max)
    cells = ops.where(present, X, constant(fill, dtype, "fill")).named("cells")
    flags = ops.sub(1.0, ops.cast(present, dtype=dtype)).named("gaps")

    owner = np.repeat(np.arange(c), sizes)
    first = np.cumsum(sizes) - sizes
    listed = None
    if categorical.any():
        indices = constant(np.arange(len(owner)) - first[owner], dtype, "indices")
        repeated = ops.gather(cells, constant(owner, np.int32, "column_of_index"), axis=1)
        flags = ops.concat(flags, ops.equality_mask(repeated, indices, dtype=dtype), axis=1)
        # A categorical cell raises one of these flags, or none if it is bad.
        counted = np.append(columns.gaps & categorical, np.ones(len(owner)))[:, None]
        listed = ops.greater(ops.matmul(flags, counted), categorical.sum() - 0.5).named("listed")

    source, codes = columns.source, columns.codes
    places = np.select(
        [codes == VALUE, codes == GAP], [source, c + source], 2 * c + first[source] + codes
    )
    pool = ops.concat(cells, flags, axis=1)
    return ops.gather(pool, constant(places, np.int32), axis=1).named("features"), listed
