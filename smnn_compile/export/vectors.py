"""Test vectors: rows on which every correct runtime agrees, and a careless one does not."""

from typing import NamedTuple

import numpy as np

from smnn_compile.rounding.floats import to_grid
from smnn_compile.targets.running import Runner
from smnn_compile.verify.comparison import excused_rows, expect
from smnn_compile.verify.oracle import Oracle
from smnn_compile.verify.probes import at_bounds, odd_cells, probes

PLAIN_ROWS, EDGE_ROWS, BOUND_ROWS, BAD_ROWS, ODD_ROWS = 30, 32, 4, 5, 16
PAIRS, HALVINGS = 48, 24


class Vectors(NamedTuple):
    X: np.ndarray
    outputs: dict[str, np.ndarray]
    tolerance: float  # the most that rounding can change any of these probabilities


def choose_vectors(oracle: Oracle, run: Runner) -> Vectors:
    rng, space = np.random.default_rng(0), oracle.space
    pool = probes(oracle, np.empty((0, oracle.space.d)), 600, rng)
    finite = np.isfinite(space.encode(pool)).all(axis=1)
    pool, bad = pool[finite], pool[~finite]
    pool = pool[_firm(oracle, pool)]
    labels = run(pool)["label"]
    # Deal the classes out in turn, so that each is met.
    turn = np.empty(len(pool), int)
    for label in np.unique(labels):
        turn[labels == label] = np.arange(np.sum(labels == label))
    plain = pool[np.argsort(turn, kind="stable")[:PLAIN_ROWS]]

    edges = _beside_edges(oracle, run, pool, labels, rng)
    fooled = run(to_grid(edges, "float16"))["label"] != run(edges)["label"]
    edges = edges[np.argsort(~fooled, kind="stable")[:EDGE_ROWS]]

    # Rows that are answered on a bound, if there are any, and their twins just beyond it.
    answered = pool[labels != oracle.k]
    on, beyond = at_bounds(space, answered, rng)
    kept = np.flatnonzero(_firm(oracle, on) & expect(oracle, on).may_answer)[:BOUND_ROWS]

    odd = odd_cells(space, answered, ODD_ROWS, rng)
    odd = odd[_firm(oracle, odd)] if len(odd) else odd

    X = np.vstack([plain, edges, on[kept], beyond[kept], odd, bad[:BAD_ROWS]]).astype(space.dtype)
    expected = expect(oracle, X.astype(float))
    widths = (expected.high - expected.low)[expected.may_answer]
    return Vectors(X, run(X), float(widths.max(initial=0)))


def _firm(oracle: Oracle, X: np.ndarray) -> np.ndarray:
    """Rows with one right label, and with probabilities that rounding moves little."""
    expected = expect(oracle, X)
    widths = (expected.high - expected.low).max(axis=1) * expected.may_answer
    usual = np.median(widths[expected.may_answer]) if expected.may_answer.any() else 0
    return np.asarray(~excused_rows(expected) & (widths <= max(1e-4, 2 * usual)))


def _beside_edges(
    oracle: Oracle, run: Runner, pool: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The firm rows nearest to where the label changes. Less precision moves them across."""
    answered = np.flatnonzero(labels != oracle.k)
    if not len(answered):
        return pool[:0]
    first = rng.choice(answered, PAIRS)
    second = [rng.choice(np.flatnonzero(labels != label)) for label in labels[first]]
    inner, outer = oracle.space.encode(pool[first]), oracle.space.encode(pool[second])
    # With the same categories and gaps at both ends, every midpoint has them too.
    outer = oracle.space.settle(np.clip(outer, -1e37, 1e37), like=inner)
    ends = np.stack([pool[first], oracle.space.decode(outer)])
    nearest, each = ends.copy(), np.arange(PAIRS)
    steps = []
    for _ in range(HALVINGS):
        middle = to_grid(ends.mean(axis=0), oracle.space.dtype)
        side = (run(middle)["label"] != labels[first]).astype(int)
        ends[side, each] = middle
        steps.append((side, middle))
    firm = _firm(oracle, np.vstack([middle for _, middle in steps])).reshape(HALVINGS, PAIRS)
    for (side, middle), good in zip(steps, firm, strict=True):
        nearest[side[good], each[good]] = middle[good]
    rows = nearest.swapaxes(0, 1).reshape(-1, oracle.space.inputs)
    return np.asarray(rows[_firm(oracle, rows)])
