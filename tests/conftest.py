import os
from functools import partial
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from smnn_compile.targets.onnx import runtimes

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# The tests already run in one process for each core, and idle threads spin.
runtimes.onnxruntime_session = partial(runtimes.onnxruntime_session, threads=1)

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="module", autouse=True)
def every_column(request):
    """These tests need nets of a given width, though their tables have few telling columns."""
    folders = request.path.relative_to(Path(__file__).parent).parts
    with pytest.MonkeyPatch.context() as patch:
        if {"targets", "prover", "lines"} & set(folders):
            patch.setattr("smnn_compile.compiler.pipeline.useful_columns", lambda p: p.space.used)
        yield
