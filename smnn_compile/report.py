"""What `build` tells the user about the data and the model."""

from typing import Any

import numpy as np

from smnn_compile import data
from smnn_compile.construct.problem import Construction
from smnn_compile.evaluation import Tally
from smnn_compile.geometry.separation import Separation
from smnn_compile.geometry.space import Space
from smnn_compile.model import Model
from smnn_compile.options import Options


def report(
    dataset: data.Dataset,
    model: Model,
    built: Construction,
    separation: Separation | None,
    tally: Tally,
) -> dict[str, Any]:
    apart = separation and {
        "distance": separation.distance,
        "exact": separation.exact,
        "rows": [dataset.place(i) for i in separation.rows],
    }
    return model.inspect() | {
        "rows": len(dataset.X),
        "label": dataset.label,
        "reasons": built.reasons,
        "separation": apart,
        "training": tally.as_dict(),
        "notes": list(dataset.notes),
    }


def across(space: Space, X: np.ndarray) -> float:
    """A bound on the promise's distance between two rows."""
    return float(space.moves.distance(np.ptp(X, axis=0)))


def way_out(space: Space, X: np.ndarray, options: Options) -> str:
    if options.radius is None:
        widest = across(space, X * (space.moves.units > 0))
        return (
            f"No column spans more than {widest:.3g} times its tolerance. Check that each "
            "tolerance is in its column's units."
        )
    return (
        f"No two rows are more than {across(space, X):.3g} apart. Use a smaller radius; "
        "`smnn-compile sweep` compares some."
    )


def warnings(
    space: Space, X: np.ndarray, options: Options, tally: Tally, labels: np.ndarray, k: int
) -> list[str]:
    one_answer = k > 1 and len(np.setdiff1d(labels, [k])) <= 1
    if space.radius == 0 or not (one_answer or tally.unknown > 0.8 * tally.rows):
        return []
    what = (
        "only one class is ever answered"
        if one_answer and tally.right
        else "almost nothing is answered"
    )
    promised = "tolerance" if options.radius is None else "radius"
    return [f"The {promised} is too large for this data: {what}. {way_out(space, X, options)}"]
