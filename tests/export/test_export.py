import itertools
import json
import shutil

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import smnn_compile
from smnn_compile.export.writing import write
from smnn_compile.storage import seal
from smnn_compile.targets.onnx.runtimes import onnxruntime_session
from smnn_compile.targets.onnx.tensors import interpret
from tests.support import MODELS, RELEASED


def tensors(folder):
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in sorted(folder.iterdir())]


@pytest.mark.parametrize(
    "name", ["moons-delaunay", "moons-subdivided", "iris-witness", "iris-lines"]
)
def test_the_vectors_pass_a_true_runtime_and_fail_half_precision(name, tmp_path):
    model = smnn_compile.load(MODELS / f"{name}.onnx")
    model.export(tmp_path)
    assert (tmp_path / "model.onnx").read_bytes() == model.content
    described, vectors = (
        json.loads((tmp_path / f).read_text()) for f in ("model.json", "vectors.json")
    )
    assert (described["classes"], described["radius"]) == (list(model.classes), model.radius)
    X, label, probabilities, *_ = tensors(tmp_path / "test_data_set_0")
    np.testing.assert_array_equal([[float(x) for x in row] for row in vectors["X"]], X)
    assert (vectors["label"], vectors["probabilities"]) == (label.tolist(), probabilities.tolist())
    assert set(label) == set(range(len(model.classes)))
    assert not np.isfinite(X).all()
    assert vectors["tolerance"] < 0.05

    other = interpret(model.graph, X)
    np.testing.assert_array_equal(other["label"], label)
    np.testing.assert_allclose(
        other["probabilities"], probabilities, rtol=0, atol=vectors["tolerance"]
    )
    with np.errstate(over="ignore"):
        assert (model.run(X.astype(np.float16)).label != label).sum() >= 5


@pytest.mark.parametrize(
    "path", [*sorted(MODELS.glob("*.onnx")), *RELEASED], ids=lambda path: path.stem
)
def test_a_pinned_copy_computes_nothing_from_constants_alone(path, tmp_path):
    smnn_compile.load(path).export(tmp_path, batch=67)
    graph = onnx.load(tmp_path / "model.onnx").graph
    stored = {tensor.name for tensor in graph.initializer}
    assert not [node for node in graph.node if set(node.input) <= stored]
    X, label, *_ = tensors(tmp_path / "test_data_set_0")
    session = onnxruntime_session((tmp_path / "model.onnx").read_bytes())
    np.testing.assert_array_equal(session.run(None, {"X": X})[0], label)


def test_a_pinned_batch_and_a_second_export(tmp_path):
    model = smnn_compile.load(MODELS / "moons-fitted.onnx")
    model.export(tmp_path, batch=30)
    session = onnxruntime_session((tmp_path / "model.onnx").read_bytes())
    assert session.get_inputs()[0].shape == [30, 2]
    X, label, _ = tensors(tmp_path / "test_data_set_2")
    np.testing.assert_array_equal(session.run(None, {"X": X})[0], label)
    with pytest.raises(smnn_compile.InputError, match="pinned"):
        smnn_compile.load(tmp_path / "model.onnx")
    model.export(tmp_path)
    assert [path.name for path in tmp_path.glob("test_data_set_*")] == ["test_data_set_0"]


@pytest.mark.parametrize(
    ("name", "words"), [("model", "overwrite an input"), ("other", "would be lost")]
)
def test_it_overwrites_neither_its_input_nor_a_strangers_file(name, words, tmp_path):
    for suffix in (".onnx", ".smnn.npz"):
        shutil.copy(MODELS / f"moons-fitted{suffix}", tmp_path / f"{name}{suffix}")
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(smnn_compile.InputError, match=words):
        smnn_compile.load(tmp_path / f"{name}.onnx").export(tmp_path)
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize(
    "name", ["index.html", "vectors.h", "test_data_set_1/input_0.pb", "test_data_set_9/input_0.pb"]
)
def test_only_force_replaces_or_deletes_a_users_work(name, tmp_path):
    def everything():
        return {path: path.read_bytes() for path in tmp_path.rglob("*.*")}

    model = smnn_compile.load(MODELS / "moons-fitted.onnx")
    model.export(tmp_path, batch=40)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    (tmp_path / "notes.txt").write_text("mine")
    before = everything()
    with pytest.raises(smnn_compile.InputError, match=f"{name} was changed.*--force"):
        model.export(tmp_path)
    assert everything() == before
    model.export(tmp_path, force=True)
    assert [path.name for path, held in everything().items() if held == b"mine"] == ["notes.txt"]


def test_a_pinned_copy_is_sealed_again(tmp_path):
    model = smnn_compile.build([[0], [1]], ["a", "b"], radius=0.1, vertices="all")
    model.export(tmp_path, batch=67)
    content = (tmp_path / "model.onnx").read_bytes()
    assert content != model.content
    assert seal.check(content)


@pytest.mark.parametrize("name", ["vectors", "onnxruntime"])
@pytest.mark.parametrize("c_first", [False, True])
def test_one_kind_of_export_keeps_anothers_files(name, c_first, tmp_path):
    def export(c, force=False):
        names = [f"{name}.c", f"{name}.h"] if c else ["vectors.h", "onnxruntime.c", "model.onnx"]
        write(tmp_path, dict.fromkeys(names, b"%d" % next(versions)), [], mode=0o777, force=force)

    versions = itertools.count()
    export(c_first)
    for c in (not c_first, c_first, not c_first):
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        with pytest.raises(smnn_compile.InputError, match="another kind of export"):
            export(c)
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
        export(c, force=True)
        export(c)


@pytest.mark.parametrize("damage", ["[[1, 2]]", "7", "{"])
def test_a_damaged_manifest_vouches_for_no_file(damage, tmp_path):
    (tmp_path / ".smnn-export.json").write_text(damage)
    write(tmp_path, {"m.c": b"new"}, [], mode=0o644, force=False)
    assert list(json.loads((tmp_path / ".smnn-export.json").read_text())) == ["m.c"]
