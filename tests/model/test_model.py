import os
import pickle
import re
import shutil
from threading import Thread

import numpy as np
import onnx
import pandas as pd
import pytest

import smnn_compile
from smnn_compile import InputError
from smnn_compile.data import Selection
from smnn_compile.storage import pair as stored
from smnn_compile.storage import seal
from tests.support import IRIS, MODELS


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
    model = smnn_compile.build(
        frame.iloc[:, :4], frame.species, radius=0.2, complex="witness", vertices="all"
    )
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
    [({}, "not built by"), ({"format": "5", seal.KEY: f'"{seal.BLANK}"'}, "newer")],
)
def test_a_foreign_or_newer_model(saved, metadata, words):
    file = onnx.load(saved)
    onnx.helper.set_model_props(file, metadata)
    saved.write_bytes(seal.sealed(file.SerializeToString()))
    with pytest.raises(InputError, match=words):
        smnn_compile.load(saved)


@pytest.mark.parametrize(
    ("arrays", "words"),
    [({"X": [1]}, "not a definition"), ({"format": 5}, "newer"), ({"format": [{}]}, "damaged")],
)
def test_a_foreign_newer_or_pickled_definition(saved, arrays, words):
    np.savez(saved.with_name("m.smnn.npz"), **arrays)
    with pytest.raises(InputError, match=words):
        smnn_compile.load(saved).verify()


@pytest.fixture(scope="module")
def other(frame):
    return smnn_compile.build(frame, "species", radius=0.1, complex="witness", vertices="all")


def pair(path):
    return path.read_bytes(), stored.definition_path(path).read_bytes()


def test_a_loaded_model_keeps_its_definition_through_a_rebuild(saved, other):
    before, model = pair(saved), smnn_compile.load(saved)
    other.save(saved)
    model.save(saved)
    assert pair(saved) == before


def test_another_models_definition_is_not_saved(saved, other, tmp_path):
    other.save(tmp_path / "other.onnx")
    (tmp_path / "other.smnn.npz").replace(tmp_path / "m.smnn.npz")
    with pytest.raises(InputError, match="does not match"):
        smnn_compile.load(saved).save(tmp_path / "copy.onnx")


def test_two_saves_at_once_take_turns(saved, other, monkeypatch):
    first, second, replace = (
        smnn_compile.load(saved),
        Thread(target=other.save, args=[saved]),
        os.replace,
    )

    def let_the_second_in(*paths):
        replace(*paths)
        if second.ident is None:
            second.start()
            second.join(0.3)

    monkeypatch.setattr(os, "replace", let_the_second_in)
    first.save(saved)
    second.join()
    assert smnn_compile.load(saved).ir() == other.ir()


@pytest.mark.parametrize(("first", "second"), [("q.onnx", "q"), ("q", "q.onnx")])
def test_two_names_cannot_share_a_definition(saved, other, tmp_path, first, second):
    other.save(tmp_path / first)
    with pytest.raises(InputError, match="the definition of"):
        smnn_compile.load(saved).save(tmp_path / second)
    assert smnn_compile.load(tmp_path / first).ir() == other.ir()


def test_a_link_cannot_part_its_target_from_its_definition(saved, other, tmp_path):
    (tmp_path / "latest.onnx").symlink_to(saved)
    with pytest.raises(InputError, match="is a link"):
        other.save(tmp_path / "latest.onnx")


@pytest.mark.parametrize("private", ["m.onnx", "m.smnn.npz"])
def test_a_copy_is_no_more_readable_than_its_original(saved, tmp_path, private):
    (copies := tmp_path / "copies").mkdir()
    (copies / "m.onnx").touch()
    (copies / "m.onnx").chmod(0o666)
    (tmp_path / private).chmod(0o600)
    model = smnn_compile.load(saved)
    model.save(copies / "m.onnx")
    model.export(copies)
    assert {path.stat().st_mode & 0o777 for path in copies.rglob("*.*")} == {0o600}


@pytest.mark.parametrize("name", ["iris-lines", "iris-witness"])
def test_a_callers_seterr_breaks_nothing(name, tmp_path):
    X, y = np.array([[1e-300, 1e300, np.nan, 1], [5, 3, 1.4, 1e-60]]), ["setosa"] * 2
    (tmp_path / "t.csv").write_text("1e-300,1e300,1e-400,1\n")
    with np.errstate(all="raise"):
        model = smnn_compile.load(MODELS / f"{name}.onnx")
        assert model.predict(X)[0] == "unknown"
        assert model.evaluate(X, y).unknown >= 1
        assert model.verify(X).holds
        assert len(next(model.read(tmp_path / "t.csv", Selection())).X) == 1
        assert model.export(tmp_path, batch=67)
        assert set(np.geterr().values()) == {"raise"}


def test_a_save_that_was_killed_between_its_files_can_be_undone(saved, other, monkeypatch):
    before, replace = pair(saved), os.replace
    killed = saved.parent.with_name(f"{saved.parent.name}-killed")

    def copy_the_state(*paths):
        replace(*paths)
        if not killed.exists():
            shutil.copytree(saved.parent, killed)

    monkeypatch.setattr(os, "replace", copy_the_state)
    other.save(saved)
    model = smnn_compile.load(killed / saved.name)
    assert not model.verify().holds
    with pytest.raises(InputError, match="cut short") as error:
        model.ir()
    replace(*re.search(r"move (\S+) to (\S+)\.$", str(error.value)).groups())
    assert pair(killed / saved.name) == before


def test_rows_by_name_may_hold_their_labels(other, frame):
    assert other.evaluate(frame.to_dict("records"), "species") == other.evaluate(frame, "species")
    assert other.evaluate(frame.iloc[0], "species").rows == 1
