import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from smnn_compile.data import Selection, as_dataset, as_rows, limits, read_dataset, read_rows
from smnn_compile.data.readers import delimited
from smnn_compile.errors import InputError, TooLargeError

NAN = np.nan
TEXT = "soil,size,label\nsand,1.5,a\nclay,,b\n Sand ,2.5,a\n?,3.5,b\nnone,NA,a\nclay,1,b\n"
SOILS = {"soil": ("clay", "sand")}


def rows(path, data):
    blocks = read_rows(path, data.features, data.layout, categories=data.categories)
    return np.concatenate([block.X for block in blocks])


@pytest.mark.parametrize("text", [TEXT, TEXT.replace(",", ";").replace(".", ",")])
def test_words_and_gaps(saved, text):
    data = read_dataset(saved(text))
    assert data.categories == {"soil": ("Sand", "clay", "none")}
    assert_array_equal(data.X.T, [[0, 1, 0, NAN, 2, 1], [1.5, NAN, 2.5, 3.5, NAN, 1]])
    for note in ("'soil' (3)", "'size' (2), 'soil' (1)", "'Sand'/'sand'"):
        assert note in " ".join(data.notes)
    found = rows(saved("size,soil\n1,CLAY\n2,peat\n3,\n,None\n"), data)
    assert_array_equal(found, [[1, 1], [-1, 2], [NAN, 3], [2, NAN]])


def test_skipped_rows_leave_no_category_and_an_empty_column_skips_none(saved):
    text = TEXT.replace("\n", ",\n").replace("label,", "label,brix")
    data = read_dataset(saved(text), Selection(drop_missing=True))
    assert (data.features, data.categories) == (("soil", "size"), {"soil": ("Sand", "clay")})
    assert data.X.tolist() == [[0, 1.5], [0, 2.5], [1, 1]]
    assert any("'brix', with no value" in note for note in data.notes)
    assert rows(saved("clay,2.5,a,\nclay,1.5,b,\n"), data).tolist() == [[1, 2.5], [1, 1.5]]


def test_what_first_comes_after_the_sample(saved, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 500)
    data = read_dataset(saved("p,q,r,label\n" + "y,,None,a\n" * 1100 + "n,t,2.5,b\n" * 2))
    assert data.categories == {"p": ("n", "y"), "q": ("t",)}
    assert_array_equal(data.X[[0, -1]], [[1, NAN, NAN], [0, 0, 2.5]])
    remarks = "".join(f"1,remark {i},b\n" for i in range(30))
    with pytest.raises(InputError, match="--drop q"):
        read_dataset(saved("p,q,label\n" + "2,,a\n" * 1100 + remarks))


def test_a_nameless_column_that_starts_empty_is_kept(saved):
    X = [[NAN, 1]] * 1100 + [[2, 3]]
    assert_array_equal(as_dataset(X, [0] * 1100 + [1]).X, X)
    assert_array_equal(read_dataset(saved(",1,a\n" * 1100 + "2,3,b\n"), Selection(label="3")).X, X)


@pytest.mark.parametrize("header", ["", "cap,gill,kind\n"])
def test_a_table_of_words_alone_loses_no_row(saved, header):
    text = header + "x,x,e\nb,w,p\nx,w,e\nb,x,p\n"
    assert read_dataset(saved(text), Selection(label="3")).y.tolist() == [0, 1, 0, 1]


def test_a_lone_row_of_words_is_not_lost_as_a_header(saved):
    data = as_dataset([["x", "w"], ["b", "n"]] * 2, [0, 1] * 2)
    with pytest.raises(InputError, match="header or data"):
        rows(saved("x,n\n"), data)


def test_listed_text_is_taken_as_categories():
    data = as_dataset({"farm": list("cba")}, [0, 1, 0], Selection(features=("farm",)))
    assert data.X[:, 0].tolist() == [2, 1, 0]


def test_stray_quotes_do_not_swallow_rows(saved):
    with pytest.raises(InputError, match=r"Line 8.*line break"):
        read_dataset(saved(TEXT + '"clay,1,a\nclay",2,b\n'))


@pytest.mark.parametrize("limit", ["MAX_CATEGORIES", "MAX_ALL_CATEGORIES"])
def test_limits(saved, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 3)
    read_dataset(saved(TEXT))
    with pytest.raises(TooLargeError, match="limit of 3 categories"):
        read_dataset(saved(TEXT + "peat,1,a\n" * 2))


def test_a_declared_category_may_be_a_number():
    frame = pd.DataFrame({"zone": pd.Categorical([10, 9, None, 10])})
    arrow = pa.table({"zone": pa.array([10, 9, None, 10]).dictionary_encode()})
    for table in (frame, arrow):
        data = as_dataset(table, [0, 1, 0, 1])
        assert data.categories == {"zone": ("9", "10")}
        assert_array_equal(data.X[:, 0], [1, 0, NAN, 1])
        assert_array_equal(as_rows(table, data.features, data.categories), data.X)


def test_as_rows_takes_words_or_indices():
    words = [["sand", 1], ["peat", 2], [None, 3]]
    features = ["soil", "size"]
    for table in (words, np.array(words, object), pd.DataFrame(words, columns=features)):
        assert_array_equal(as_rows(table, features, SOILS), [[1, 1], [-1, 2], [NAN, 3]])
    assert as_rows(["clay", 2], features, SOILS).tolist() == [[0, 2]]
    indices = np.array([[1.0, 2.0]])
    assert as_rows(indices, features, SOILS) is indices


cell = st.tuples(
    st.sampled_from(["clay", "CLAY", " sand", '"wet, dark"', ' "sand"', "", "?"]),
    st.sampled_from(["1.5", "-2", "", "NA", " ?"]),
)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(cell, max_size=12))
def test_indices_lead_back_to_the_words(tmp_path_factory, cells):
    cells = [("clay", "1"), ("sand", "2")] * 2 + cells
    path = tmp_path_factory.mktemp("words") / "data.csv"
    path.write_text("soil,size,label\n" + "".join(f"{a},{b},k\n" for a, b in cells))
    data = read_dataset(path)
    words = data.categories["soil"]
    assert list(words) == sorted(words)
    found = ["" if np.isnan(i) else words[int(i)].lower() for i in data.X[:, 0]]
    assert found == [a.strip(' "?').lower() for a, _ in cells]
    assert_array_equal(data.X[:, 1], [float(b.strip(" ?NA") or "nan") for _, b in cells])
    assert_array_equal(rows(path, data), data.X)
