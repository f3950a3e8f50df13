import re
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from smnn_compile.data import Selection, as_dataset, as_labels, as_rows, read_dataset, read_rows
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


def with_formula(tmp_path, value, calculated):
    """A workbook whose first mass is a formula, with this value saved for it."""
    rows = [*SHEET[:3], [1.5, "=4*5", "fig"], *SHEET[4:]]
    path = tmp_path / "formula.xlsx"
    with (
        zipfile.ZipFile(workbook(tmp_path / "a.xlsx", fruit=rows)) as old,
        zipfile.ZipFile(path, "w") as new,
    ):
        for name in old.namelist():
            part = re.sub(r"</f><v ?(/>|></v>)", f"</f><v>{value}</v>", old.read(name).decode())
            new.writestr(name, part.replace('fullCalcOnLoad="1"', "") if calculated else part)
    return path


@pytest.mark.parametrize("placeholder", ["", "0"])
def test_a_formula_that_was_never_calculated(tmp_path, placeholder):
    path = with_formula(tmp_path, placeholder, calculated=False)
    with pytest.raises(InputError, match="cell B4 was never calculated"):
        read_dataset(path, Selection(drop_missing=True))
    assert read_dataset(path, Selection(drop=("mass",))).X.tolist() == [[1.5], [0.1], [3]]


@pytest.mark.parametrize(("value", "calculated"), [(20, False), (20, True), (0, True)])
def test_a_formula_gives_its_saved_value(tmp_path, value, calculated):
    assert read_dataset(with_formula(tmp_path, value, calculated)).X.tolist() == [
        [1.5, value],
        *X[1:],
    ]


@pytest.mark.parametrize("name", [None, "weighed"])
def test_a_stored_pandas_index_is_no_feature(tmp_path, name):
    frame = FRAME.set_axis(pd.Index([0.5, 0.25, 0.5], name=name))
    frame.to_parquet(tmp_path / "a.parquet")
    assert_fruit(read_dataset(tmp_path / "a.parquet"))
    assert_fruit(as_dataset(pa.table(frame)))


def test_a_null_in_an_arrow_dictionary_is_a_gap():
    labels = pa.chunked_array([pa.array(["fig", None, "plum"]).dictionary_encode()])
    for y in (labels, labels.chunk(0), pa.table({"fruit": labels})):
        assert as_labels(y).tolist() == ["fig", "", "plum"]
    with pytest.raises(InputError, match="Row 2, column 'fruit' has no value"):
        as_dataset(pa.table({"width": [1.5, 2.5, 0.5], "fruit": labels}))


def test_a_lazy_frame_is_collected():
    class Query:  # the two methods by which a polars LazyFrame is known
        def collect_schema(self):
            return FRAME.dtypes

        def collect(self):
            return FRAME

    assert_fruit(as_dataset(Query(), "fruit"))
    assert as_rows(Query(), ["width", "mass"]).tolist() == X


def test_the_callers_floating_point_settings_do_not_matter(saved):
    tiny = np.array([["1e-4000"], ["1"]]).astype(np.longdouble)
    path = saved("1e308,1e-400,a\n-1e308,5e-324,b\n" * 15)
    with np.errstate(all="raise"):
        assert as_dataset(tiny, [0, 1]).X.tolist() == as_rows(tiny, ["a"]).tolist() == [[0], [1]]
        data = read_dataset(path)
        (rows,) = read_rows(path, data.features, data.layout, labelled=True)
    assert data.X[:2].tolist() == rows.X[:2].tolist() == [[1e308, 0], [-1e308, 5e-324]]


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
    names = ("0", "1") if convert is pd.DataFrame else ("x1", "x2")
    assert_fruit(as_dataset(convert(X), KINDS), names)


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
        (np.ma.masked_equal([[9, 9], [9, 9]], 9), [0, 1], "No feature has a value"),
        (np.array([[1j], [2j]]), [0, 1], "must be numbers"),
    ],
)
def test_bad_arrays(X, y, message):
    with pytest.raises(InputError, match=message):
        as_dataset(X, y)


@pytest.mark.parametrize("dtype", ["Int64", "Float64", "boolean"])
def test_a_nullable_pandas_array_may_have_gaps(dtype):
    values = pd.array([1, None, 0], dtype)
    assert as_labels(values)[1] == ""
    np.testing.assert_array_equal(as_rows({"a": values}, ["a"]), [[1], [np.nan], [0]])


@pytest.mark.parametrize("source", [(X,), (X, KINDS, KINDS)])
def test_a_tuple_that_is_no_pair_is_refused(source):
    with pytest.raises(InputError):
        list(read_rows(source, ["width", "mass"], {}, labelled=True))
