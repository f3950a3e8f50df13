"""A scikit-learn estimator over `build`. It needs scikit-learn, which is an extra."""

from typing import Any

import numpy as np

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("The estimator needs: pip install 'smnn-compile[sklearn]'") from error

from smnn_compile import data
from smnn_compile.compiler import build


class RobustClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that never gives two inputs within `radius` two different classes, or, with
    `tolerance`, two readings of one true input. With neither it makes no promise.

    Where it does not know, `predict` returns `unknown_`, which is in no class and has the labels'
    type, so that scorers count it as a miss: "unknown" for text labels, and for numbers -1, or one
    below the least class. Pass `unknown` to choose it. `predict_proba` has a column for each of
    `classes_`, and what a row lacks of 1 is the probability of unknown.

    The other parameters are the options of `smnn_compile.build`. After `fit`, `model_` is the
    compiled model: `model_.save("model.onnx")`.
    """

    def __init__(
        self,
        radius: float | None = None,
        *,
        tolerance: Any = None,
        range: Any = None,
        scale: str | None = None,
        norm: float | str | None = None,
        dtype: str = "float32",
        seed: int = 0,
        net: str = "simplicial",
        complex: str = "auto",
        vertices: int | str = "auto",
        form: str = "auto",
        subdivisions: int | None = None,
        width: int | None = None,
        parallels: bool = False,
        epochs: int | None = None,
        balance: bool = False,
        explain: bool = False,
        effort: float = 1.0,
        unknown: Any = None,
    ) -> None:
        for name, value in list(locals().items()):
            if value is not self:
                setattr(self, name, value)

    def fit(self, X: Any, y: Any) -> "RobustClassifier":
        X, y = validate_data(self, X, y)
        check_classification_targets(y)
        options = self.get_params()
        unknown = options.pop("unknown")
        if options["radius"] is None and options["tolerance"] is None:
            options["radius"] = 0.0
        self.classes_, codes = np.unique(y, return_inverse=True)
        names = data.as_labels(self.classes_)
        if len(set(names)) < len(names):
            raise ValueError("Two classes differ only in spaces or Unicode form. Rename one.")
        if hasattr(self, "feature_names_in_"):
            # Naming every column keeps one that looks like an id, as scikit-learn's users expect.
            options["features"] = [str(i + 1) for i in range(X.shape[1])]
            X = dict(zip(self.feature_names_in_, X.T, strict=True))
        self.model_ = build(X, names[codes], **options)
        self._columns = [self.model_.classes.index(name) for name in names]
        self.unknown_ = self._default_unknown() if unknown is None else unknown
        if self.unknown_ in self.classes_.tolist():
            raise ValueError(f"unknown={self.unknown_!r} is one of the classes. Choose another.")
        return self

    def predict(self, X: Any) -> np.ndarray:
        label = self._run(X).label
        mixed = isinstance(self.unknown_, str) != isinstance(self.classes_[0], str)
        answers = [*self.classes_[np.argsort(self._columns)].tolist(), self.unknown_]
        return np.asarray(np.array(answers, object if mixed else None)[label])

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.asarray(self._run(X).probabilities[:, self._columns])

    def _run(self, X: Any) -> Any:
        check_is_fitted(self)
        return self.model_.run(validate_data(self, X, reset=False, ensure_all_finite=False))

    def _default_unknown(self) -> Any:
        least = self.classes_.tolist()[0]
        return self.model_.classes[-1] if isinstance(least, str) else min(-1, least - 1)
