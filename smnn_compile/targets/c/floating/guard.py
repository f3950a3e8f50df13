"""What every net's code starts and ends with: admit a row, and the two public functions."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from smnn_compile.geometry.ruler import most_margin, rounding_distance, ruler
from smnn_compile.geometry.space import Space
from smnn_compile.targets.c.floating.source import Source


@contextmanager
def guarded(source: Source, space: Space, measures: bool) -> Iterator[None]:
    """Around the code of `model_label` and `model_guess`. A net that `measures` proves margins."""
    (low, high), half = space.ends, np.float32(space.radius / 2)
    half = half if float(half) >= space.radius / 2 else np.nextafter(half, np.float32(np.inf))
    source.define(FEATURES=space.d, ENCLOSURE=space.reach**2, HALF_RADIUS=float(half))
    source.by_feature(CENTRE=space.centre, WEIGHT=space.weights, LOW=low, HIGH=high)
    if columns := space.columns:
        source.table("categories", columns.sizes)
        source.table("gaps", columns.gaps.astype(int))
        source.table("fill", columns.fill)
        source.stack_bytes += 4 * space.d
    if measures:
        band, error = ruler(space).radius / 2, space.gamma(16)
        source.define(
            MOST_BANDS=most_margin(space) / band,
            BAND_MARGIN=band * (1 - error),
            MARGIN_LOSS=2 * rounding_distance(space) * (1 + error),
        )
    source.include("guard.c", encodes=columns, boxed=space.domain.box, measures=measures)
    yield
    source.include("interface.c", encodes=columns)
