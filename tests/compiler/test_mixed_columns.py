"""Categories and gaps, from the table to the file's own answers."""

import json
import subprocess
from shutil import which

import numpy as np
import pytest

import smnn_compile
from smnn_compile.compiler.pipeline import compile_dataset
from smnn_compile.contract.options import Options
from smnn_compile.data import Dataset
from smnn_compile.errors import InputError
from smnn_compile.geometry.columns import Columns
from smnn_compile.kinds import to_ir
from tests.ir.interpreter import interpret
from tests.support import assert_holds

WORDS = {"wood": ("ash", 'e"lm*/', "oak"), "wet": ("no", "yes")}


def table(columns=(0, 1, 2, 3), n=120):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random((n, 2)), rng.integers(3, size=n), rng.integers(2, size=n)])
    y = (X[:, 0] > 0.5) ^ (X[:, 3] == 1)
    X[::6, 1] = X[::7, 2] = np.nan
    names = tuple(("size", "age", "wood", "wet")[j] for j in columns)
    words = {name: WORDS[name] for name in names if name in WORDS}
    return Dataset(X[:, columns].copy(), y.astype(int), ("a", "b"), names, categories=words)


def built(dataset, **options):
    return compile_dataset(dataset, Options.given(effort=0.1, **options))


@pytest.fixture(scope="module")
def model():
    return built(table(), tolerance=0.01, vertices="all")


def test_features_and_the_way_back():
    X = np.array([[1, 0, 1], [np.nan, 2, 0], [4, np.nan, 1]])
    columns = Columns.of(X, [0, 3, 2], "float32")
    features = [[1, 0, 1, 0, 0, 0, 1], [2.5, 1, 0, 0, 1, 0, 0], [4, 0, 0, 0, 0, 1, 1]]
    assert columns.encode(X).tolist() == features
    np.testing.assert_array_equal(columns.decode(columns.encode(X) + 0.2 * columns.indicators), X)
    assert Columns.of(X[:1], [0, 0, 0], "float32") is None


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ((0, 1, 2, 3), {"radius": 0.02, "vertices": 8, "range": (0, 1)}),
        ((0, 1, 2, 3), {"radius": 0.02, "vertices": "all", "norm": 1, "dtype": "float64"}),
        ((0, 1, 2, 3), {"tolerance": 0.002, "net": "lines", "epochs": 30}),
        ((0, 3), {"radius": 0.02, "vertices": "all", "complex": "delaunay"}),
        ((0, 3), {"radius": 0.02, "vertices": 4, "complex": "subdivided"}),
        ((1,), {"radius": 0.001, "vertices": "all", "form": "dense"}),
        ((2, 3), {"radius": 0.5, "vertices": "all"}),
    ],
)
def test_every_kind_holds(columns, options):
    dataset = table(columns)
    model = built(dataset, **options)
    assert_holds(model, dataset.X)
    equations = interpret(to_ir(model.definition.net), dataset.X)["label"]
    assert (equations == model.runner()(dataset.X)["label"]).mean() > 0.9


def test_only_listed_indices_and_known_gaps_are_answered(model):
    run, row = model.runner(), table().X[1]
    assert run(row[None])["label"] != 2
    bad = [(2, v) for v in (-1, 3, 0.5, 1 + 2e-7, np.inf, -np.inf)]
    for column, value in [*bad, (3, np.nan), (3, 2), (0, np.nan), (1, np.inf)]:
        assert run(np.where(np.arange(4) == column, value, row)[None])["label"] == 2
    assert (run(table().X[::6])["label"] == table().y[::6]).mean() > 0.9


def test_a_stored_model_takes_words_and_states_its_promise(model, tmp_path):
    model.save(tmp_path / "m.onnx")
    loaded = smnn_compile.load(tmp_path / "m.onnx")
    assert (loaded.categories, loaded.gaps) == (WORDS, ("age", "wood"))
    assert "the same categories and the same gaps" in loaded.inspect()["promise"]["sentence"]
    rows = [[0.1, 0.5, "oak", "no"], [0.1, None, "ash", "yes"], [0.1, 0.5, "fir", "no"]]
    assert loaded.predict(rows).tolist() == ["a", "b", "unknown"]
    assert loaded.verify()


def test_an_export_carries_the_lists(model, tmp_path):
    model.export(tmp_path)
    assert json.loads((tmp_path / "model.json").read_text())["categories"]["wet"] == ["no", "yes"]
    if not which("cc"):
        pytest.skip("no C compiler")
    found = r'category(2, "e\"lm*/") == 1 && category(3, "oak") == -1'
    (tmp_path / "m.c").write_text(f'#include "vectors.h"\nint main(void) {{ return !({found}); }}')
    subprocess.run(["cc", "-Wall", "-Werror", "m.c", "-o", "m"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "m"], check=True)


def test_the_deviation_is_that_of_the_values_present():
    dataset = table()
    units = built(dataset, radius=0.1, scale="standard", vertices="all").oracle.space.moves.units
    np.testing.assert_allclose(units, [*np.nanstd(dataset.X[:, :2], axis=0), *[0] * 6])


@pytest.mark.parametrize("options", [{"tolerance": "1,wet=0"}, {"radius": 1, "range": "wet=0:1"}])
def test_a_category_has_no_tolerance_or_range(options):
    with pytest.raises(InputError, match="holds categories"):
        built(table(), **options)


def test_a_nameless_column_with_no_value_is_still_a_feature():
    X = [[0, None, 1], [5, None, 2]]
    model = smnn_compile.build(X, ["a", "b"], radius=0.1, vertices="all")
    assert (model.predict(X).tolist(), model.gaps) == (["a", "b"], ("x2",))
