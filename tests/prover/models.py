"""A small file of each form that the prover covers."""

import json
from functools import cache
from operator import attrgetter
from types import SimpleNamespace
from unittest import mock

import numpy as np
import onnx
import pandas as pd

import smnn_compile
from smnn_compile import prover
from smnn_compile.compiler import pipeline
from smnn_compile.construct.simplicial.fit import search
from smnn_compile.construct.training import relevance
from smnn_compile.kinds import oracle_of, to_ir
from smnn_compile.targets.onnx.emit import emit
from smnn_compile.targets.onnx.schedule import schedule
from tests import curved
from tests.support import stripes

QUICK = {"vertices": 36, "effort": 0.1, "complex": "witness"}
ROWS = {"vertices": "all", "complex": "witness"}


def plain():
    return stripes(90, 3)


def twins():
    """Rivals so close together that a product cannot tell them apart."""
    X, y = stripes(40, 2)
    return np.vstack([X, X[:1] + 1e-4]), np.append(y, y[0] + 1)


def pixels():
    X, y = stripes(120, 36)
    return 1.0 * (X > 0.6), y


def mixed(words=3, gaps=True):
    X, y = plain()
    frame = pd.DataFrame(X * [1, 1000, 1], columns=["a", "b", "c"])
    frame["word"] = [f"w{row % words}" for row in range(len(y))]
    if gaps:
        frame.loc[::7, "b"] = np.nan
    return frame, y


FORMS = {
    "contest": (plain, QUICK | {"radius": 0.05, "vertices": 6}),
    "contest, wide": (pixels, QUICK | {"radius": 0.2, "vertices": 4, "dtype": "float64"}),
    "contest, mixed": (mixed, QUICK | {"tolerance": "a=0.02,b=9,c=0", "vertices": 14}),
    "product": (plain, QUICK | {"radius": 0.05}),
    "norm 1, explained": (plain, QUICK | {"radius": 0.05, "norm": 1, "explain": True}),
    "scaled, float64": (plain, QUICK | {"radius": 0.1, "scale": "standard", "dtype": "float64"}),
    "tolerances": (
        mixed,
        QUICK | {"tolerance": "a=0.02,b=9,c=0", "range": "a=0:1"},
    ),
    "unused columns": (plain, QUICK | {"radius": 0.05, "range": (0, 1), "vertices": 6}),
    "many columns": (
        lambda: mixed(16, gaps=False),
        QUICK | {"tolerance": "a=0.02,b=9,c=0", "vertices": 4},
    ),
    "differences": (twins, ROWS | {"radius": 0.01}),
    "differences, float64": (twins, ROWS | {"radius": 1e-9, "norm": "inf", "dtype": "float64"}),
    "narrowed": (pixels, QUICK | {"radius": 0.6, "range": (0, 1), "vertices": 6}),
    "retested": (pixels, QUICK | {"radius": 0.6, "range": (0, 1), "vertices": 30}),
    "Delaunay": (lambda: stripes(40, 2), {"radius": 0.02, "vertices": "all"}),
    "dense": (lambda: stripes(20, 2), {"radius": 0.02, "vertices": "all", "form": "dense"}),
    "lines": (plain, {"radius": 0.03, "net": "lines", "epochs": 20}),
}


CURVED_FORMS = {f"curved, {form}": options for form, options in curved.FORMS.items()}


def metadata_of(net, times=1):
    """Of a random curved net, for this multiple of its promise."""
    space = net.space
    names = [f"x{j}" for j in range(space.d)]
    stated = {"features": names, "classes": [*"abc"[: net.k], "unknown"], "scale": "none"}
    if percent := space.moves.percent:
        text = f"{times * percent.fixed[0]}+{100 * times * percent.share[0]}%"
        return stated | {"radius": 2, "norm": "inf", "tolerance": dict.fromkeys(names, text)}
    return stated | {"radius": times * space.radius * space.moves.units[0], "norm": space.norm}


def file_of(net):
    model = onnx.load_from_string(emit(schedule(to_ir(net)), {}))
    entries = {key: json.dumps(value) for key, value in metadata_of(net).items()}
    onnx.helper.set_model_props(model, entries)
    return model.SerializeToString()


@cache
def built(form, **changes):
    if form in CURVED_FORMS:
        net, _ = curved.random_net(**CURVED_FORMS[form])
        # As much of a `Model` as these tests need.
        return SimpleNamespace(content=file_of(net), oracle=oracle_of(net), radius=net.space.radius)
    rows, options = FORMS[form]
    # Curves would do better on the pixels, and leave the narrowed band untested.
    columns = relevance.useful_columns if form == "unused columns" else attrgetter("space.used")
    with (
        mock.patch.object(search, "candidate_curves", return_value=[]),
        mock.patch.object(pipeline, "useful_columns", columns),
    ):
        return smnn_compile.build(*rows(), **options | changes)


def proof_of(content):
    return prover.prove(content, prover.metadata_of(content))
