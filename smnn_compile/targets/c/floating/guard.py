"""What every net's code starts and ends with: admit a row, and the two public functions."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from smnn_compile.geometry.ruler import ruler
from smnn_compile.geometry.space import Space
from smnn_compile.targets.c.floating.source import Source
from smnn_compile.targets.onnx.schedule.guard import margin_terms

# The comments above the constants.
DOMAIN = "The net's metric weights each feature. The domain is a ball in it, within any ranges."
COLUMNS = "By column: its number of categories, whether it may have a gap, and a gap's stand-in."
MARGINS = "Margins, in the promise's units."


@contextmanager
def guarded(source: Source, space: Space, measures: bool, explains: bool) -> Iterator[None]:
    """Around the code of `model_label` and `model_guess`.

    A net that `measures` proves margins. If it `explains`, its band proves half the radius.
    """
    (low, high), half = space.ends, np.float32(space.radius / 2)
    half = half if float(half) >= space.radius / 2 else np.nextafter(half, np.float32(np.inf))
    source.define(DOMAIN, FEATURES=space.d, ENCLOSURE=space.reach**2)
    source.define(MARGINS, HALF_RADIUS=float(half))
    source.by_feature(DOMAIN, CENTRE=space.centre, WEIGHT=space.weights, LOW=low, HIGH=high)
    if columns := space.columns:
        source.table(COLUMNS, "categories", columns.sizes)
        source.table(COLUMNS, "gaps", columns.gaps.astype(int))
        source.table(COLUMNS, "fill", columns.fill)
        source.stack_bytes += 4 * space.d
    if measures:
        most, scale, loss = margin_terms(ruler(space))
        source.define(MARGINS, MOST_BANDS=most, BAND_MARGIN=scale, MARGIN_LOSS=loss)
    source.include("guard.c", encodes=columns, boxed=space.domain.box, measures=measures)
    yield
    source.include("interface.c", encodes=columns, explains=explains)
