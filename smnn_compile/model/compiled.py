"""A compiled model: one ONNX file, and what can be done with it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from smnn_compile import data
from smnn_compile.contract import promise
from smnn_compile.errors import InputError
from smnn_compile.model import evaluation
from smnn_compile.model.definition import Definition
from smnn_compile.model.file import ModelFile
from smnn_compile.model.outputs import Outputs
from smnn_compile.model.reasons import by_reason, why_unknown
from smnn_compile.rounding.errstate import default_errstate
from smnn_compile.storage import files, metadata, pair
from smnn_compile.targets.onnx.tensors import to_text

# These wait until they are needed, so that `load` and `predict` import neither SciPy nor onnx.
if TYPE_CHECKING:
    from smnn_compile.model.explanation import Explainer, Explanation
    from smnn_compile.verify.checks import Verification


@default_errstate
def load(path: str | Path) -> "Model":
    """Open an ONNX file that smnn-compile built, and that is still as it was built."""
    path = Path(path)
    try:
        content, stored, mode = pair.read(path)
        definition = Definition(stored, str(pair.definition_path(path)))
        return Model(content, definition, path.absolute(), mode)
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from error
    except InputError as error:
        raise type(error)(f"Cannot open {path}: {error}.") from error


class Model(ModelFile):
    """Made by `build` or `load`."""

    def __init__(
        self,
        content: bytes,
        definition: Definition,
        path: Path | None = None,
        mode: int = files.ANY_MODE,
    ) -> None:
        super().__init__(content, definition, path, mode)
        # The last class is the name for unknown.
        self.classes: tuple[str, ...] = tuple(self.metadata["classes"])
        self.features: tuple[str, ...] = tuple(self.metadata["features"])
        self.radius: float = self.metadata["radius"]
        self.norm = float(self.metadata["norm"])
        # By feature, or None. With tolerances the radius is 2, in multiples of them.
        self.tolerance: dict[str, float | str] | None = self.metadata.get("tolerance")
        ranges = self.metadata.get("range")
        self.range: dict[str, promise.Range] | None = ranges and {
            name: (low, high) for name, (low, high) in ranges.items()
        }
        # The words of each categorical column, in the order of their indices.
        self.categories: dict[str, tuple[str, ...]] = {
            name: tuple(words) for name, words in self.metadata.get("categories", {}).items()
        }
        self.gaps: tuple[str, ...] = tuple(self.metadata.get("gaps", ()))  # these accept NaN
        self.unused: tuple[str, ...] = tuple(self.metadata.get("unused", ()))  # these have no say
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
        """Count right, wrong and unknown, and why. `y` is the labels, or their column's name."""
        return self.evaluate_blocks([self._labelled(X, y)])

    @default_errstate
    def evaluate_blocks(self, blocks: Iterable[data.Rows]) -> evaluation.Evaluation:
        causes: Counter[tuple[str, int]] = Counter()

        def answers(rows: data.Rows) -> tuple[np.ndarray, np.ndarray]:
            labels = self._run(rows.X)["label"]
            if len(unknown := rows.X[labels == len(self.classes) - 1]):
                reasons, columns = why_unknown(self.metadata, self.space_if_known, unknown)
                causes.update(zip(reasons.tolist(), columns.tolist(), strict=True))
            return labels, np.asarray(rows.labels)

        counts = evaluation.evaluate(self.classes, map(answers, blocks))
        return replace(counts, reasons=by_reason(causes, self.features))

    def read(
        self, paths: data.Paths, selection: data.Selection, *, labelled: bool = False
    ) -> Iterator[data.Rows]:
        """Stream the files' rows, with their columns matched to the model's features."""
        known = self.features, self.metadata["layout"], selection
        blocks = data.read_rows(
            paths, *known, labelled=labelled, categories=self.categories, unused=self.unused
        )
        # A generator runs in its caller's error state, so that is set for each block.
        return iter(default_errstate(lambda: next(blocks, None)), None)

    @default_errstate
    def verify(self, X: Any = None, *, runtime: str = "onnxruntime") -> "Verification":
        """Prove the file, and check it against its definition, on X and on probes."""
        return self.verify_blocks([] if X is None else [self._rows(X)], runtime)

    @default_errstate
    def verify_blocks(self, blocks: Iterable[np.ndarray], runtime: str) -> "Verification":
        from smnn_compile.model.verification import verify

        return verify(self, blocks, runtime)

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

        net = self.own_net()
        if not scheduled:
            return text.to_text(to_ir(net))
        if holds_graph(self.content, self.graph):
            return to_text(self.graph)
        return (
            "# This is what the definition gives. The file holds a different graph, which may "
            f"compute something else.\n{to_text(self.graph)}"
        )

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
        self.own_net()
        if c is not None:
            named = self.firmware(c, integer=integer).checked_files()
        else:
            vectors = choose_vectors(self.oracle, self.runner())
            content = self.content
            if batch is not None:
                content = pinned(self.graph, self.properties, vectors, batch)
            named = layout.contents(content, self.metadata, vectors, batch)
        inputs = [self.path] if self.path else []
        return write(Path(folder), named, inputs, mode=self.mode, force=force)

    @default_errstate
    def plot(
        self,
        path: str | Path,
        X: Any = None,
        y: Any = None,
        *,
        axes: str | Sequence[str | int] = (),
        curves: bool = False,
    ) -> None:
        """Draw the regions, with any rows. Beyond two features, a slice along the two `axes`.

        With `curves`, draw each column's curve instead.
        """
        rows = None
        if y is not None:
            rows = self._labelled([] if X is None else X, y)
        elif X is not None:
            rows = data.Rows(self._rows(X), None)
        self.plot_rows(Path(path), rows, axes, curves)

    @default_errstate
    def plot_rows(
        self, path: Path, rows: data.Rows | None, axes: str | Sequence[str | int], curves: bool
    ) -> None:
        from smnn_compile.kinds import kind_of
        from smnn_compile.plot import figures, regions
        from smnn_compile.plot.curves import draw as draw_curves

        figures.check_can_draw(path)
        net = self.own_net()
        X, labels = (rows.X, rows.labels) if rows else (None, None)
        if curves:
            found = kind_of(net).curves(net)
            if found is None or net.space.indicators.all():
                raise InputError("This model has no curves: its columns are straight.")
            draw_curves(found, net.space, self.features, path, X)
            return
        number = evaluation.class_numbers(self.classes)
        y = None if labels is None else np.array([number.get(c, net.k) for c in labels], int)
        subject = regions.Subject(net.space, self._run, self.metadata, kind_of(net).skeleton(net))
        regions.draw(subject, path, X, y, data.column_keys(axes))

    def _rows(self, X: Any) -> np.ndarray:
        return data.as_rows(X, self.features, self.categories, self.unused)

    def _labelled(self, X: Any, y: Any) -> data.Rows:
        rows, labels = self._rows(X), data.as_labels(y, X)
        if len(labels) != len(rows):
            raise InputError(f"X has {len(rows):,} rows, but y has {len(labels):,} labels.")
        return data.Rows(rows, labels)

    @cached_property
    @default_errstate
    def explainer(self) -> "Explainer":
        """It takes rows as the file does."""
        from smnn_compile.model.explanation import Explainer

        return Explainer(self.own_net(), self.metadata, self._run)

    @cached_property
    def _names(self) -> np.ndarray:
        return np.array(self.classes, object)

    def __repr__(self) -> str:
        shape = f"{len(self.features):,} features, {len(self.classes) - 1:,} classes"
        return f"<Model: {self.metadata['net']}, {shape}, {len(self.content):,} bytes>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.content, self.definition, self.path, self.mode), {"report": self.report}
