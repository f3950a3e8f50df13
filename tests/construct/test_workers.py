"""Each case runs in a script of its own, with no `__main__` guard: pytest's workers never fork."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="only one process would run"
)
START = """
import os, threading, time
import numpy
from smnn_compile.construct.training import workers

def processes():
    return len(set(workers.side_by_side([os.getpid, os.getpid])))

def childless():
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return True
    return False
"""


def started(script):
    env = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    return subprocess.Popen(
        [sys.executable, "-u", "-c", START + script],
        cwd=Path(__file__).parents[2],
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def printed(script):
    out, err = started(script).communicate(timeout=300)
    assert not err
    return out.split()


def test_every_limit_on_threads_is_kept():
    script = """
from threadpoolctl import threadpool_info, threadpool_limits
print(processes())
with workers.without_blas_threads():
    print(processes(), max(pool["num_threads"] for pool in threadpool_info()))
with threadpool_limits(1):
    print(processes())
os.environ["OMP_NUM_THREADS"] = "1"
print(processes())
del os.environ["OMP_NUM_THREADS"]
thread = threading.Thread(target=lambda: print(processes()))
thread.start()
thread.join()
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
print(processes())
"""
    assert printed(script) == ["2", "2", "1", "1", "1", "1", "1"]


def test_a_failed_or_unwanted_task_leaves_nothing_behind():
    script = """
parent = os.getpid()
print(*workers.side_by_side([int, lambda: 7 if os.getpid() == parent else os._exit(1)]))
try:
    workers.side_by_side([int, lambda: 1 / 0])
except ZeroDivisionError:
    print("raised")
with workers.ahead([int, lambda: time.sleep(1000)]) as results:
    next(results)
print(childless())
"""
    assert printed(script) == ["0", "7", "raised", "True"]


def test_ctrl_c_ends_the_workers():
    process = started("""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    workers.side_by_side([lambda: print("running") or time.sleep(1000), lambda: time.sleep(1000)])
except KeyboardInterrupt:
    print(childless())
""")
    assert process.stdout.readline() == "running\n"
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate(timeout=60) == ("True\n", "")


def test_the_bytes_are_the_same_for_any_number_of_workers():
    script = """
import hashlib
import smnn_compile
rng = numpy.random.default_rng(0)
X = rng.normal(size=(400, 3)) * [1, 3, 10]
for y in (X[:, 0] * X[:, 1] > 0, X[:, 0] ** 3 > X[:, 1]):
    for cores in (1, 2, 4):
        workers.usable_cores = lambda: cores
        model = smnn_compile.build(X, y, tolerance=0.02, effort=0.3)
        print(hashlib.sha256(model.content).hexdigest())
"""
    hashes = printed(script)
    assert hashes == [hashes[0]] * 3 + [hashes[3]] * 3
