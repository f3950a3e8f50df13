"""Timing, and printing tables."""

import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from smnn_compile.targets.onnx.runtimes import onnxruntime_session

Run = Callable[[np.ndarray], Any]
TURNS, TURN_SECONDS = 4, 0.1
# The parent's own peak would leak into a child's, so a small process stands between them.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def microseconds(runs: Sequence[Run], X: np.ndarray, batch: int) -> list[float]:
    """Each one's time for a row, on one thread: the best of its passes through the batches of X.

    A repeated row would flatter whatever branches or looks things up, so batches differ. The runs
    take turns, so that a busy moment on the machine slows them alike.
    """
    X = np.resize(X, (max(len(X), batch), X.shape[1]))
    batches = [X[start : start + batch] for start in range(0, len(X) - batch + 1, batch)]

    def best_pass(run: Run, some: list[np.ndarray]) -> float:
        times: list[float] = []
        while sum(times) < TURN_SECONDS:
            times.append(timed(lambda: deque(map(run, some), maxlen=0))[1])
        return min(times) / (len(some) * batch) * 1e6

    best = [np.inf] * len(runs)
    with threadpool_limits(1):
        calls = [best_pass(run, batches[:1]) * batch / 1e6 for run in runs]
        for turn, (i, call) in product(range(TURNS), enumerate(calls)):
            # onnxruntime takes fresh memory in each of its first two calls, so all get a third.
            if turn < 2 or call < 1:
                best[i] = min(best[i], best_pass(runs[i], batches[: int(TURN_SECONDS / call) + 1]))
    return best


def in_onnxruntime(content: bytes) -> Run:
    session = onnxruntime_session(content, threads=1)
    return lambda X: session.run(None, {"X": X})


def process(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak megabytes of `python ARGUMENTS`."""
    command = [sys.executable, "-c", _WATCHER, sys.executable, *map(str, arguments)]
    seconds, peak = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split()
    return float(seconds), float(peak) / (2**20 if sys.platform == "darwin" else 2**10)


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    print("|" + "---|" * len(columns))


def row(*cells: object) -> None:
    def shown(cell: object) -> str:
        if isinstance(cell, float):
            return f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}"
        return f"{cell:,}" if isinstance(cell, int) else str(cell)

    print(f"| {' | '.join(map(shown, cells))} |", flush=True)
