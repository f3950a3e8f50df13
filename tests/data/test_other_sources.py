import sys

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from smnn_compile.data import Selection, as_dataset, as_labels, read_dataset
from smnn_compile.errors import InputError

X = [[1.5, 20.0], [0.1, 31.0], [3.0, 18.5]]
KINDS = ["fig", "plum", "fig"]
FRAME = pd.DataFrame(X, columns=["width", "mass"]).assign(fruit=KINDS)
SHEET = [["Harvest"], [], list(FRAME), *FRAME.to_numpy().tolist()]


def workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def assert_fruit(data, features=("width", "mass")):
    assert (data.X.tolist(), data.features) == (X, features)
    assert (data.X.dtype, data.y.dtype, data.X.flags.c_contiguous) == (np.float64, np.int64, True)
    assert [data.classes[i] for i in data.y] == KINDS


def test_a_workbook_is_read_from_its_sheet_of_numbers(tmp_path):
    data = read_dataset(workbook(tmp_path / "a.xlsx", about=[["From the scales"]], fruit=SHEET))
    assert_fruit(data)
    assert data.place(0) == "row 4"


def test_two_sheets_of_numbers_are_asked_about(tmp_path):
    with pytest.raises(InputError, match="'june', 'july'"):
        read_dataset(workbook(tmp_path / "a.xlsx", june=SHEET, july=SHEET))


def test_parquet_with_an_index_and_categories(tmp_path):
    FRAME.astype({"fruit": "category"}).set_axis([7, 3, 4]).to_parquet(tmp_path / "a.parquet")
    assert_fruit(read_dataset(tmp_path / "a.parquet"))


def test_a_missing_category_in_parquet_is_a_gap(tmp_path):
    FRAME.assign(fruit=pd.Categorical(["fig", None, "plum"])).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match="Row 2, column 'fruit' has no value"):
        read_dataset(tmp_path / "a.parquet")


def test_parquet_names_its_extra(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match=r"smnn-compile\[parquet\]"):
        read_dataset(saved("", "a.parquet"))


def test_npz(tmp_path):
    np.savez(tmp_path / "a.npz", X=X, y=KINDS)
    assert_fruit(read_dataset(tmp_path / "a.npz"), ("x1", "x2"))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"data": X}, "holds 'data'"),
        ({"X": X, "y": np.array(KINDS, object)}, "pickled"),
        ({"X": [[0.5, 1], [1.5, 2], [2.5, 1]]}, "no y"),
    ],
)
def test_bad_npz(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path / "a.npz")


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "npz"])
def test_damaged_files(saved, suffix):
    with pytest.raises(InputError, match="damaged"):
        read_dataset(saved("PK and no more", f"a.{suffix}"))


@pytest.mark.parametrize("convert", [list, np.asfortranarray, pd.DataFrame, sparse.csr_array])
def test_arrays(convert):
    assert_fruit(as_dataset(convert(X), KINDS), ("x1", "x2"))


@pytest.mark.parametrize(
    "arguments",
    [
        (FRAME, "Fruit"),
        (FRAME, None),
        (FRAME, FRAME["fruit"]),
        (FRAME.iloc[:, :2], KINDS),
        (FRAME.convert_dtypes(), "fruit"),
        (pa.table(FRAME), "fruit"),
        (FRAME.to_dict("list"), "fruit"),
        (FRAME.to_records(index=False), "fruit"),
    ],
)
def test_frames(arguments):
    assert_fruit(as_dataset(*arguments))


def test_a_bare_array_is_all_features_and_may_have_many_classes():
    data = as_dataset(np.arange(500)[:, None] + [0, 1], np.arange(500))
    assert (data.X.shape, data.classes[:3]) == ((500, 2), ("0", "1", "2"))


@pytest.mark.parametrize(
    ("y", "texts"),
    [
        ([1.0, -0.0, 1.0], ["1", "0", "1"]),
        (np.float32([0.1, 2, 2]), ["0.1", "2", "2"]),
        ([True, False, True], ["True", "False", "True"]),
        (np.array([[b"a"], [b"b"], [b"a"]]), ["a", "b", "a"]),
        (["e\u0301 ", 1, "NA"], ["\u00e9", "1", "NA"]),
    ],
)
def test_labels_have_one_text_everywhere(y, texts):
    data = as_dataset(X, y)
    assert as_labels(y).tolist() == [data.classes[i] for i in data.y] == texts


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_missing_labels(gap):
    with pytest.raises(InputError, match="Row 2, column 'y' has no value"):
        as_dataset(X, ["a", gap, "b"])
    assert as_dataset(X, ["a", gap, "b"], Selection(drop_missing=True)).place(1) == "row 3"


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (X, [1, 2], "3 rows but y has 2"),
        (X, np.eye(3), "one label for each row"),
        ([[1, 2], [3]], [0, 1], "differ in length"),
        (np.zeros((2, 2, 2)), [0, 1], "Reshape"),
        (np.zeros((0, 2)), [], "no rows"),
        ([[1, 2], [3, "x"]], [0, 1], "Row 2, column 2: 'x'"),
        (np.ma.masked_equal([[1, 2], [3, 9]], 9), [0, 1], "Row 2, column 2 has no value"),
        (np.array([[1j], [2j]]), [0, 1], "must be numbers"),
    ],
)
def test_bad_arrays(X, y, message):
    with pytest.raises(InputError, match=message):
        as_dataset(X, y)
