"""The metrics that a net may choose for itself. Its promise is the same in each."""

import numpy as np

from smnn_compile.geometry.space import Space, column_spread

# Spreads within this factor of each other are as good as equal.
ALIKE = 1.5


def candidate_spaces(space: Space, X: np.ndarray) -> list[Space]:
    """The promise's own metric, and standard deviations unless its columns are even already."""
    ranges, deviations = np.ptp(X, axis=0), column_spread(X, "standard")
    varied, scale = (ranges > 0) & ~space.indicators, space.metric.scale
    if not varied.any():
        return [space]
    ranges, spreads = (ranges * scale)[varied], (deviations * scale)[varied]
    # Pixels share a range, and one that is nearly always blank gains nothing from being stretched.
    if ranges.max() < ALIKE * np.quantile(ranges, 0.25) or spreads.max() < ALIKE * spreads.min():
        return [space]
    # A constant column is scaled like a typical other one. An indicator counts as one deviation.
    others = np.where(space.indicators, 1, np.median(spreads) / scale)
    return [space, space.measured_in(np.where(varied, deviations, others), X)]
