import dataclasses

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score

from smnn_compile.estimator import RobustClassifier
from smnn_compile.options import Options
from tests.support import iris


def test_it_has_every_option_of_build_with_its_default():
    defaults = RobustClassifier().get_params()
    assert defaults.pop("unknown") is None
    assert defaults.keys() == dataclasses.asdict(Options()).keys()
    assert Options.given(**defaults) == Options()


def test_cross_validation_and_grid_search():
    estimator = RobustClassifier(0.1, complex="witness")
    assert cross_val_score(estimator, *iris(), cv=3, scoring="accuracy").mean() > 0.9
    search = GridSearchCV(estimator, {"radius": [0.1, 2.0], "vertices": ["all"]}, cv=3).fit(*iris())
    assert search.best_params_["radius"] == 0.1


@pytest.mark.parametrize(
    ("labels", "unknown"),
    [
        (["10", "9"], "unknown"),
        (["a", "unknown"], "(unknown)"),
        ([10, 9], -1),
        ([1, -1], -2),
        ([True, False], -1),
    ],
)
def test_unknown_is_in_no_class(labels, unknown):
    estimator = RobustClassifier(0.5).fit([[0], [2]], labels)
    assert estimator.predict([[0], [2], [1], [np.nan]]).tolist() == [*labels, unknown, unknown]
    expected = [estimator.classes_ == labels[0], [0, 0]]
    np.testing.assert_allclose(estimator.predict_proba([[0], [1]]), expected, atol=1e-6)


def test_a_frames_columns_are_all_kept_by_name():
    frame = pd.DataFrame({"id": np.arange(30), "size": np.arange(30) % 3 + 0.5})
    estimator = RobustClassifier(unknown="?").fit(frame, np.arange(30) // 15)
    assert estimator.model_.features == ("id", "size")
    assert estimator.predict(frame * 100)[-1] == "?"


def test_a_tolerance_may_be_given_alone():
    estimator = clone(RobustClassifier(tolerance=0.25, range=(0, None), vertices="all"))
    estimator.fit([[0], [2]], [0, 1])
    assert estimator.predict([[0.7], [0.8], [1.3]]).tolist() == [0, -1, 1]
    assert list(estimator.model_.range.values()) == [(0, None)]
