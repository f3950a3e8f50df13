import pytest
from threadpoolctl import threadpool_limits

import smnn_compile
from smnn_compile import cores
from smnn_compile.construct.lines import training
from smnn_compile.targets.onnx.runtimes import onnxruntime_session
from tests.support import stripes


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(cores.os, "cpu_count", lambda: 8)
    monkeypatch.setattr(cores.os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(cores, "threadpool_info", list)
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.usefixtures("eight_cores")
@pytest.mark.parametrize(("limit", "allowed"), [("3", 3), ("20", 8), ("0", 8), ("", 8)])
def test_a_limit_in_the_environment_holds(limit, allowed, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert cores.allowed_cores() == allowed


def test_the_limit_of_threadpoolctl_holds():
    with threadpool_limits(1):
        assert cores.allowed_cores() == 1


@pytest.mark.usefixtures("eight_cores")
def test_training_and_onnxruntime_keep_to_the_limit(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    sizes, pool = [], training.ThreadPoolExecutor
    monkeypatch.setattr(training, "ThreadPoolExecutor", lambda n: sizes.append(n) or pool(n))
    model = smnn_compile.build(*stripes(40, 2), radius=0.01, net="lines", epochs=2)
    assert set(sizes) == {1}
    assert onnxruntime_session(model.content).get_session_options().intra_op_num_threads == 1
