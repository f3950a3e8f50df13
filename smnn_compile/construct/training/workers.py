"""Run independent tasks on several cores, with the results that one core would give.

A trial is thousands of small NumPy calls, so threads would queue for the GIL, and a fresh
interpreter takes longer to start than most trials do to run. That leaves `fork`. Where it is not
safe, the tasks run in turn.
"""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import ContextVar
from typing import NoReturn, TypeVar

from threadpoolctl import threadpool_limits

from smnn_compile.cores import allowed_cores
from smnn_compile.progress import listening

T = TypeVar("T")
MOST_CORES = 4  # a search seldom has more trials that are worth starting

_share: ContextVar[int | None] = ContextVar("share", default=None)  # of the cores


def side_by_side(tasks: Sequence[Callable[[], T]]) -> list[T]:
    """Each task's result. The first runs in this process, so its result need not be small."""
    with ahead(tasks) as results:
        return list(results)


@contextmanager
def ahead(tasks: Sequence[Callable[[], T]]) -> Iterator[Iterator[T]]:
    """The results in order. Spare cores work ahead, and what is not asked for is abandoned.

    A task must not depend on whether another has run, so each needs its own random stream.
    """
    with without_blas_threads() as cores, closing(_results(tasks, cores)) as results:
        yield results


@contextmanager
def without_blas_threads() -> Iterator[int]:
    """Keep the cores for workers, and give their number. BLAS's sums depend on its threads."""
    if cores := _share.get():
        yield cores
        return
    cores = usable_cores()
    token = _share.set(cores)
    try:
        with threadpool_limits(1, "blas"):
            yield cores
    finally:
        _share.reset(token)


def usable_cores() -> int:
    """Those that are allowed, or 1 where forking is not safe."""
    if sys.platform != "linux":
        return 1
    # Another thread may hold a lock that a child needs, and a pool's worker has only its own core.
    if len(sys._current_frames()) > 1 or multiprocessing.parent_process():
        return 1
    return min(MOST_CORES, allowed_cores())


def _results(tasks: Sequence[Callable[[], T]], cores: int) -> Generator[T, None, None]:
    for start in range(0, len(tasks), cores):
        first, *others = tasks[start : start + cores]
        share = cores // (1 + len(others))
        with ExitStack() as children:
            awaited = [_forked(task, share, children) for task in others]
            yield _run(first, share)
            for task, receive in zip(others, awaited, strict=True):
                try:
                    result = receive()
                except (EOFError, pickle.UnpicklingError):
                    # The child failed, so any error is raised here, with its own traceback.
                    result = _run(task, share)
                yield result


def _run(task: Callable[[], T], share: int) -> T:
    token = _share.set(share)
    try:
        return task()
    finally:
        _share.reset(token)


def _forked(task: Callable[[], T], share: int, children: ExitStack) -> Callable[[], T]:
    """Start the task, and return what waits for its result. The stack ends the child."""
    reading, writing = os.pipe()
    pipe = children.enter_context(os.fdopen(reading, "rb"))
    # Ctrl-C stays blocked in the child, which must never unwind into its copy of the caller.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        # Python warns of the idle native threads of BLAS and onnxruntime. The child needs neither.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()
        if child == 0:
            _serve(task, share, reading, writing)
        children.callback(_end, child)
    except OSError:  # no room for a process
        return lambda: _run(task, share)
    finally:
        os.close(writing)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return lambda: pickle.load(pipe)


def _serve(task: Callable[[], T], share: int, reading: int, writing: int) -> NoReturn:
    try:
        gc.freeze()  # the parent's garbage may own threads or files
        os.close(reading)  # so that writing fails if the parent has gone
        with listening(lambda items, _: items), os.fdopen(writing, "wb") as pipe:
            pickle.dump(_run(task, share), pipe, pickle.HIGHEST_PROTOCOL)
    finally:
        os._exit(0)


def _end(child: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
