import warnings

import numpy as np
import pytest
from matplotlib.image import imread

import smnn_compile
from smnn_compile.plot import figures
from smnn_compile.plot.regions import UNKNOWN_COLOUR
from tests.support import MODELS, iris


def grey_share(path):
    return (np.abs(imread(path)[:, :, :3] - UNKNOWN_COLOUR).max(axis=2) < 0.005).mean()


@pytest.mark.parametrize("rows", [[[0, 0], [1, 1], [0, 1], [1, 0]], [[0], [1], [0.01], [0.99]]])
def test_the_band_grows_with_the_radius(rows, tmp_path):
    for radius in (0.1, 0.3):
        smnn_compile.build(rows, [0, 1, 0, 1], radius=radius, vertices="all").plot(
            tmp_path / f"{radius}.png"
        )
    assert 0 < 2 * grey_share(tmp_path / "0.1.png") < grey_share(tmp_path / "0.3.png")


def shares_of_two_classes(path):
    """Of the pixels in a pale shade of the first two colours, blue and orange."""
    red, _, blue = imread(path)[:, :, :3].transpose(2, 0, 1)
    pale = np.minimum(red, blue) > 0.55
    return (pale & (blue > red + 0.05)).mean(), (pale & (red > blue + 0.05)).mean()


@pytest.mark.parametrize("with_rows", [True, False])
def test_both_classes_and_the_band_show_where_no_slice_meets_them(with_rows, tmp_path):
    y = 1 * (np.arange(200) % 4 == 0)
    X = np.random.default_rng(0).normal(size=(200, 30)) + 3 * y[:, None]
    model = smnn_compile.build(X, y, radius=2, effort=0.1)
    model.plot(tmp_path / "p.png", *(X, y) * with_rows)
    assert min(shares_of_two_classes(tmp_path / "p.png")) > 0.05
    assert grey_share(tmp_path / "p.png") > 0.01


def test_a_category_can_be_an_axis_and_rows_with_gaps_can_be_drawn(tmp_path):
    table = {"kind": ["oak", "elm"] * 20, "a": [*range(39), None], "b": [0.5, 2, 2, 7] * 10}
    table["a"] = [value and value * 7 % 39 * 0.37 for value in table["a"]]
    model = smnn_compile.build(table, [0, 1] * 20, radius=0.01, vertices="all")
    model.plot(tmp_path / "p.svg", table, [0, 1] * 20)
    assert all(word in (tmp_path / "p.svg").read_text() for word in ("oak", "elm", "kind"))


def test_a_script_with_no_font_is_spelt_out(tmp_path):
    model = smnn_compile.build([[0], [1]], ["猫", "бык"], radius=0.1)
    with warnings.catch_warnings(action="error"):
        model.plot(tmp_path / "p.png")
    assert figures.legible("бык\U000e0fff") == "бык\\U000e0fff"


def test_a_slice_takes_the_chosen_columns(tmp_path):
    model, path = smnn_compile.load(MODELS / "iris-lines.onnx"), tmp_path / "p.svg"
    model.plot(path, *iris(), axes=["Sepal Width", 3])
    shown = [name for name in model.features if name in path.read_text()]
    assert shown == ["sepal_width", "petal_length"]
    with pytest.raises(smnn_compile.InputError, match="no feature 'stem'"):
        model.plot(path, axes=["stem", 1])


def test_names_stay_text(tmp_path):
    model = smnn_compile.build(
        {"$\\bad$": [0, 1.5], "y": [0, 1.5]}, ["_a", "$\\worse{$\x1b"], radius=0.1
    )
    model.plot(tmp_path / "p.svg")
    text = (tmp_path / "p.svg").read_text()
    assert all(name in text for name in ("$\\bad$", "_a", "$\\worse{$\\x1b"))


def test_the_legend_has_the_tolerance_and_the_ranges_in_view(tmp_path):
    rows, path = [[0, 0], [1, 1], [0, 1], [1, 0]], tmp_path / "p.svg"
    for ends, in_view in [("0:1.5", True), ("-90:90", False)]:
        model = smnn_compile.build(rows, [0, 1, 0, 1], tolerance=0.1, range=ends, vertices="all")
        model.plot(path)
        assert "tolerance" in path.read_text()
        assert ("end of a range" in path.read_text()) == in_view


def test_the_categories_are_those_that_show_every_class(tmp_path):
    # The large rows are of the second class only on the rarer island.
    rows = [(0, "north", 0)] * 20 + [(0, "south", 0)] * 10 + [(1, "north", 0)] * 2
    size, island, y = zip(*rows, *[(1, "south", 1)] * 5, strict=True)
    table = {"a": np.add(size, 0.5), "b": np.add(size, 0.5), "island": island}
    model = smnn_compile.build(table, y, radius=0.01, vertices="all", complex="witness")
    model.plot(tmp_path / "p.svg", table, y)
    assert "island=south" in (tmp_path / "p.svg").read_text()


@pytest.mark.parametrize("axes", [(), ("a", "b"), ("kind", "a")])
@pytest.mark.parametrize("shown", [slice(None), slice(1)])
def test_rows_with_a_gap_on_an_axis_are_left_out(axes, shown, tmp_path):
    y = [0, 1] * 20
    table = {"a": [None if i % 5 == 0 else i % 2 + i / 99 for i in range(40)]}
    table |= {"b": [0.5, 0.5, 2, 2] * 10, "kind": ["oak"] * 20 + ["elm"] * 20}
    model = smnn_compile.build(table, y, radius=0.01, vertices="all")
    rows = {name: cells[shown] for name, cells in table.items()}
    model.plot(tmp_path / "p.png", rows, y[shown], axes=axes)
    assert imread(tmp_path / "p.png").std() > 0
