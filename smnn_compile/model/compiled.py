"""A compiled model: one ONNX file, and what can be done with it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from smnn_compile import data
from smnn_compile.contract import promise
from smnn_compile.contract.options import C_RUNTIMES
from smnn_compile.errors import InputError
from smnn_compile.model import evaluation
from smnn_compile.nets.lines.verdicts import verdicts
from smnn_compile.rounding.errstate import default_errstate
from smnn_compile.storage import files, metadata, pair
from smnn_compile.targets import running
from smnn_compile.targets.onnx import runtimes
from smnn_compile.targets.onnx.tensors import Schedule, interpret, to_text
from smnn_compile.version import VERSION

# These wait until they are needed, so that `load` and `predict` import neither SciPy nor onnx.
if TYPE_CHECKING:
    from smnn_compile.export.firmware import Firmware
    from smnn_compile.model.definition import Definition
    from smnn_compile.model.explanation import Explainer, Explanation
    from smnn_compile.nets.net import Net
    from smnn_compile.verify.checks import Verification
    from smnn_compile.verify.oracle import Oracle


class _Unpacked(NamedTuple):
    label: np.ndarray  # int64 [N], indices into `Model.classes`
    probabilities: np.ndarray  # [N, k+1]
    evidence: np.ndarray | None = None  # [N, k], from a line net


class Outputs(_Unpacked):
    """It unpacks as three fields. A file built with `explain` gives two more, by name."""

    guess: np.ndarray | None = None  # int64 [N], the class before the band
    margin: np.ndarray | None = None  # [N]

    @classmethod
    def of(cls, named: running.Outputs) -> "Outputs":
        outputs = cls(named["label"], named["probabilities"], named.get("evidence"))
        outputs.guess, outputs.margin = named.get("guess"), named.get("margin")
        return outputs

    @property
    def verdict(self) -> np.ndarray:
        """For each row of a line net: "convincing", "imagined" or "undecided"."""
        if self.evidence is None:
            raise InputError("Only a line net gives verdicts. Build one with --net lines.")
        return verdicts(self.label, self.evidence)


@default_errstate
def load(path: str | Path) -> "Model":
    """Open an ONNX file that smnn-compile built, and that is still as it was built."""
    try:
        return Model(*pair.read(Path(path)))
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from error
    except InputError as error:
        raise type(error)(f"Cannot open {path}: {error}.") from error


class Model:
    """Made by `build` or `load`."""

    def __init__(self, content: bytes, source: "Definition | pair.Origin") -> None:
        self.content, self._source = content, source
        origin = source if isinstance(source, pair.Origin) else None
        pair.check_intact(content, origin)
        self.path = origin.path if origin else None
        self._mode = origin.mode if origin else files.ANY_MODE
        self._session = runtimes.onnxruntime_session(content)
        self.metadata = metadata.decode(runtimes.properties(self._session))
        if isinstance(self._session.get_inputs()[0].shape[0], int):
            raise InputError("it is an exported copy with a pinned batch. Use the original")
        # The last class is the name for unknown.
        self.classes: tuple[str, ...] = tuple(self.metadata["classes"])
        self.features: tuple[str, ...] = tuple(self.metadata["features"])
        self.radius: float = self.metadata["radius"]
        self.norm = float(self.metadata["norm"])
        # By feature, or None. With tolerances the radius is 2, in multiples of them.
        self.tolerance: dict[str, float] | None = self.metadata.get("tolerance")
        ranges = self.metadata.get("range")
        self.range: dict[str, promise.Range] | None = ranges and {
            name: (low, high) for name, (low, high) in ranges.items()
        }
        # The words of each categorical column, in the order of their indices.
        self.categories: dict[str, tuple[str, ...]] = {
            name: tuple(words) for name, words in self.metadata.get("categories", {}).items()
        }
        self.gaps: tuple[str, ...] = tuple(self.metadata.get("gaps", ()))  # these accept NaN
        self.dtype: str = self.metadata["dtype"]
        self.outputs = tuple(output.name for output in self._session.get_outputs())
        # What `build` found out about the data. It is not stored.
        self.report: dict[str, Any] = {}

    @default_errstate
    def run(self, X: Any) -> Outputs:
        """The file's own outputs, for an array or a data frame."""
        return Outputs.of(self._run(self._rows(X)))

    def predict(self, X: Any) -> np.ndarray:
        """The name of each row's class, or `classes[-1]` for unknown."""
        return np.asarray(self._names[self.run(X).label])

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.run(X).probabilities

    @default_errstate
    def explain(self, X: Any) -> "Explanation":
        """Each row's guess, margin and rival, the columns that matter, and why it is unknown."""
        return self.explainer(self._rows(X))

    @default_errstate
    def evaluate(self, X: Any, y: Any) -> evaluation.Evaluation:
        """Count right, unknown and wrong. `y` is the labels, or the name of their column."""
        rows = self._rows(X)
        return self.evaluate_blocks([data.Rows(rows, self._labels(X, y, rows))])

    @default_errstate
    def evaluate_blocks(self, blocks: Iterable[data.Rows]) -> evaluation.Evaluation:
        answers = ((self._run(rows.X)["label"], np.asarray(rows.labels)) for rows in blocks)
        return evaluation.evaluate(self.classes, answers)

    def read(
        self, path: str | Path, selection: data.Selection, *, labelled: bool = False
    ) -> Iterator[data.Rows]:
        """Stream a file's rows, with their columns matched to the model's features."""
        layout = self.metadata["layout"]
        blocks = default_errstate(data.read_rows)(
            path, self.features, layout, selection, labelled=labelled, categories=self.categories
        )
        return iter(default_errstate(lambda: next(blocks, None)), None)

    @default_errstate
    def verify(self, X: Any = None, *, runtime: str = "onnxruntime") -> "Verification":
        """Check the file against its definition, on X and on probes, and attack its promise."""
        return self.verify_blocks([] if X is None else [self._rows(X)], runtime)

    @default_errstate
    def verify_blocks(self, blocks: Iterable[np.ndarray], runtime: str) -> "Verification":
        from smnn_compile.targets.onnx.emit import holds_graph
        from smnn_compile.verify.checks import THOROUGH, Verification, check
        from smnn_compile.verify.claims import misstated

        net = self.definition.net
        if self.definition.net_digest != self.metadata.get("definition"):
            return Verification(["The file was not built from this definition."])
        if problems := misstated(self.metadata, net.space, net.k):
            return Verification(problems)
        try:
            if runtime in C_RUNTIMES:
                result = self.firmware(integer=runtime == "c-integer").check(blocks, THOROUGH)
            else:
                graph = self.graph
                runners = {
                    runtime: self.runner(runtime),
                    "the IR's interpreter": self._batched(lambda X: interpret(graph, X)),
                }
                result = check(self.content, self.oracle, runners, blocks, THOROUGH)
        except running.RunError as error:
            result = Verification([str(error)])
        if files.digest(self.content) != self.definition.onnx_digest:
            result.problems.insert(0, "The file has been altered since it was built.")
        tied = holds_graph(self.content, self.graph)
        # Another release schedules the same net in its own way, so its graph can only be sampled.
        if not tied and self.metadata.get("release") == VERSION:
            result.problems.append("The file's graph is not the one that its definition gives.")
        result.certified = tied and result.holds
        return result

    def inspect(self) -> dict[str, Any]:
        """The file's metadata, its size and its promise, and whether it holds training rows."""
        return self.metadata | {
            "bytes": len(self.content),
            "promise": promise.describe(self.metadata),
            "holds_training_rows": metadata.holds_rows(self.metadata),
        }

    @default_errstate
    def ir(self, *, scheduled: bool = False) -> str:
        """The net as equations. With `scheduled`, the plain ops that compute them."""
        from smnn_compile.ir import text
        from smnn_compile.kinds import to_ir
        from smnn_compile.targets.onnx.emit import holds_graph

        net = self._own_net()
        if not scheduled:
            return text.to_text(to_ir(net))
        if holds_graph(self.content, self.graph):
            return to_text(self.graph)
        return (
            "# This is what the definition gives. The file holds a different graph, which may "
            f"compute something else.\n{to_text(self.graph)}"
        )

    @default_errstate
    def save(self, path: str | Path) -> None:
        """Write the ONNX file and, beside it, its definition."""
        from smnn_compile.model.definition import encode

        self._own_net()
        source = self._source
        beside = source.definition_bytes() if isinstance(source, pair.Origin) else encode(source)
        pair.write(Path(path), self.content, beside, self._mode)

    @default_errstate
    def export(
        self,
        folder: str | Path,
        *,
        batch: int | None = None,
        c: str | None = None,
        integer: bool = False,
        force: bool = False,
    ) -> list[Path]:
        """Write the model, its description, test vectors and callers. `batch` pins the rows.

        With `c`, write only C source and its header, under that name, in floats or in integers.
        `force` replaces files that no export wrote, or that were changed.
        """
        from smnn_compile.export import folder as layout
        from smnn_compile.export.pinning import pinned
        from smnn_compile.export.vectors import choose_vectors
        from smnn_compile.export.writing import write

        layout.check_options(batch, c, integer)
        self._own_net()
        if c is not None:
            named = self.firmware(c, integer=integer).checked_files()
        else:
            vectors, content = choose_vectors(self.oracle, self._run), self.content
            if batch is not None:
                content = pinned(self.graph, runtimes.properties(self._session), vectors, batch)
            named = layout.contents(content, self.metadata, vectors, batch)
        inputs = [self.path] if self.path else []
        return write(Path(folder), named, inputs, mode=self._mode, force=force)

    @default_errstate
    def plot(
        self, path: str | Path, X: Any = None, y: Any = None, *, axes: Sequence[str | int] = ()
    ) -> None:
        """Draw the regions, with any rows. Beyond two features, a slice along these two."""
        from smnn_compile.kinds import kind_of
        from smnn_compile.plot import figures, regions

        figures.check_can_draw(Path(path))
        net = self._own_net()
        rows = None if X is None else self._rows(X)
        if y is not None:
            number = evaluation.class_numbers(self.classes)
            y = np.array(
                [number.get(name, net.k) for name in self._labels(X, y, rows).tolist()], int
            )
        regions.draw(
            regions.Subject(net.space, self._run, self.metadata, kind_of(net).skeleton(net)),
            Path(path),
            rows,
            y,
            axes,
        )

    def _rows(self, X: Any) -> np.ndarray:
        return data.as_rows(X, self.features, self.categories)

    def _labels(self, X: Any, y: Any, rows: np.ndarray | None) -> np.ndarray:
        labels = data.as_labels(y, X)
        count = 0 if rows is None else len(rows)
        if len(labels) != count:
            raise InputError(f"X has {count:,} rows, but y has {len(labels):,} labels.")
        return labels

    def _own_net(self) -> "Net":
        recorded = self.definition.onnx_digest, self.definition.net_digest
        if recorded != (files.digest(self.content), self.metadata.get("definition")):
            raise InputError("The file does not match its definition. Build the two again.")
        return self.definition.net

    @cached_property
    @default_errstate
    def definition(self) -> "Definition":
        from smnn_compile.model.definition import decode

        if not isinstance(source := self._source, pair.Origin):
            return source
        return decode(source.definition_bytes(), str(pair.definition_path(source.path)))

    @cached_property
    @default_errstate
    def graph(self) -> Schedule:
        """Today's schedule of the net."""
        from smnn_compile.kinds import to_ir
        from smnn_compile.targets.onnx.schedule import schedule

        return schedule(to_ir(self.definition.net))

    @cached_property
    @default_errstate
    def oracle(self) -> "Oracle":
        from smnn_compile.kinds import oracle_of

        return oracle_of(self.definition.net)

    @cached_property
    @default_errstate
    def explainer(self) -> "Explainer":
        """It takes rows as the file does."""
        from smnn_compile.kinds import explaining, kind_of, to_ir
        from smnn_compile.model.explanation import Explainer
        from smnn_compile.targets.onnx.emit import emit
        from smnn_compile.targets.onnx.schedule import schedule

        net, run = self._own_net(), self._run
        if not net.explains:
            graph = schedule(to_ir(explaining(net)))
            session = runtimes.onnxruntime_session(emit(graph, {}))
            twin = running.batched(runtimes.in_session(session), graph.row_bytes, self.dtype)

            def run(X: np.ndarray) -> running.Outputs:
                # The twin's band is a few roundings wider, so the label is the file's own.
                label, found = self._run(X)["label"], twin(X)
                guess = np.where(label < net.k, label, found["guess"])
                margin = found["margin"] * (guess == found["guess"])
                return {"label": label, "guess": guess, "margin": margin}

        return Explainer(net.space, self.classes, self.features, run, kind_of(net).rivals(net))

    @default_errstate
    def runner(self, runtime: str = "onnxruntime") -> running.Runner:
        if runtime == "onnxruntime":
            return self._run
        if runtime in C_RUNTIMES:
            return self.firmware(integer=runtime == "c-integer").compile()
        return self._batched(
            runtimes.other_runtime(runtime, self.content, self.dtype, self.outputs)
        )

    @default_errstate
    def firmware(self, name: str = "model", *, integer: bool = False) -> "Firmware":
        from smnn_compile.export.firmware import Firmware

        return Firmware(self.definition.net, self.metadata, self._run, name, integer)

    def _batched(self, runner: running.Runner) -> running.Runner:
        return running.batched(runner, self.metadata["row_bytes"], self.dtype)

    @cached_property
    def _run(self) -> running.Runner:
        return self._batched(runtimes.in_session(self._session))

    @cached_property
    def _names(self) -> np.ndarray:
        return np.array(self.classes, object)

    def __repr__(self) -> str:
        shape = f"{len(self.features):,} features, {len(self.classes) - 1:,} classes"
        return f"<Model: {self.metadata['net']}, {shape}, {len(self.content):,} bytes>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.content, self._source), {"report": self.report}
