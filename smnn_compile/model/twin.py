"""Guesses and margins for a file that gives none, from a twin of it that does."""

import numpy as np

from smnn_compile.kinds import explaining, to_ir
from smnn_compile.nets.net import Net
from smnn_compile.targets.onnx import runtimes
from smnn_compile.targets.onnx.emit import emit
from smnn_compile.targets.onnx.schedule import schedule
from smnn_compile.targets.running import Outputs, Runner, batched


def with_margins(net: Net, run_file: Runner) -> Runner:
    """A runner that gives `label`, `guess` and `margin`."""
    if net.explains:
        return run_file
    graph = schedule(to_ir(explaining(net)))
    session = runtimes.onnxruntime_session(emit(graph, {}))
    run_twin = batched(runtimes.in_session(session), graph.row_bytes, net.space.dtype)

    def run(X: np.ndarray) -> Outputs:
        # The twin's band is a few roundings wider, so the label is the file's own.
        label = run_file(X)["label"]
        twin = run_twin(X)
        guess = np.where(label < net.k, label, twin["guess"])
        margin = np.where(guess == twin["guess"], twin["margin"], 0)
        return {"label": label, "guess": guess, "margin": margin}

    return run
