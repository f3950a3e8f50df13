"""A compiled model: one ONNX file, and what can be done with it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from smnn_compile import data, evaluation, files, metadata
from smnn_compile.backend import runtimes
from smnn_compile.errors import InputError
from smnn_compile.ir import Graph, interpret, optimize, to_text
from smnn_compile.lines.verdicts import verdicts

if TYPE_CHECKING:
    from smnn_compile.definition import Definition
    from smnn_compile.robust.net import Net
    from smnn_compile.verify.checks import Verification


class Outputs(NamedTuple):
    label: np.ndarray  # int64 [N], indices into `Model.classes`
    probabilities: np.ndarray  # [N, k+1]
    evidence: np.ndarray | None = None  # [N, k], from a line net

    @property
    def verdict(self) -> np.ndarray:
        """For each row of a line net: "convincing", "imagined" or "undecided"."""
        if self.evidence is None:
            raise InputError("Only a line net gives verdicts. Build one with --net lines.")
        return verdicts(self.label, self.evidence)


def load(path: str | Path) -> "Model":
    """Open an ONNX file that smnn-compile built. Its definition is read only if it is needed."""
    path = Path(path)
    try:
        return Model(path.read_bytes(), path)
    except (InputError, OSError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"Cannot open {path}: {reason}.") from error


class Model:
    """Made by `build` or `load`."""

    def __init__(self, content: bytes, source: "Definition | Path") -> None:
        """`source` is the definition, or the path of the ONNX file that it lies beside."""
        self.content, self._source = content, source
        self.path = source if isinstance(source, Path) else None
        self._session = runtimes.onnxruntime_session(content)
        self.metadata = metadata.decode(self._session.get_modelmeta().custom_metadata_map)
        if isinstance(self._session.get_inputs()[0].shape[0], int):
            raise InputError("it is an exported copy with a pinned batch. Use the original")
        # The last class is the name for unknown.
        self.classes: tuple[str, ...] = tuple(self.metadata["classes"])
        self.features: tuple[str, ...] = tuple(self.metadata["features"])
        self.radius: float = self.metadata["radius"]
        self.norm = float(self.metadata["norm"])
        self.dtype: str = self.metadata["dtype"]
        # What `build` found out about the data. It is not stored.
        self.report: dict[str, Any] = {}

    def run(self, X: Any) -> Outputs:
        """The file's own outputs, for an array or a data frame."""
        return Outputs(*self._run(data.as_rows(X, self.features)))

    def predict(self, X: Any) -> np.ndarray:
        """The name of each row's class, or `classes[-1]` for unknown."""
        return np.asarray(self._names[self.run(X).label])

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.run(X).probabilities

    def evaluate(self, X: Any, y: Any) -> evaluation.Evaluation:
        """Count right, unknown and wrong. `y` is the labels, or the name of their column."""
        rows = data.as_rows(X, self.features)
        return self.evaluate_blocks([data.Rows(rows, self._labels(X, y, rows))])

    def evaluate_blocks(self, blocks: Iterable[data.Rows]) -> evaluation.Evaluation:
        answers = ((self._run(rows.X)[0], np.asarray(rows.labels)) for rows in blocks)
        return evaluation.evaluate(self.classes, answers)

    def read(
        self, path: str | Path, selection: data.Selection, *, labelled: bool = False
    ) -> Iterator[data.Rows]:
        """Stream a file's rows, with their columns matched to the model's features."""
        layout = self.metadata.get("layout", {})
        return data.read_rows(path, self.features, layout, selection, labelled=labelled)

    def verify(self, X: Any = None, *, runtime: str = "onnxruntime") -> "Verification":
        """Check the file against its definition, on X and on probes, and attack its promise."""
        return self.verify_blocks([] if X is None else [data.as_rows(X, self.features)], runtime)

    def verify_blocks(self, blocks: Iterable[np.ndarray], runtime: str) -> "Verification":
        from smnn_compile.definition import digest
        from smnn_compile.verify.checks import THOROUGH, Verification, check

        net = self.definition.net
        if self.definition.net_digest != self.metadata.get("definition"):
            return Verification(["The file was not built from this definition."])
        graph = self.graph
        runners = {
            runtime: self.runner(runtime),
            "the IR's interpreter": self._batched(lambda X: list(interpret(graph, X).values())),
        }
        try:
            result = check(self.content, net, runners, blocks, THOROUGH)
        except runtimes.RunError as error:
            result = Verification([str(error)])
        if digest(self.content) != self.definition.onnx_digest:
            result.problems.insert(0, "The file has been altered since it was built.")
        return result

    def inspect(self) -> dict[str, Any]:
        """The file's metadata and size."""
        return self.metadata | {"bytes": len(self.content)}

    def ir(self) -> str:
        self._own_net()
        return to_text(self.graph)

    def save(self, path: str | Path) -> None:
        """Write the ONNX file and, beside it, its definition."""
        from smnn_compile.definition import encode

        path = Path(path)
        files.write_together(
            {path: self.content, files.definition_path(path): encode(self.definition)}
        )

    def export(self, folder: str | Path, *, batch: int | None = None) -> list[Path]:
        """Write the model, its description, test vectors and callers. `batch` pins the rows."""
        from smnn_compile.export import folder as layout
        from smnn_compile.export.vectors import choose_vectors

        layout.check_batch(batch)
        vectors = choose_vectors(self._own_net(), self._run)
        named = layout.contents(self.content, self.metadata, vectors, batch)
        return layout.write(Path(folder), named, [self.path] if self.path else [])

    def plot(
        self, path: str | Path, X: Any = None, y: Any = None, *, axes: Sequence[str | int] = ()
    ) -> None:
        """Draw the regions, with any rows. Beyond two features, a slice along these two."""
        from smnn_compile.plot import figures, regions

        figures.check_can_draw(Path(path))
        self._own_net()
        rows = None if X is None else data.as_rows(X, self.features)
        if y is not None:
            k, number = len(self.classes) - 1, {name: i for i, name in enumerate(self.classes)}
            y = np.array([number.get(name, k) for name in self._labels(X, y, rows).tolist()], int)
        regions.draw(self, Path(path), rows, y, axes)

    def _labels(self, X: Any, y: Any, rows: np.ndarray | None) -> np.ndarray:
        labels = data.as_labels(X[y] if isinstance(y, str) else y)
        count = 0 if rows is None else len(rows)
        if len(labels) != count:
            raise InputError(f"X has {count:,} rows, but y has {len(labels):,} labels.")
        return labels

    def _own_net(self) -> "Net":
        from smnn_compile.definition import digest

        if digest(self.content) != self.definition.onnx_digest:
            raise InputError("The file does not match its definition. Build the two again.")
        return self.definition.net

    @cached_property
    def definition(self) -> "Definition":
        from smnn_compile.definition import decode

        if not isinstance(self._source, Path):
            return self._source
        path = files.definition_path(self._source)
        if not path.is_file():
            raise InputError(
                f"The definition {path} is missing. `build` writes it beside the model."
            )
        return decode(path.read_bytes(), str(path))

    @cached_property
    def graph(self) -> Graph:
        return optimize(self.definition.net.lower())

    def runner(self, runtime: str = "onnxruntime") -> runtimes.Runner:
        if runtime == "onnxruntime":
            return self._run
        return self._batched(runtimes.other_runtime(runtime, self.content, self.dtype))

    def _batched(self, runner: runtimes.Runner) -> runtimes.Runner:
        return runtimes.batched(runner, self.metadata["row_bytes"], self.dtype)

    @cached_property
    def _run(self) -> runtimes.Runner:
        session = self._session
        return self._batched(lambda X: session.run(None, {"X": X}))

    @cached_property
    def _names(self) -> np.ndarray:
        return np.array(self.classes, object)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.content, self._source), {"report": self.report}
