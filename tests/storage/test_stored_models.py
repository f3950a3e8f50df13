"""The examples, and the files in stored/, which a release of each format wrote."""

import dataclasses

import pytest

import smnn_compile
from smnn_compile.data import Selection
from smnn_compile.kinds import KINDS
from smnn_compile.storage.metadata import FORMAT
from tests.support import MODELS, RELEASED

FILES = sorted(MODELS.glob("*.onnx"))


@pytest.mark.parametrize("path", FILES + RELEASED, ids=lambda path: "-".join(path.parts[-2:]))
def test_each_verifies_with_todays_code(path):
    model = smnn_compile.load(path)
    name = f"{path.stem.split('-')[0]}.csv"
    table = path.with_name(name) if path.with_name(name).exists() else MODELS / name
    rows = next(model.read(table, Selection(), labelled=True))
    assert model.verify(rows.X).problems == []
    assert model.evaluate(rows.X, rows.labels).accuracy > 0.8


def test_every_kind_is_there_and_they_are_small():
    assert {smnn_compile.load(path).metadata["format"] for path in RELEASED} == {
        *range(1, FORMAT + 1)
    }
    for paths in (FILES, RELEASED):
        kinds = {smnn_compile.load(path).metadata.get("complex", "lines") for path in paths}
        assert kinds == {"delaunay", "witness", "subdivided", "lines"}
    assert sum(path.stat().st_size for path in MODELS.iterdir()) < 1_000_000


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_a_released_pair_is_saved_as_it_was_read_under_any_name(path, tmp_path):
    smnn_compile.load(path).save(tmp_path / "q.bin")
    smnn_compile.load(tmp_path / "q.bin").save(tmp_path / "r.onnx")
    assert (tmp_path / "r.onnx").read_bytes() == path.read_bytes()
    for name in ("q.bin.smnn.npz", "r.smnn.npz"):
        assert (tmp_path / name).read_bytes() == path.with_suffix(".smnn.npz").read_bytes()


def test_a_net_can_gain_a_field_with_a_default(monkeypatch):
    @dataclasses.dataclass(frozen=True, eq=False)
    class Grown(KINDS["simplicial"].definition):
        later: float = 2.5

    monkeypatch.setitem(KINDS, "simplicial", KINDS["simplicial"]._replace(definition=Grown))
    model = smnn_compile.load(next(path for path in RELEASED if path.stem == "moons-fitted"))
    assert model.definition.net.later == 2.5
    assert model.verify().holds
