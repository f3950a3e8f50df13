import gzip
import zipfile

import numpy as np
import pytest

from smnn_compile.data import as_dataset, limits, read_dataset
from smnn_compile.errors import TooLargeError


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((limits.MAX_ROWS + 1, 1), "10,000,000 rows"),
        ((1, limits.MAX_FEATURES + 1), "10,001 features"),
        ((1_000_000, 201), "rows for 201 features"),
    ],
)
def test_arrays_are_refused_before_they_are_copied(shape, message):
    with pytest.raises(TooLargeError, match=message):
        as_dataset(np.broadcast_to(0.5, shape), np.broadcast_to(1, shape[0]))


def test_an_npz_is_refused_by_its_header(tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 5)}
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("X.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(TooLargeError):
        read_dataset(tmp_path / "a.npz")


def test_a_file_may_reach_the_row_limit_but_not_pass_it(saved, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 4)
    text = "a,label\n" + "0.5,x\n" * 4
    assert len(read_dataset(saved(text)).y) == 4
    with pytest.raises(TooLargeError):
        read_dataset(saved(gzip.compress(f"{text}1,y".encode()), "a.csv.gz"))


def test_too_many_classes():
    count = limits.MAX_CLASSES + 1
    with pytest.raises(TooLargeError, match="2,000 classes"):
        as_dataset(np.zeros(count), [f"c{i}" for i in range(count)])


def test_endless_lines_and_labels(saved):
    with pytest.raises(TooLargeError, match="A line"):
        read_dataset(saved("1," * 2_000_000))
    with pytest.raises(TooLargeError, match="The label"):
        as_dataset([1], ["a" * 501])
