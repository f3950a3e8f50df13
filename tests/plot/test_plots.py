import numpy as np
import pytest
from matplotlib.image import imread

import smnn_compile
from smnn_compile.plot.regions import UNKNOWN_COLOUR
from tests.support import MODELS, iris


def grey_share(path):
    return (np.abs(imread(path)[:, :, :3] - UNKNOWN_COLOUR).max(axis=2) < 0.005).mean()


@pytest.mark.parametrize("rows", [[[0, 0], [1, 1], [0, 1], [1, 0]], [[0], [1], [0.01], [0.99]]])
def test_the_band_grows_with_the_radius(rows, tmp_path):
    for radius in (0.1, 0.3):
        smnn_compile.build(rows, [0, 1, 0, 1], radius=radius).plot(tmp_path / f"{radius}.png")
    assert 0 < 2 * grey_share(tmp_path / "0.1.png") < grey_share(tmp_path / "0.3.png")


def test_a_slice_takes_the_chosen_columns_or_the_most_telling(tmp_path):
    model, path = smnn_compile.load(MODELS / "iris-lines.onnx"), tmp_path / "p.svg"
    for axes, shown in [
        ((), ["petal_length", "petal_width"]),
        (["Sepal Width", 3], ["sepal_width", "petal_length"]),
    ]:
        model.plot(path, *iris(), axes=axes)
        assert [name for name in model.features if name in path.read_text()] == shown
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
