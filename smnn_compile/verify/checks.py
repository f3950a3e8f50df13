"""The quick check that every build passes, and the thorough one of `verify`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from smnn_compile.geometry.neighbours import distinct_rows
from smnn_compile.geometry.space import Space
from smnn_compile.progress import step
from smnn_compile.rounding.floats import to_grid
from smnn_compile.targets.onnx.emit import checker_complaint
from smnn_compile.targets.running import Outputs, Runner
from smnn_compile.verify.comparison import compare, expect
from smnn_compile.verify.edges import last_answered
from smnn_compile.verify.oracle import Oracle
from smnn_compile.verify.probes import probes
from smnn_compile.verify.search import closest_pair

SAMPLE_ROWS = 256
# Exact arithmetic is slow, so rows with more features than this are checked in smaller numbers.
EXACT_FEATURES = 24


class Effort(NamedTuple):
    probes: int
    pairs: int
    rounds: int
    edges: int  # the rows for the exact check, where they have few features


QUICK = Effort(probes=300, pairs=32, rounds=1, edges=64)
THOROUGH = Effort(probes=3000, pairs=256, rounds=8, edges=512)


class Pair(NamedTuple):
    distance: float
    inputs: np.ndarray  # two raw rows
    labels: tuple[int, ...]


@dataclass
class Verification:
    """What a check found. It is true if the file holds."""

    problems: list[str] = field(default_factory=list)
    rows: int = 0  # the data's and the probes
    excused: int = 0
    exact_rows: int = 0  # the rows at the band's edge that were checked in rational arithmetic
    largest_difference: float = 0.0
    closest_pair: Pair | None = None
    proved: bool = False  # from the ONNX file alone
    proof_reason: str = ""  # why not
    # Whether the file is proved, or else has its definition's graph. If not, it was only sampled.
    certified: bool = False

    @property
    def holds(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.holds

    def as_dict(self, classes: Sequence[str]) -> dict[str, Any]:
        pair = self.closest_pair
        closest = pair and {
            "distance": pair.distance,
            # JSON has no NaN, so a gap is null.
            "inputs": np.where(np.isnan(pair.inputs), None, pair.inputs).tolist(),  # type: ignore[call-overload]
            "classes": [classes[label] for label in pair.labels],
        }
        return {"holds": self.holds} | vars(self) | {"closest_pair": closest}


def check(
    content: bytes,
    oracle: Oracle,
    runners: Mapping[str, Runner],
    data: Iterable[np.ndarray],
    effort: Effort,
) -> Verification:
    """Check an ONNX file's form, and then what these runners make of it."""
    if complaint := checker_complaint(content):
        return Verification([f"onnx.checker rejects the file: {complaint}"])
    return check_runners(oracle, runners, data, effort)


def check_runners(
    oracle: Oracle,
    runners: Mapping[str, Runner],
    data: Iterable[np.ndarray],
    effort: Effort,
    whole: np.ndarray | None = None,
) -> Verification:
    """Compare each runner with the reference on data and probes. Search the first for a pair.

    For integer code, `whole` marks the columns that take only whole numbers. Its band is wider
    than the reference's, so it may say unknown for any row, though not for most.
    """
    result = Verification()
    rng = np.random.default_rng(0)
    space = oracle.space
    searched = next(iter(runners))
    coarse = whole is not None
    whole = np.zeros(space.inputs, bool) if whole is None else whole
    failed: dict[str, str] = {}
    owed: list[np.ndarray] = []  # of the rows that the reference must answer, which were excused

    def snap(features: np.ndarray) -> np.ndarray:
        """The nearest rows that the code takes."""
        return np.where(whole[space.source], np.rint(features), features) if coarse else features

    def run(features: np.ndarray) -> Outputs:
        return runners[searched](space.decode(snap(features)))

    def classify(features: np.ndarray) -> np.ndarray:
        return run(features)["label"]

    def compare_on(X: np.ndarray, among: Mapping[str, Runner]) -> None:
        X = np.where(whole, np.rint(X), X) if coarse else X
        first, inverse = distinct_rows(X)
        expected = expect(oracle, X[first])
        for name, runner in among.items():
            found = compare(oracle, expected, runner(X[first]), coarse)
            result.largest_difference = max(result.largest_difference, found.difference)
            if found.problem:
                failed.setdefault(name, f"In {name}, {found.problem}.")
        owed.append(found.excused[expected.must_answer])
        result.rows += len(X)
        result.excused += int(found.excused[inverse].sum())

    sample = np.empty((0, space.d))
    with step("comparing with the reference"):
        for block in data:
            X = to_grid(block, space.dtype)
            compare_on(X, {searched: runners[searched]})
            X = space.encode(X)
            pool = np.vstack([sample, X[np.isfinite(X).all(axis=1)]])
            sample = pool[rng.permutation(len(pool))[:SAMPLE_ROWS]]
        generated = probes(oracle, sample[: effort.probes // 16], effort.probes, rng)
        compare_on(generated, runners)
    result.problems += failed.values()
    withheld = np.concatenate(owed)
    if coarse and 2 * withheld.sum() > len(withheld):
        result.problems.append(
            f"The code withholds {withheld.sum():,} of the reference's {len(withheld):,} answers."
        )

    starts = np.vstack([sample, space.encode(generated)])
    count = min(effort.edges, max(4, effort.edges * EXACT_FEATURES // space.d))
    edges = starts[:0]
    if space.radius > 0:
        edges = snap(last_answered(oracle, classify, starts, count, rng))
        if len(edges):
            tested = oracle.prove(edges, classify(edges), np.full(len(edges), space.radius / 2))
            result.exact_rows = tested.rows
            if tested.failed is not None:
                result.problems.append(
                    f"The exact check fails: ({_cells(space, edges[tested.failed])}) is answered, "
                    "but a real number that rounds to it is in the band."
                )
        pair = closest_pair(oracle, classify, starts, effort.pairs, effort.rounds, rng)
        if pair is not None:
            distance = float(space.moves.between(*snap(pair)))
            labels = tuple(classify(pair).tolist())
            result.closest_pair = Pair(distance, space.decode(snap(pair)), labels)
            if distance <= space.radius:
                result.problems.append(
                    f"The promise is broken: inputs {distance:.6g} apart get different classes."
                )
    if "margin" in run(starts[:1]):
        result.problems += _overstated(oracle, run, snap, np.vstack([edges, starts]), count, rng)
    return result


def _overstated(
    oracle: Oracle,
    run: Runner,
    snap: Callable[[np.ndarray], np.ndarray],
    rows: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> list[str]:
    """Test margins exactly, on some of these rows and where the file's own guess changes."""
    rows = rows[np.isfinite(rows).all(axis=1)]
    ties = last_answered(oracle, lambda X: run(X)["guess"], rows, count // 2, rng)
    rows = snap(np.vstack([ties, rows[: count // 2], rng.permutation(rows)[: count // 2]]))
    outputs = run(rows)
    claimed = outputs["margin"] > 0
    if not claimed.any():
        return []
    rows, margins = rows[claimed], outputs["margin"][claimed].astype(float)
    failed = oracle.prove(rows, outputs["guess"][claimed], margins).failed
    if failed is None:
        return []
    cells = _cells(oracle.space, rows[failed])
    return [f"The exact check fails: the margin of ({cells}) is too large."]


def _cells(space: Space, features: np.ndarray) -> str:
    cells = space.decode(features[None])[0].tolist()
    shown = ", ".join(map(repr, cells[:12]))
    return f"{shown}, ..." if len(cells) > 12 else shown
