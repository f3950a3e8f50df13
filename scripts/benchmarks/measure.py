"""Timing, and printing tables."""

import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from smnn_compile.backend.runtimes import onnxruntime_session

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


def microseconds(run: Callable[[np.ndarray], Any], X: np.ndarray) -> float:
    """For each row, on one thread: the best call of a third of a second, and of at least three."""
    with threadpool_limits(1):
        times = [timed(lambda: run(X))[1]]
        while sum(times) < 0.3 or (len(times) < 3 and sum(times) < 3):
            times.append(timed(lambda: run(X))[1])
    return min(times) / len(X) * 1e6


def in_onnxruntime(content: bytes) -> Callable[[np.ndarray], Any]:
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
