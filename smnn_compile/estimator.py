"""A scikit-learn estimator over `build`. It needs scikit-learn, which is an extra."""

import traceback
import warnings
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

try:
    from sklearn import metrics
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.pipeline import Pipeline
    from sklearn.utils import (
        _safe_indexing,
        assert_all_finite,
        check_consistent_length,
        column_or_1d,
    )
    from sklearn.utils.class_weight import compute_sample_weight
    from sklearn.utils.metadata_routing import MetadataRequest
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("The estimator needs: pip install 'smnn-compile[sklearn]'") from error

from smnn_compile import data, kinds
from smnn_compile.compiler.pipeline import compile_dataset
from smnn_compile.contract.options import Options
from smnn_compile.model import Model
from smnn_compile.nets.net import on_exact_inputs
from smnn_compile.rounding.errstate import default_errstate
from smnn_compile.targets.onnx.schedule import schedule
from smnn_compile.targets.onnx.tensors import interpret
from smnn_compile.targets.running import Runner, batched

_RATES = {
    "f1": metrics.f1_score,
    "precision": metrics.precision_score,
    "recall": metrics.recall_score,
}
METRICS = (
    "accuracy",
    "balanced_accuracy",
    *(rate + average for rate in _RATES for average in ("", "_macro", "_micro", "_weighted")),
)


class RobustClassifier(ClassifierMixin, BaseEstimator):
    """A classifier whose *answers* never give two inputs within `radius` two different classes,
    or, with `tolerance`, two readings of one true input. That holds between rows with the same
    categories and the same gaps. With neither it makes no promise.

    Where it has no answer, `predict` returns `unknown_`, which is in no class: "unknown" for text
    labels, and for numbers -1, or one below the least class. Pass `unknown` to choose it. With
    `abstain=False` it guesses there instead, for tools that need a class for every row. A guess has
    no promise, and `score` and `scorer` count it as a miss.

    X may be a data frame with text columns and gaps. `class_weight` is scikit-learn's, and the
    other parameters are the options of `smnn_compile.build`. After `fit`, `model_` is the compiled
    model, which never guesses: `model_.save("model.onnx")`. It has none of a pipeline's steps.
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
        class_weight: Any = None,
        abstain: bool = True,
        unknown: Any = None,
    ) -> None:
        for name, value in list(locals().items()):
            if value is not self:
                setattr(self, name, value)

    @default_errstate
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> "RobustClassifier":
        """Rows of weight 0 are left out, and rows that agree in `groups` are held out together.
        The build's warnings are raised as `UserWarning`."""
        X, y = self._checked(X, reset=True), column_or_1d(y, warn=True)
        check_consistent_length(X, y, groups)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if self.unknown in self.classes_.tolist():
            raise ValueError(f"unknown={self.unknown!r} is one of the classes. Choose another.")
        names = data.as_labels(self.classes_)
        if len(set(names)) < len(names):
            raise ValueError("Two classes differ only in spaces or Unicode form. Rename one.")
        weights = self._weights(y, codes, sample_weight)
        self._prior = np.bincount(codes, weights) / weights.sum()
        kept = np.flatnonzero(weights)
        if len(kept) < len(y):
            X = _safe_indexing(X, kept)
        self._headings = _headings(X)
        # Listing every column keeps one that looks like an id, as scikit-learn's users expect.
        selection = data.Selection(features=data.column_keys(range(1, X.shape[1] + 1)))
        dataset = data.as_dataset(X, names[codes[kept]], selection)
        dataset = replace(dataset, weights=weights[kept] if np.ptp(weights[kept]) else None)
        if groups is not None:
            dataset = replace(dataset, groups=_groups(groups).take(kept))
        self.model_ = compile_dataset(dataset, self._options())
        self._columns = [names.tolist().index(name) for name in dataset.classes]
        least = self.classes_.tolist()[0]
        default = self.model_.classes[-1] if isinstance(least, str) else min(-1, least - 1)
        self.unknown_ = default if self.unknown is None else self.unknown
        for warning in self.model_.report["warnings"]:
            warnings.warn(warning, stacklevel=3)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class. Where the model has no answer: `unknown_`, or else a guess."""
        rows = self._rows(X)
        labels = self._labels(rows)
        if not self.abstain and (labels < 0).any():
            labels[labels < 0] = self._shares(rows[labels < 0]).argmax(axis=1)
        if (labels >= 0).all():
            return np.asarray(self.classes_[labels])
        if _in_hard_vote():
            raise ValueError(
                "Hard voting needs a class for every row, and some are unknown. "
                "Use abstain=False, whose guesses have no promise."
            )
        mixed = isinstance(self.unknown_, str) != isinstance(self.classes_[0], str)
        names = np.array([*self.classes_.tolist(), self.unknown_], object if mixed else None)
        return np.asarray(names[labels])

    def predict_proba(self, X: Any) -> np.ndarray:
        """The scores before the band, which sum to 1. A row that is outside, or has a bad cell,
        gets the classes' shares of the training rows."""
        return self._shares(self._rows(X))

    def answered(self, X: Any) -> np.ndarray:
        """Whether the model answers each row, so that the promise covers its class."""
        return self._labels(self._rows(X)) >= 0

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are answered, and right. A lucky guess does not count."""
        truth, labels = self._numbered(X, y)
        return float(np.average(truth == labels, weights=sample_weight))

    def _numbered(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """The true classes and the answers, as places in `classes_`, with -1 for unknown. True
        classes that the model lacks are numbered after its own."""
        labels = self._labels(self._rows(X))
        check_consistent_length(labels, y)
        number = {label: i for i, label in enumerate(self.classes_.tolist())}
        truth = [number.setdefault(label, len(number)) for label in column_or_1d(y).tolist()]
        return np.array(truth), labels

    def _labels(self, rows: np.ndarray) -> np.ndarray:
        """The file's own answers, as places in `classes_`, with -1 for unknown."""
        return np.asarray(np.append(self._columns, -1)[self.model_.runner()(rows)["label"]])

    def _shares(self, rows: np.ndarray) -> np.ndarray:
        k = len(self._columns)
        outputs = self.model_.runner()(rows)
        answered, scores = outputs["label"] < k, outputs["probabilities"].astype(float)
        if not answered.all():
            scores[~answered] = _without_band(self.model_)(rows[~answered])["probabilities"]
        shares = np.zeros((len(rows), len(self.classes_)))
        shares[:, self._columns] = scores[:, :k]
        shares[~shares.any(axis=1)] = self._prior
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def _rows(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X, model = self._checked(X, reset=False), self.model_
        if headings := _headings(X):
            # scikit-learn compares only headings that are text, and else goes by position.
            if set(headings) == set(self._headings):
                headings = self._headings
            elif self._headings and not hasattr(self, "feature_names_in_"):
                raise ValueError("X needs the same column names as in fit.")
            X = {name: X[heading] for name, heading in zip(model.features, headings, strict=True)}
        elif model.categories:
            # The cells are the categories themselves, as in `fit`, and never their indices.
            X = dict(zip(model.features, X.T, strict=True))
        return data.as_rows(X, model.features, model.categories, model.unused)

    def _checked(self, X: Any, reset: bool) -> Any:
        """A frame, or an array with text, stays as it is."""
        text = getattr(X, "dtype", None) == np.dtype(object) and str in set(map(type, X.flat))
        as_it_is = hasattr(X, "columns") or text
        return validate_data(
            self, X, reset=reset, skip_check_array=as_it_is, ensure_all_finite=False
        )

    def _weights(self, y: np.ndarray, codes: np.ndarray, sample_weight: Any) -> np.ndarray:
        balanced = self.class_weight == "balanced"
        weights = compute_sample_weight(None if balanced else self.class_weight, y)
        if sample_weight is not None:
            if np.shape(given := np.asarray(sample_weight, float)) not in ((), y.shape):
                raise ValueError(f"sample_weight needs the shape {y.shape}, not {given.shape}.")
            weights = weights * given
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise ValueError("The weights must be finite, not negative, and not all zero.")
        if balanced:
            totals = np.bincount(codes, weights)
            weights = weights * totals[totals > 0].mean() / np.where(totals, totals, 1)[codes]
        return np.asarray(weights)

    def _options(self) -> Options:
        options = self.get_params()
        del options["unknown"], options["abstain"], options["class_weight"]
        if options["radius"] is None and options["tolerance"] is None:
            options["radius"] = 0.0
        return Options.given(**options)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _groups(values: Any) -> data.Groups:
    names, of_row = np.unique(data.as_labels(values), return_inverse=True)
    if "" in names:
        raise ValueError("groups needs a value for every row.")
    return data.Groups("group", tuple(names.tolist()), of_row)


def _headings(X: Any) -> list[Any]:
    """A frame's or an Arrow table's names for its columns. An array has none."""
    return list(X.column_names if hasattr(type(X), "column_names") else getattr(X, "columns", ()))


def _in_hard_vote() -> bool:
    """A vote tells its members nothing, and fails on unknown only after they have returned."""
    callers = (frame.f_code.co_qualname for frame, _ in traceback.walk_stack(None))
    return "VotingClassifier.predict" in callers


def scorer(metric: str = "accuracy", *, pos_label: Any = None) -> Any:
    """For `scoring=`: one of `METRICS`, on the model's answers only, so unknown is a miss.

    It scores a `RobustClassifier`, or a pipeline that ends in one. "f1", "precision" and "recall"
    are those of `pos_label`, which by default is the second of two classes.
    """
    if metric not in METRICS:
        raise ValueError(f"The metric must be one of {', '.join(METRICS)}, not {metric!r}.")
    return _Scorer(metric, pos_label)


@dataclass(eq=False)
class _Scorer:
    """What scikit-learn asks of a scorer, to pass it weights with or without metadata routing."""

    metric: str
    pos_label: Any
    weight_request: bool | str | None = True

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        metric, pos_label = self.metric, self.pos_label
        while isinstance(estimator, Pipeline):
            X = estimator[:-1].transform(X) if len(estimator) > 1 else X
            estimator = estimator[-1]
        if not isinstance(estimator, RobustClassifier):
            raise TypeError("This scorer needs a RobustClassifier, or a pipeline that ends in one.")
        if estimator.model_.radius == 0:
            warnings.warn(
                "A model of radius 0 makes no promise, and so tends to score best. Search only "
                "among radii that you can accept.",
                stacklevel=2,
            )
        truth, labels = estimator._numbered(X, y)
        same = {"accuracy": "recall_micro", "balanced_accuracy": "recall_macro"}
        rate, _, average = same.get(metric, metric).partition("_")
        classes = np.unique(truth) if metric in same else np.union1d(truth, labels[labels >= 0])
        if not average:
            known = estimator.classes_.tolist()
            if pos_label not in known and (pos_label is not None or len(known) != 2):
                raise ValueError(f"Give one of the classes as pos_label, or use {metric}_macro.")
            classes = np.array([1 if pos_label is None else known.index(pos_label)])
        how = {"average": average or "macro", "sample_weight": sample_weight, "zero_division": 0}
        return float(_RATES[rate](truth, labels, labels=classes, **how))

    def set_score_request(self, *, sample_weight: bool | str | None) -> "_Scorer":
        self.weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        request = MetadataRequest(owner="scorer")
        request.score.add_request(param="sample_weight", alias=self.weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        return True


@lru_cache(maxsize=4)
@default_errstate
def _without_band(model: Model) -> Runner:
    """The same net at radius 0."""
    graph = schedule(kinds.to_ir(on_exact_inputs(model.definition.net, radius=0.0)))
    return batched(partial(interpret, graph), graph.row_bytes, model.dtype)
