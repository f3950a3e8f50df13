import dataclasses

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from smnn_compile.contract.options import Options
from smnn_compile.estimator import RobustClassifier, scorer
from tests.support import iris, moons


def test_it_has_every_option_of_build_with_its_default():
    defaults = RobustClassifier().get_params()
    assert defaults.pop("unknown") is defaults.pop("class_weight") is None
    assert defaults.pop("abstain")
    assert defaults.keys() == dataclasses.asdict(Options()).keys()
    assert Options.given(**defaults) == Options()


def test_cross_validation_and_grid_search():
    estimator = RobustClassifier(0.1, vertices=6, effort=0.3)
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
    estimator = RobustClassifier(0.5, vertices="all").fit([[0], [2]], labels)
    assert estimator.predict([[0], [2], [1], [np.nan]]).tolist() == [*labels, unknown, unknown]
    assert estimator.classes_[estimator.predict_proba([[0], [2]]).argmax(1)].tolist() == labels


def test_a_frames_columns_are_all_kept_by_name():
    frame = pd.DataFrame({"id": np.arange(30), "size": np.arange(30) % 3 + 0.5})
    estimator = RobustClassifier(unknown="?", vertices=2, effort=0.1).fit(
        frame, np.arange(30) // 15
    )
    assert estimator.model_.features == ("id", "size")
    assert estimator.predict(frame * 100)[-1] == "?"


def test_a_tolerance_may_be_given_alone():
    estimator = clone(RobustClassifier(tolerance=0.25, range=(0, None), vertices="all", unknown=-1))
    estimator.fit([[0], [2]], [0, 1])
    assert estimator.predict([[0.7], [0.8], [1.3]]).tolist() == [0, -1, 1]
    assert list(estimator.model_.range.values()) == [(0, None)]


def test_scikit_learns_own_checks():
    # All rows stand in for the fit, which would take minutes here. Weights are tested below.
    unmet = {"check_class_weight_classifiers": "With all rows as vertices, each keeps its label."}
    unmet["check_sample_weight_equivalence_on_dense_data"] = "Repeated rows move the centre."
    estimator = RobustClassifier(vertices="all", complex="witness")
    check_estimator(estimator, expected_failed_checks=unmet, on_skip=None)


@pytest.mark.parametrize("options", [{"vertices": 8}, {"net": "lines"}, {"vertices": "all"}])
def test_it_guesses_in_the_band_and_says_where(options):
    X, y = moons(120, noise=0.05)
    estimator = RobustClassifier(0.5, effort=0.2, abstain=False, **options).fit(X, y)
    answered, guesses = estimator.answered(X), estimator.predict(X)
    assert 0 < answered.sum() < len(y)
    assert (guesses.astype(str) == estimator.model_.predict(X))[answered].all()
    assert estimator.score(X, y) == np.mean(answered & (guesses == y)) < np.mean(guesses == y)
    np.testing.assert_allclose(estimator.predict_proba([*X, [1e9, 0]]).sum(axis=1), 1)


def test_stock_scorers_give_numbers():
    X, y = moons(80, noise=0.05)
    scoring = ["f1", "precision", "recall", "roc_auc_ovr"]
    estimator = RobustClassifier(0.5, vertices="all", abstain=False)
    scores = cross_validate(estimator, X, y, cv=[(range(0, 80, 3), range(80))], scoring=scoring)
    assert all(scores[f"test_{name}"] > 0.85 for name in scoring)


def test_ensembles_do_not_turn_the_band_into_the_first_class():
    X, y = np.repeat([[0.0], [2], [4]], 10, axis=0), np.repeat([0, 1, 2], 10)
    estimator = RobustClassifier(1, vertices="all")
    for ensemble in (
        VotingClassifier([("only", estimator)], voting="soft"),
        BaggingClassifier(estimator, 2, random_state=0),
        OneVsRestClassifier(estimator),
    ):
        assert ensemble.fit(X, y).predict([[1.1], [2.9], [3.1]]).tolist() == [1, 1, 2]


def test_our_scorers_count_unknown_as_a_miss():
    pipeline = make_pipeline(FunctionTransformer(np.negative), RobustClassifier(1, vertices="all"))
    pipeline.fit([[0], [2]], ["no", "yes"])
    X, y = [[0], [2], [1.1], [2], [0]], ["no", "yes", "yes", "yes", "yes"]
    expected = {"accuracy": 0.6, "balanced_accuracy": 0.75, "recall": 0.5, "precision": 1}
    assert {name: scorer(name)(pipeline, X, y) for name in expected} == expected
    assert scorer("precision", pos_label="no")(pipeline, X, y) == 0.5
    with pytest.warns(UserWarning, match="no promise"):
        scorer("f1")(RobustClassifier(vertices="all").fit(X, y), X, y)


def test_weights_decide_between_rows_that_overlap():
    X, y = np.random.default_rng(0).normal(size=(120, 2)), np.arange(120) % 2
    by_class = RobustClassifier(vertices=2, effort=0.1, class_weight={0: 1, 1: 50}).fit(X, y)
    by_row = RobustClassifier(vertices=2, effort=0.1).fit(X, y, np.where(y, 1, 50))
    assert by_row.predict(X).mean() < 0.2 < 0.8 < by_class.predict(X).mean()
    without = RobustClassifier(vertices="all").fit([[0], [1], [2]], [0, 1, 2], [1, 0, 1])
    assert without.predict_proba([[2]]).argmax() == 2
    assert without.model_.classes == ("0", "2", "unknown")


def test_a_frame_with_text_and_gaps_needs_no_pipeline():
    size = pd.array([1.5, 2.5, None] * 20, dtype="Float64")
    frame = pd.DataFrame({"colour": ["red", "blue"] * 30, "size": size})
    y = (frame["colour"] == "red") & frame["size"].notna()
    estimator = RobustClassifier(0.1, vertices="all").fit(frame, y)
    assert estimator.score(frame, y) == 1
    assert set(estimator.model_.categories["colour"]) == {"red", "blue"}
    assert not estimator.answered(frame.assign(colour="green")).any()


@pytest.mark.parametrize("wrap", [np.array, lambda X: pd.DataFrame(X, columns=[*"abc"]), list])
def test_a_column_with_no_value_keeps_its_place(wrap):
    X, y = wrap([[i / 10, np.nan, i % 2 * 5.0] for i in range(12)]), [0, 1] * 6
    options = {"tolerance": {1: 0.1, 2: 0.2, 3: 0.3}, "effort": 0.1}
    estimator = RobustClassifier(**options).fit(X, y)
    assert estimator.predict(X).tolist() == y
    assert list(estimator.model_.tolerance.values()) == [0.1, 0.2, 0.3]
    assert estimator.predict(wrap([[0.1, 0.01, 5.0]])).tolist() in ([1], [-1])


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("several", [False, True])
def test_a_search_gives_the_scorer_its_weights(routing, several):
    X, y = np.array([[0], [2], [0], [1]]), np.array([0, 1, 0, 1])
    scoring = {"score": scorer(), "other": scorer("f1")} if several else scorer()
    with config_context(enable_metadata_routing=routing):
        estimator = RobustClassifier(0.5, vertices="all")
        if routing:
            estimator.set_fit_request(sample_weight=True)
        search = GridSearchCV(estimator, {}, scoring=scoring, cv=[([0, 1], [2, 3])], refit=False)
        search.fit(X, y, sample_weight=np.array([1, 1, 9, 1]))
    assert search.cv_results_["mean_test_score"] == pytest.approx([0.9])


def test_a_scorer_can_ask_for_other_weights():
    X, y = np.array([[0], [2], [0], [1]]), np.array([0, 1, 0, 1])
    with config_context(enable_metadata_routing=True):
        scores = cross_val_score(
            RobustClassifier(0.5, vertices="all"),
            X,
            y,
            scoring=scorer().set_score_request(sample_weight="cost"),
            cv=[([0, 1], [2, 3])],
            params={"cost": np.array([1, 1, 1, 3])},
        )
    assert scores == pytest.approx([0.25])


def test_balanced_classes_have_the_same_total_weight():
    estimator = RobustClassifier(0.1, vertices="all", class_weight="balanced")
    estimator.fit([[0], [1], [2], [3], [4]], [0, 0, 1, 1, 2], [30, 10, 1, 0, 0])
    assert estimator.predict_proba([[np.nan]])[0] == pytest.approx([0.5, 0.5, 0])


@pytest.mark.parametrize("table", [pa.table, pd.DataFrame])
def test_each_kind_of_table(table):
    X, y = {"wood": ["oak", "elm"] * 10, "size": [1.5, 1.5, 2.5, 2.5] * 5}, [0, 1, 1, 0] * 5
    estimator = RobustClassifier(0.1, vertices="all").fit(table(X), y, [0] + [1] * 19)
    assert estimator.predict(table(X)).tolist() == y


def test_an_array_holds_categories_and_not_their_indices():
    y = [1, 2, 3] * 10
    frame = pd.DataFrame({"size": [0.5, 1.5] * 15, "gear": pd.Categorical(y)})
    estimator = RobustClassifier(0.1, vertices="all").fit(frame, y)
    for X in (frame.to_numpy(), frame.to_numpy(float), frame.to_numpy().tolist()):
        with pytest.warns(UserWarning, match="feature names"):
            assert estimator.predict(X).tolist() == y


@pytest.mark.parametrize("headings", [[0, 1, 2], [2, 1, 0], [3, 1, 2], [10, 20, 30]])
def test_headings_that_are_numbers_are_names(headings):
    y = [0, 1] * 6
    frame = pd.DataFrame([[5.0 * c, 0.5, 5.0 - 5 * c] for c in y], columns=headings)
    tolerance = dict(zip(headings, [0.1, 0.2, 0.3], strict=True))
    estimator = RobustClassifier(tolerance=tolerance, vertices="all").fit(frame, y)
    assert list(estimator.model_.tolerance.values()) == [0.1, 0.2, 0.3]
    for X in (frame, frame[headings[::-1]], frame.to_numpy()):
        assert estimator.predict(X).tolist() == y
    with pytest.raises(ValueError, match="same column names"):
        estimator.predict(frame.set_axis([7, 8, 9], axis=1))


def test_hard_voting_says_what_it_needs():
    member = make_pipeline(RobustClassifier(1, vertices="all"))
    vote = VotingClassifier([("only", member)]).fit([[0], [2]], ["a", "b"])
    with pytest.raises(ValueError, match="abstain=False"):
        vote.predict([[1.1]])
    vote.set_params(only__robustclassifier__abstain=False).fit([[0], [2]], ["a", "b"])
    assert vote.predict([[1.1]]).tolist() == ["b"]


def test_fit_raises_the_builds_warnings():
    with pytest.warns(UserWarning, match="never answers|too large") as raised:
        estimator = RobustClassifier(2, vertices="all").fit([[0], [2]], [0, 1])
    assert [str(warning.message) for warning in raised] == estimator.model_.report["warnings"]
    assert raised[0].filename == __file__


def test_a_tie_goes_as_in_the_file_whatever_the_order_of_the_classes():
    estimator = RobustClassifier(vertices="all", complex="delaunay").fit([[0], [2]], ["9", "10"])
    assert estimator.predict_proba([[1]]).tolist() == [[0.5, 0.5]]
    assert estimator.predict([[1]]).tolist() == estimator.model_.predict([[1]]).tolist() == ["9"]
