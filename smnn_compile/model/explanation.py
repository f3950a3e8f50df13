"""Why each row gets its answer."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from smnn_compile import kinds
from smnn_compile.geometry.neighbours import row_blocks
from smnn_compile.geometry.space import Space
from smnn_compile.model.reasons import why_unknown
from smnn_compile.nets.net import Net
from smnn_compile.rounding.floats import to_grid
from smnn_compile.targets.onnx import runtimes
from smnn_compile.targets.onnx.emit import emit
from smnn_compile.targets.onnx.schedule import schedule
from smnn_compile.targets.running import Outputs, Runner, batched

MOST_COLUMNS = 3
# A column is named if it moves the row at least this share as fast as the best one does.
LEAST_SHARE = 0.2


class Explanation(NamedTuple):
    """One entry for each row. Text that does not apply is empty."""

    label: np.ndarray  # [N] class names, as from `Model.predict`
    guess: np.ndarray  # [N] the class before the band
    margin: np.ndarray  # [N] no input nearer than this has another class as its guess
    rival: np.ndarray  # [N] the class that is nearest to being the guess instead
    columns: np.ndarray  # [N, 3] those that bring the row nearest its rival, best first
    directions: np.ndarray  # [N, 3] for each: "up", "down", or "changed" for a category or a gap
    reason: np.ndarray  # [N] why the label is unknown
    culprit: np.ndarray  # [N] the column to blame for that

    def table(self) -> dict[str, np.ndarray]:
        """The columns that `predict --explain` prints, as a data frame takes them."""
        moves = np.where(self.directions == "", "", self.columns + " " + self.directions)
        towards = moves[:, 0] + np.where(moves == "", "", "; " + moves)[:, 1:].sum(axis=1)
        return {
            "label": self.label,
            "guess": self.guess,
            "margin": self.margin,
            "rival": self.rival,
            "towards_rival": towards,
            "reason": self.reason,
            "column": self.culprit,
        }


class Explainer:
    def __init__(self, net: Net, metadata: Mapping[str, Any], run_file: Runner) -> None:
        self.space, self.metadata = net.space, metadata
        self.run = run_file if net.explains else _with_margins(net, run_file)
        self.rivals = kinds.kind_of(net).rivals(net)

    def __call__(self, X: np.ndarray) -> Explanation:
        blocks = row_blocks(len(X), self.space.d) or [slice(0)]
        parts = zip(*(self._block(X[rows]) for rows in blocks), strict=True)
        return Explanation(*map(np.concatenate, parts))

    def _block(self, X: np.ndarray) -> Explanation:
        space = self.space
        k = len(self.metadata["classes"]) - 1
        outputs = self.run(X)
        label, guess = outputs["label"], outputs["guess"]
        X = to_grid(X, space.dtype)
        # The number −1 picks the empty name.
        classes = np.array([*self.metadata["classes"], ""], object)
        names = np.array([*self.metadata["features"], ""], object)
        inside = guess < k
        rival = np.full(len(X), k)
        culprit = np.full(len(X), -1)
        slopes = np.zeros((len(X), space.d))
        rival[inside], slopes[inside] = self.rivals(
            space.place(space.encode(X[inside])), guess[inside]
        )
        columns, directions = _steepest(space, slopes)
        reason = np.full(len(X), "", object)
        unknown = label == k
        reason[unknown], culprit[unknown] = why_unknown(self.metadata, space, X[unknown])
        rivals = classes[np.where(rival < k, rival, -1)]
        answers = classes[label], classes[guess], outputs["margin"]
        return Explanation(*answers, rivals, names[columns], directions, reason, names[culprit])


def _with_margins(net: Net, run_file: Runner) -> Runner:
    """Guesses and margins for a file that gives none, from a twin of it that does."""
    graph = schedule(kinds.to_ir(kinds.explaining(net)))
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


def _steepest(space: Space, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns in which a move of one unit gains most, and which way."""
    gains = np.abs(slopes) * space.moves.units * space.weights
    # Where no allowed move gains, only an exact column can.
    gains = np.where(gains.any(axis=1, keepdims=True), gains, np.abs(slopes))
    rows, best = np.arange(len(slopes)), gains.max(axis=1)
    columns, ways = np.full((2, len(slopes), MOST_COLUMNS), -1)
    for i in range(MOST_COLUMNS):
        j = gains.argmax(axis=1)
        named = gains[rows, j] > LEAST_SHARE * best
        columns[named, i] = space.source[j[named]]
        ways[named, i] = np.where(space.indicators[j], 2, slopes[rows, j] > 0)[named]
        gains[space.source == space.source[j, None]] = 0
    return columns, np.array(["down", "up", "changed", ""], object)[ways]
