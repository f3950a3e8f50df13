"""Search an ONNX file, of which only the metadata is known, for two inputs that break a promise."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from smnn_compile.errors import InputError
from smnn_compile.prover.promise import stated
from smnn_compile.targets.onnx.runtimes import onnxruntime_session
from smnn_compile.targets.running import batched
from smnn_compile.verify.search import Search

ROWS, ROUNDS = 1024, 6
ROW_BYTES = 2**18  # a guess, since the metadata is not trusted
WITHIN = 1 - 1e-9  # a distance is computed in float64, with far less error than this


def counterexample(
    content: bytes, metadata: Mapping[str, Any], weakest: np.ndarray | None
) -> dict[str, Any] | None:
    """Two rows within the promise to which onnxruntime gives two classes, if it finds any."""
    promise, rng = stated(metadata), np.random.default_rng(0)
    names, categories = metadata["features"], metadata.get("categories", {})
    ends = np.zeros((2, len(names))) if weakest is None else np.nan_to_num(weakest)
    seeds = ends[0] + rng.random((ROWS, 1)) * (ends[1] - ends[0])
    for j, name in enumerate(names):
        if isinstance(words := categories.get(name), list):
            seeds[:, j] = rng.integers(len(words) or 1, size=ROWS)
    try:
        session = onnxruntime_session(content)
        X, label = session.get_inputs()[0], session.get_outputs()[0].name
        dtype = "float64" if X.type == "tensor(double)" else "float32"
        run = batched(lambda x: {label: session.run([label], {X.name: x})[0]}, ROW_BYTES, dtype)
        search = Search(lambda rows: run(rows)[label], promise, dtype, ROWS, rng)
        with np.errstate(all="ignore"):
            pair = _broken(search, seeds)
    except InputError:
        return None  # onnxruntime cannot run the file
    if pair is None:
        return None
    classes = [metadata["classes"][i] for i in search.labels(pair)]
    words = {
        name: [listed[int(index)] for index in pair[:, names.index(name)]]
        for name, listed in categories.items()
        if np.isin(pair[:, names.index(name)], range(len(listed))).all()
    }
    return {"features": names, "inputs": pair.tolist(), "words": words, "classes": classes}


def _broken(search: Search, seeds: np.ndarray) -> np.ndarray | None:
    """A pair in short decimals, and clear of the band's edges if there is room."""
    best = np.empty((2, 0, seeds.shape[1]))
    for _ in range(ROUNDS):
        seeds, best = search.improved(seeds, best)
        if not best.size:
            continue
        pair, middle = best[:, 0], best[:, 0].mean(axis=0)
        for stretch in ((1 + 1 / search.distance(pair)) / 2, 1):
            rows = search.confined(middle + (pair - middle) * stretch)
            rows = rows.astype(search.dtype).astype(str).astype(float)
            if search.distance(rows) <= WITHIN and search.opposed(search.labels(rows)):
                return rows
    return None
