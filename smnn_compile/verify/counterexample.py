"""Look for two inputs that break a promise. It sees only the promise and the file's labels."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from smnn_compile.errors import InputError
from smnn_compile.geometry import norms
from smnn_compile.prover.promise import Promise, stated
from smnn_compile.targets.onnx.runtimes import onnxruntime_session
from smnn_compile.targets.running import batched

ROWS, ROUNDS, HALVINGS = 1024, 6, 16
MOST_TURNED, MOST_CELLS = 32, 2**21  # turning a pair takes two rows for each column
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
        search = _Search(lambda rows: run(rows)[label], promise, dtype, rng)
        with np.errstate(all="ignore"):
            pair = search.broken(seeds)
    except InputError:
        return None  # onnxruntime cannot run the file
    if pair is None:
        return None
    classes = [metadata["classes"][i] for i in search.labels(pair)]
    return {"features": names, "inputs": pair.tolist(), "classes": classes}


class _Search(NamedTuple):
    """Pairs are arrays [2, n, columns]."""

    classify: Callable[[np.ndarray], np.ndarray]
    promise: Promise
    dtype: str
    rng: np.random.Generator

    def broken(self, seeds: np.ndarray) -> np.ndarray | None:
        best = np.empty((2, 0, seeds.shape[1]))
        for _ in range(ROUNDS):
            drawn = self.around(np.vstack([seeds, *best]))
            if (answered := self.labels(drawn.reshape(2 * ROWS, -1)) != self.promise.unknown).any():
                seeds = np.vstack([seeds[: ROWS // 2], drawn.reshape(2 * ROWS, -1)[answered]])
            best = self.closest(np.concatenate([best, self.shrunk(drawn)], axis=1))
            best = self.closest(np.concatenate([best, self.shrunk(self.turned(best))], axis=1))
            if best.size and (pair := self.confirmed(best[:, 0])) is not None:
                return pair
        return None

    def labels(self, rows: np.ndarray) -> np.ndarray:
        return self.classify(rows) if len(rows) else np.zeros(0, int)

    def distance(self, pairs: np.ndarray) -> np.ndarray:
        """In multiples of the promise. It is infinite if an exact column differs."""
        move = pairs[0] - pairs[1]
        return norms.length(np.where(move == 0, 0, move / self.promise.allowed), self.promise.norm)

    def opposed(self, labels: np.ndarray) -> np.ndarray:
        classes = (labels >= 0) & (labels < self.promise.unknown)
        return np.asarray((labels[0] != labels[1]) & classes.all(axis=0))

    def closest(self, pairs: np.ndarray) -> np.ndarray:
        return pairs[:, np.argsort(self.distance(pairs))[:MOST_TURNED]]

    def confined(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(np.clip(rows, self.promise.low, self.promise.high))

    def around(self, seeds: np.ndarray) -> np.ndarray:
        """Pairs of seeds, shaken by a few allowed moves or by very many."""
        allowed, rng = self.promise.allowed, self.rng
        a, b = seeds[rng.integers(len(seeds), size=(2, ROWS))]
        pairs = np.stack([a, np.where(allowed > 0, b, a)])
        sizes = 10 ** rng.uniform(-1.5, 2.5, (ROWS, 1))
        return self.confined(pairs + rng.standard_normal(pairs.shape) * sizes * allowed)

    def shrunk(self, pairs: np.ndarray) -> np.ndarray:
        """Those with two classes, each end moved towards the other as far as its class lasts."""
        pairs = pairs[:, self.opposed(np.stack([self.labels(rows) for rows in pairs]))]
        for end in (0, 1):
            move = pairs[1 - end] - pairs[end]
            pairs[end] += self.lasts(pairs[end], move) * move
        return pairs

    def lasts(self, rows: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """[n, 1]: a share of each move at which its row still has its label, found by halving."""
        labels, share = self.labels(rows), np.zeros((len(rows), 1))
        for step in 0.5 ** np.arange(1, HALVINGS + 1):
            share[self.labels(rows + (share + step) * moves) == labels] += step
        return share

    def turned(self, pairs: np.ndarray) -> np.ndarray:
        """The pairs, turned about their middles to cross the band where it is thinnest."""
        allowed, d = self.promise.allowed, pairs.shape[2]
        a, b = pairs = pairs[:, : MOST_CELLS // d**2]
        if not len(a):
            return pairs
        size = self.distance(pairs)[:, None]
        # Seen from just inside an edge, its normal is the reciprocals of its intercepts.
        inside = np.repeat(a + (a - b) / (30 * d), 2 * d, axis=0)
        axes = size[:, None] * np.vstack([np.diag(allowed), -np.diag(allowed)])
        intercepts = self.lasts(inside, axes.reshape(-1, d)).reshape(-1, 2, d) + 0.5**HALVINGS
        normal = 1 / intercepts[:, 0] - 1 / intercepts[:, 1]
        half = 0.6 * size * norms.steepest(normal, self.promise.norm) * allowed
        return self.confined((a + b) / 2 + np.stack([-half, half]))

    def confirmed(self, pair: np.ndarray) -> np.ndarray | None:
        """The pair in short decimals, clear of the band's edges if there is room."""
        middle = pair.mean(axis=0)
        for stretch in ((1 + 1 / self.distance(pair[:, None])[0]) / 2, 1):
            rows = self.confined(middle + (pair - middle) * stretch)
            rows = rows.astype(self.dtype).astype(str).astype(float)
            if self.distance(rows[:, None])[0] <= WITHIN and self.opposed(self.labels(rows)):
                return rows
        return None
