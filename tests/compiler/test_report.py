import numpy as np
import pytest

import smnn_compile
from smnn_compile import data
from smnn_compile.cli import reports
from smnn_compile.model.evaluation import beside_constant
from tests.support import moons


def text(model):
    return "\n".join(reports.built(model.report | {"files": ["m.onnx", "m.smnn.npz"]}))


def test_a_weighted_fit_is_judged_by_its_mean_recall():
    truth = np.array([0] * 8 + [1] * 2)
    labels = np.array([0] * 5 + [1, 1, 2] + [1, 1])
    training = data.as_dataset(np.arange(10.0)[:, None] ** 2, np.array(["a", "b"])[truth])
    plain, balanced = (beside_constant(training, labels, truth, flag) for flag in (False, True))
    assert [plain[key] for key in ("rows", "right", "unknown", "wrong")] == [10, 7, 1, 2]
    assert plain["by_class"]["a"] == {"rows": 8, "right": 5, "unknown": 1, "wrong": 2}
    assert (plain["constant"]["class"], plain["constant"]["right"]) == ("a", 8)
    assert plain["mean_recall"] == (5 / 8 + 1) / 2
    assert (plain["beats_constant"], balanced["beats_constant"]) == (False, True)


def test_rows_learnt_by_heart_do_not_pass_for_a_good_model():
    rng = np.random.default_rng(0)
    model = smnn_compile.build(
        rng.normal(size=(200, 6)), np.arange(200) % 4 == 0, radius=0.001, vertices="all"
    )
    assert model.report["training"]["right"] == 200
    assert model.report["held_out"]["right"] < 0.75 * model.report["held_out"]["rows"]
    assert "no better" in text(model)


@pytest.mark.parametrize("options", [{}, {"net": "lines"}, {"complex": "delaunay"}])
def test_a_good_model_beats_the_constant(options):
    model = smnn_compile.build(*moons(120, noise=0.05), radius=0.01, effort=0.2, **options)
    assert model.report["held_out"]["beats_constant"]
    assert model.report["warnings"] == []


def test_it_names_a_class_that_is_never_answered_and_rows_that_clash():
    X = [[0.0]] * 6 + [[5.0]] * 5
    model = smnn_compile.build(X, ["a"] * 5 + ["c"] + ["b"] * 5, radius=0.1, vertices="all")
    assert "never answers 'c'" in text(model)
    assert "Rows 1 and 6 are identical but have different labels." in text(model)


def test_a_tiny_table_says_that_nothing_was_held_out():
    model = smnn_compile.build([[0], [1]], ["a", "b"], radius=0.1)
    assert model.report["held_out"] is None
    assert "No rows could be held out" in text(model)


def test_a_sweep_marks_the_radii_that_only_answer_the_majority():
    X = np.random.default_rng(0).normal(size=(300, 2))
    report = smnn_compile.sweep(X, np.where(X[:, 0] > 1.2, "rare", "usual"), vertices=4)
    first, *_, last = report["results"]
    assert (first["beats_constant"], last["beats_constant"]) == (True, False)
    assert first["mean_recall"] > last["mean_recall"] + 0.2
    assert list(reports.swept(report))[-1].endswith(("only answers usual", "than the constant"))


@pytest.mark.parametrize("seed", range(4))
def test_the_file_does_what_the_report_says_under_a_wide_tolerance(seed):
    y = 1 * (np.arange(1000) % 10 < 3)
    X = np.random.default_rng(seed).normal(4 * y)[:, None]
    model = smnn_compile.build(X, y, tolerance=2)
    held, found = model.report["held_out"], model.evaluate(X, y)
    assert found.wrong / found.rows == pytest.approx(held["wrong"] / held["rows"], abs=0.04)
    assert found.wrong < 0.1 * found.rows


def test_the_file_names_the_classes_that_it_never_answers(tmp_path):
    X, y = [[0.0]] * 6 + [[5.0]] * 5, ["a"] * 5 + ["c"] + ["b"] * 5
    smnn_compile.build(X, y, radius=0.1).save(tmp_path / "m.onnx")
    model = smnn_compile.load(tmp_path / "m.onnx")
    assert model.metadata["never_answered"] == ["c"]
    assert "never answers c" in "\n".join(reports.inspected(model.inspect()))
    assert "never_answered" not in smnn_compile.build(X[3:], [0] * 3 + [1] * 5, radius=0.1).metadata


@pytest.mark.parametrize("options", [{"tolerance": 0.01}, {"radius": 0.1, "scale": "standard"}])
def test_no_byte_of_the_file_depends_on_a_nearly_empty_column(options):
    X, y = moons(60)
    X, models = np.column_stack([X, np.full(60, np.nan)]), []
    for values in ([731.5, 12], [-4.25, 9000]):
        X[:2, 2] = values
        models.append(smnn_compile.build(X, y, effort=0.1, **options))
    assert models[0].content == models[1].content
    assert "Too few rows have a value" in text(models[0])
