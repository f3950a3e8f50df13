import re

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from smnn_compile.data import Selection, as_dataset, as_rows, read_dataset, split_selection
from smnn_compile.data.columns.stated import tolerances
from smnn_compile.errors import InputError

ROWS = "1.5,20,fig\n0.5,31,plum\n3.5,18,fig\n2.5,27,plum\n" * 3
HEADER = "width,mass,label\n"
NUMBERED = pd.DataFrame([[0.5, 10.5, 20.5], [1.5, 11.5, 21.5]])


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "real,real,word\n,,class\n" + ROWS,
        "Probes,2\nGain,1,1\nOffset,0,0\n" + HEADER + ROWS,
        "Orchard\nwidth,mass,\n" + re.sub(",(?=[fp])", ",,", ROWS),
    ],
)
def test_the_header_that_is_offered_reads_every_row_and_heading(saved, text):
    with pytest.raises(InputError, match="--header") as error:
        read_dataset(saved(text))
    header = re.search(r"--header (\d+(,\d+)?)", str(error.value))[1]
    data = read_dataset(saved(text), Selection(header=header))
    assert (data.features, len(data.y), data.classes) == (("width", "mass"), 12, ("fig", "plum"))


@pytest.mark.parametrize(("header", "rows"), [(0, 12), ("0,3", 10), ((0, 5), 8)])
def test_given_lines_are_obeyed(saved, header, rows):
    assert len(as_dataset(saved(ROWS), None, Selection(header=header)).y) == rows


@pytest.mark.parametrize("header", ["x", -1, "3,3", 99, "0,99", "1,2,3"])
def test_bad_lines(saved, header):
    with pytest.raises(InputError, match=r"--header|empty"):
        read_dataset(saved(HEADER + ROWS), Selection(header=header))


def test_a_heading_may_also_be_a_class(saved):
    data = read_dataset(saved("width,mass,fig\n" + ROWS))
    assert (data.features, data.label, len(data.y)) == (("width", "mass"), "fig", 12)


@pytest.mark.parametrize("title", ["Orchard\n", "Orchard,,\n\n"])
def test_a_title_may_come_again_with_the_header(saved, title):
    assert len(read_dataset(saved((title + HEADER + ROWS) * 2)).y) == 24


def test_a_sheet_is_chosen_by_name(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    for sheet, text in ((book.active, ROWS), (book.create_sheet("Late"), HEADER + ROWS * 2)):
        for line in text.splitlines():
            sheet.append(line.split(","))
    book.save(path)
    assert len(read_dataset(path, Selection(sheet="late", header="1,4")).y) == 22
    for sheet in (None, "Early"):
        with pytest.raises(InputError, match=r"'Late'.*--sheet"):
            read_dataset(path, Selection(sheet=sheet))


@pytest.mark.parametrize("separator", [",", "\t", " , "])
def test_arff_quotes_and_spaces(saved, separator):
    head = "@attribute 'K' real\n@attribute class { 'it\\'s, a' , b }\n@data\n"
    data = read_dataset(saved(f"{head}1{separator}b\n2{separator}'it\\'s, a'\n", "a.arff"))
    assert (data.features, data.classes, data.y.tolist()) == (("K",), ("b", "it's, a"), [0, 1])


def test_numeric_categories_in_an_array_are_not_indices():
    categories = {"gear": ("1", "2", "3"), "soil": ("clay", "sand")}
    rows = as_rows(np.array([[1, 1], [3, 0], [0, 1], [np.nan, 0]]), list(categories), categories)
    assert_array_equal(rows, [[0, 1], [2, 0], [-1, 1], [np.nan, 0]])


def test_the_default_names_of_pandas_count():
    data = as_dataset(NUMBERED, ["a", "b"], split_selection({"drop": [1]})[0])
    assert_array_equal(data.X, NUMBERED[[0, 2]])
    assert_array_equal(as_rows(NUMBERED[[2, 1, 0]], data.features), data.X)
    assert tolerances({0: 1, 2: 5}, data.features) == {"0": 1, "2": 5}
    with pytest.raises(InputError, match="no feature '1'"):
        tolerances({1: 1, 2: 5}, data.features)
    assert_array_equal(as_rows(NUMBERED, ["a", "b", "c"]), NUMBERED)
    every = as_dataset(NUMBERED, ["a", "b"], Selection(features=("1", "2", "3")))
    assert_array_equal(every.X, NUMBERED)


def test_the_arrow_type_of_a_polars_categorical():
    words = pa.array(["sand", "clay"], pa.string_view())
    soil = pa.DictionaryArray.from_arrays(pa.array([0, 1, None], pa.uint32()), words)
    data = as_dataset(pa.table({"soil": soil}), ["a", "b", "a"])
    assert_array_equal(data.X[:, 0], [1, 0, np.nan])
