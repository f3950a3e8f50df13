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
    dtype, categorical, c = X.dtype.name, sizes > 0, len(sizes)
    # A categorical cell raises one of the counted flags, or none if it is bad.
    cells, flags, counted = X, [], []
    if (columns.codes == GAP).any():
        cells, gaps = _filled(X, columns)
        flags.append(gaps)
        counted.append(columns.gaps & categorical)
    first_category = c * (1 + len(flags))

    owner = np.repeat(np.arange(c), sizes)
    first = np.cumsum(sizes) - sizes
    listed = None
    if categorical.any():
        indices = constant(np.arange(len(owner)) - first[owner], dtype, "indices")
        repeated = ops.gather(cells, constant(owner, np.int32, "column_of_index"), axis=1)
        flags.append(ops.equality_mask(repeated, indices, dtype=dtype))
        counted.append(np.ones(len(owner)))
        raised = ops.matmul(ops.concat(*flags, axis=1), np.concatenate(counted)[:, None])
        listed = ops.greater(raised, categorical.sum() - 0.5).named("listed")

    source, codes = columns.source, columns.codes
    places = np.select(
        [codes == VALUE, codes == GAP], [source, c + source], first_category + first[source] + codes
    )
    pool = ops.concat(cells, *flags, axis=1)
    return ops.gather(pool, constant(places, np.int32), axis=1).named("features"), listed


def _filled(X: Node, columns: Columns) -> tuple[Node, Node]:
    """The cells with no NaN, and 1 for each that was one."""
    dtype, zeros = X.dtype.name, np.zeros(X.shape[1])
    # Only NaN fails both tests. No other comparison treats it alike on every runtime.
    present = ops.either(ops.at_most(X, zeros), ops.at_most(zeros, X)).named("present")
    # The largest number is no index, and is outside every enclosure.
    fill = np.where(columns.gaps & (columns.sizes == 0), columns.fill, np.finfo(dtype).max)
    cells = ops.where(present, X, constant(fill, dtype, "fill")).named("cells")
    return cells, ops.sub(1.0, ops.cast(present, dtype=dtype)).named("gaps")
