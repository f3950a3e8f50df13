import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from smnn_compile.data import Selection, as_dataset, as_rows, read_dataset, read_rows
from smnn_compile.data.readers import delimited
from smnn_compile.errors import InputError
from smnn_compile.model.evaluation import evaluate

NAMED = "id,fruit,width,net mass\n1,fig,1.5,20\n2,plum,2.5,30\n"
NAMELESS = "71,fig,1.5,20\n93,plum,2.5,30\n"
X = [[1.5, 20], [2.5, 30]]
GAPS = [np.nan, np.nan]


@pytest.fixture(params=[NAMED])
def read(request, saved):
    """Read a file for a model that was built from the fixture's parameter."""
    data = read_dataset(saved(request.param, "train.csv"), Selection(drop=("1",)))
    layout = json.loads(json.dumps(data.layout))

    def read(content, labelled=False, **options):
        path = saved(content) if isinstance(content, str) else content
        rows = list(read_rows(path, data.features, layout, Selection(**options), labelled=labelled))
        X = np.concatenate([np.empty((0, 2)), *(block.X for block in rows)])
        return (X.tolist(), [text for block in rows for text in block.labels]) if labelled else X

    return read


for_both_models = pytest.mark.parametrize("read", [NAMED, NAMELESS], indirect=True)


@for_both_models
@pytest.mark.parametrize("text", [NAMED, NAMELESS, "1.5,20\n2.5,30\n", "1.5;20;\n2.5;30;\n"])
def test_the_training_layout_or_the_features_alone(read, text):
    assert read(text).tolist() == X


@for_both_models
@pytest.mark.parametrize("text", [NAMED, NAMELESS])
def test_labels(read, text):
    assert read(text.replace("fig", " fig "), labelled=True) == (X, ["fig", "plum"])


@for_both_models
def test_npz(read, tmp_path):
    np.savez(tmp_path / "a.npz", X=X, y=[1.0, 2.0])
    assert read(tmp_path / "a.npz", labelled=True) == (X, ["1", "2"])


def test_names_match_in_any_order_and_case(read):
    assert read("NET_MASS,remark,Width\n20,ripe,1.5\n30,,2.5\n").tolist() == X


def test_other_names_can_be_mapped(read):
    assert read("m,w\n20,1.5\n30,2.5\n", features=("w", "m")).tolist() == X


def test_only_a_header_gives_no_rows(read):
    assert read("width,net mass\n").shape == (0, 2)


@pytest.mark.parametrize("block", [12, 1000])
def test_rows_with_gaps_keep_their_place(read, monkeypatch, block):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", block)
    found = read("width,net mass\n,\nNA,?\n1.5,\n\n" + ",\n" * 9 + "2.5,30\n" * 5 + ",\n")
    assert_array_equal(found, [GAPS, GAPS, [1.5, np.nan], *[GAPS] * 9, *[X[1]] * 5])


@for_both_models
@pytest.mark.parametrize("header", ["", "width,net mass\n"])
def test_a_first_row_of_dashes_keeps_its_place(read, header):
    assert_array_equal(read(header + "-,-\n1.5,20\n2.5,30\n"), [GAPS, *X])


@pytest.mark.parametrize(("classes", "last"), [("ab", "0.25"), ("ab", "7"), ("01", "0.25")])
def test_an_id_is_not_mistaken_for_the_first_feature(saved, classes, last):
    data = read_dataset(saved("1.5,20,{}\n2.5,30,{}\n".format(*classes)), Selection(label="3"))
    arguments = saved(f"1,1.5,{last}\n2,2.5,30\n"), data.features, data.layout
    with pytest.raises(InputError, match=r"label was in column 3.*--drop"):
        next(read_rows(*arguments))
    assert next(read_rows(*arguments, Selection(drop=("1",)))).X[1].tolist() == X[1]
    assert next(read_rows(*arguments, Selection(label="3"))).X[1].tolist() == [2, 2.5]


@pytest.mark.parametrize("classes", [("1", "2"), ("1.0", "2.0000000e+00")])
def test_whole_labels_match_in_any_notation(read, classes):
    _, labels = read("1,1.00,0,0\n2,2,0,0\n3,01,0,0\n", labelled=True, label="2")
    counts = evaluate([*classes, "unknown"], [(np.array([0, 1, 0]), np.array(labels))])
    assert (counts.right, counts.unseen) == (2, ("01",))


def test_a_stray_word_is_an_error_or_on_request_a_gap(read):
    text = "width,net mass\n1.5,20\n2.5,heavy\n1.5,20\n"
    with pytest.raises(InputError, match="Line 3, column 'net mass': 'heavy'"):
        read(text)
    assert_array_equal(read(text, drop_missing=True), [X[0], [2.5, np.nan], X[0]])


def test_an_empty_label_is_an_error_or_on_request_skipped(read):
    text = NAMED + "3,,1,1\n"
    with pytest.raises(InputError, match="Line 4, column 'fruit' has no value"):
        read(text, labelled=True)
    assert read(text, labelled=True, drop_missing=True) == (X, ["fig", "plum"])


@pytest.mark.parametrize(
    ("text", "labelled", "message"),
    [
        ("width,height\n1,2\n", False, "lacks 1 column.*'net mass'"),
        ("1,2,3\n4,5,6\n", False, "takes 2 features.*3 columns"),
        ("width,net mass,farm\n1,2,north\n", True, "no label column 'fruit'"),
    ],
)
def test_what_is_missing_is_named(read, text, labelled, message):
    with pytest.raises(InputError, match=message):
        read(text, labelled)


def test_a_model_from_arrays_must_be_told_where_the_label_is(saved):
    data = as_dataset(X, [0, 1])
    arguments = saved("1.5,20,0\n2.5,30,1\n"), data.features, data.layout
    with pytest.raises(InputError, match="--label"):
        next(read_rows(*arguments, labelled=True))
    (rows,) = read_rows(*arguments, Selection(label="3"), labelled=True)
    assert (rows.X.tolist(), rows.labels.tolist()) == (X, ["0", "1"])


def test_names_that_differ_only_in_case_stay_apart():
    assert as_rows({"X": [2], "x": [1]}, ["x", "X"]).tolist() == [[1, 2]]
    with pytest.raises(InputError, match="lacks 1 column"):
        as_rows({"x": [1]}, ["x", "X"])


def test_features_named_by_numbers_are_found_in_a_header(saved):
    (rows,) = read_rows(saved("410,400,note\n20,1.5,a\n30,2.5,b\n"), ["400", "410"], {})
    assert rows.X.tolist() == X


def test_a_file_is_streamed(saved, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 100)
    sizes = [len(rows.X) for rows in read_rows(saved("1.5,20\n" * 1000), ["a", "b"], {})]
    assert sum(sizes) == 1000
    assert max(sizes) < 50


def test_as_rows():
    single = np.float32(X)
    assert as_rows(single, ["a", "b"]) is single
    assert as_rows([1, 2], ["a", "b"]).tolist() == [[1, 2]]
    assert as_rows([1, 2], ["a"]).tolist() == [[1], [2]]
    assert_array_equal(as_rows([[1, None]], ["a", "b"]), [[1, np.nan]])
    frame = pd.DataFrame({"B": [20, 30], "other": ["p", "q"], "a": [1.5, 2.5]})
    assert as_rows(frame, ["a", "b"]).tolist() == X
    assert as_rows(frame[:0], ["a", "b"]).shape == (0, 2)
    with pytest.raises(InputError, match=r"takes 3 features.*\(2, 2\)"):
        as_rows(X, ["a", "b", "c"])


def test_rows_given_as_cells_by_name_are_matched_by_name():
    row = {"b": 2, "a": 1.5}
    for one in (row, pd.Series(row), row | {"note": "wet"}):
        assert as_rows(one, ["a", "b"]).tolist() == [[1.5, 2]]
    assert_array_equal(as_rows([row, {"a": 3}], ["a", "b"]), [[1.5, 2], [3, np.nan]])
    assert as_rows(pd.Series([1, 2], ["p", "q"]), ["a"]).tolist() == [[1], [2]]
    with pytest.raises(InputError, match="lacks 1 column"):
        as_rows(pd.Series({"a": 1, "c": 2}), ["a", "b"])


def test_a_code_with_a_leading_zero_is_not_its_number():
    counts = evaluate(["01.0", "b", "unknown"], [(np.array([0]), np.array(["1"]))])
    assert (counts.right, counts.unseen) == (0, ("1",))
