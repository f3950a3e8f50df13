import pickle

import numpy as np
import onnx
import pandas as pd
import pytest

import smnn_compile
from smnn_compile import InputError, seal
from tests.support import IRIS


@pytest.fixture(scope="module")
def frame():
    return pd.read_csv(IRIS)


@pytest.fixture
def saved(frame, tmp_path):
    smnn_compile.build(frame, "species", radius=0.2, vertices="all", drop=["sepal_width", 1]).save(
        tmp_path / "m.onnx"
    )
    return tmp_path / "m.onnx"


def test_frames_are_matched_by_name(frame):
    model = smnn_compile.build(frame.iloc[:, :4], frame.species, radius=0.2, complex="witness")
    assert model.features == tuple(frame.columns[:4])
    assert (model.predict(frame.iloc[:, ::-1]) == frame.species).all()
    assert model.evaluate(frame, "species").right == 150
    assert (pickle.loads(pickle.dumps(model)).predict(frame) == frame.species).all()


def test_a_saved_model_comes_back_whole(saved, frame, tmp_path):
    model = smnn_compile.load(saved)
    assert model.features == ("petal_length", "petal_width")
    assert model.verify(frame).holds
    model.save(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == saved.read_bytes()
    assert (tmp_path / "copy.smnn.npz").read_bytes() == (tmp_path / "m.smnn.npz").read_bytes()


def test_evaluation_counts_a_class_that_the_model_lacks(saved):
    counts = smnn_compile.load(saved).evaluate(
        [[1.4, 0.2]] * 3 + [[99, 99]], ["setosa", "rose", "unknown", "unknown"]
    )
    assert (counts.right, counts.unknown, counts.wrong) == (1, 1, 2)
    assert [name for name, _ in counts.by_class] == ["setosa", "rose", "unknown"]
    assert counts.unseen == ("rose", "unknown")


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.99])
def test_truncated_files(saved, kept):
    for path in (saved.with_name("m.smnn.npz"), saved):
        path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
        with pytest.raises(InputError, match=f"{path.name}.* damaged"):
            smnn_compile.load(saved).verify()


@pytest.mark.parametrize(
    ("metadata", "words"),
    [({}, "not built by"), ({"format": "3", seal.KEY: f'"{seal.BLANK}"'}, "newer")],
)
def test_a_foreign_or_newer_model(saved, metadata, words):
    file = onnx.load(saved)
    onnx.helper.set_model_props(file, metadata)
    saved.write_bytes(seal.sealed(file.SerializeToString()))
    with pytest.raises(InputError, match=words):
        smnn_compile.load(saved)


@pytest.mark.parametrize(
    ("arrays", "words"),
    [({"X": [1]}, "not a definition"), ({"format": 3}, "newer"), ({"format": [{}]}, "damaged")],
)
def test_a_foreign_newer_or_pickled_definition(saved, arrays, words):
    np.savez(saved.with_name("m.smnn.npz"), **arrays)
    with pytest.raises(InputError, match=words):
        smnn_compile.load(saved).verify()
