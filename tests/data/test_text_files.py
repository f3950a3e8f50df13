import csv
import gzip
import io
import sys
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smnn_compile.data import Selection, read_dataset, read_rows
from smnn_compile.data.readers import delimited
from smnn_compile.errors import InputError

HEADER = "width,mass,fruit\n"
BODY = "1.5,20.25,fig\n-2.5,31,plum\n3.75,18.5,fig\n4,27.5,plum\n"
CLEAN = HEADER + BODY
X = [[1.5, 20.25], [-2.5, 31], [3.75, 18.5], [4, 27.5]]


def each_line(pattern, text=CLEAN):
    return "".join(pattern.format(*line.split(",")) + "\n" for line in text.splitlines())


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "some tabs doubled": CLEAN.replace(",", "\t").replace("31\t", "31\t\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": each_line("{:>8} {:>8}  {:8}"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and spaces": CLEAN.replace(",", " ").replace(".", ","),
    "decimal commas in quotes": each_line('"{}","{}",{}').replace(".", ","),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "spaces around cells": each_line(" {} , {} , {} "),
    "spaces around quotes": each_line('{}, {}, "{}" '),
    "title": "Harvest of the year,,\n,,\n" + CLEAN,
    "comments": "# from the scales\n# day: 4\n" + CLEAN,
    "commented header": "# " + CLEAN,
    "commented header with spaces": "# " + CLEAN.replace(",", " "),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "units": HEADER + "cm,g,\n" + BODY,
    "group headings": "Size,,Kind\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("plum\n", "plum\n\n,,\n  \n"),
    "empty columns": each_line(",{},{},{},,"),
    "separator after the data only": HEADER + each_line("{},{},{},", BODY),
    "row names under an empty heading": ",width,mass,fruit\n"
    + "".join(f"{i},{line}\n" for i, line in enumerate(BODY.splitlines())),
    "row names without a heading": HEADER
    + "".join(f'"{i + 1}",{line}\n' for i, line in enumerate(BODY.splitlines())),
    "many comments": "".join(f'# gain {i} of 2 "\n' for i in range(1500)) + CLEAN,
    "settings as wide as the rows": "# gain: 2\n" * 9 + CLEAN.replace(",", " "),
    "long title": "".join(f"Gain {i} of 2\n" for i in range(3)) + CLEAN,
    "repeated header": CLEAN.replace("3.75", HEADER + "3.75"),
    "joined files": CLEAN.replace("3.75", '\ufeff"width",mass,fruit\ncm,g,\n3.75').replace(
        HEADER, HEADER + "cm,g,\n", 1
    ),
    "single quotes": each_line("{},'{}','{}'"),
    "single quotes after spaces": each_line("{}, {}, '{}'"),
    "ruled header": HEADER + "-----,----,-----\n" + BODY,
    "typeset minus": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_alike(saved, form):
    data = read_dataset(saved(FORMS[form]))
    assert data.X.tolist() == X
    assert (data.features, data.label) == (("width", "mass"), "fruit")
    assert (data.classes, data.y.tolist()) == (("fig", "plum"), [0, 1, 0, 1])


@pytest.mark.parametrize("top", ["", "Harvest\n\n"])
def test_no_header(saved, top):
    data = read_dataset(saved(top + BODY))
    assert (data.X.tolist(), data.features) == (X, ("x1", "x2"))


@pytest.mark.parametrize(
    ("header", "features"),
    [("400,410,class", ("400", "410")), ("0,1,2", ("0", "1")), ('"a\nb",c,d', ("a\nb", "c"))],
)
def test_unusual_headers_are_not_data(saved, header, features):
    data = read_dataset(saved(f"{header}\n{BODY}"))
    assert (data.X.tolist(), data.features) == (X, features)


def test_a_first_row_that_may_be_a_header_is_asked_about(saved):
    path = saved("400,410,fruit\n" + BODY * 6)
    with pytest.raises(InputError, match="header or data"):
        read_dataset(path)
    assert read_dataset(path, Selection(label="fruit")).features == ("400", "410")


def test_a_header_of_numbers_may_come_again(saved):
    assert read_dataset(saved(f"400,410,class\n{BODY}" * 2)).X.tolist() == X * 2


def test_a_heading_may_also_be_a_class(saved):
    data = read_dataset(saved("width,mass,fig\n" + BODY), Selection(label="fig"))
    assert (data.X.tolist(), data.features) == (X, ("width", "mass"))
    path = saved("farm,width,mass,fig\n" + each_line("north,{},{},{}", BODY))
    assert read_dataset(path, Selection(drop=("1",))).features == ("width", "mass")


def test_names_from_a_comment_are_reported(saved):
    notes = read_dataset(saved("# Shed 4, wet, late\n" + BODY)).notes
    assert "Took the columns' names from the comment on line 1." in notes


def test_labels_that_start_like_comments_or_quotes(saved):
    data = read_dataset(saved("#1,1.5,2.5\n#1,2.5,0.5\n'tis,3.5,1.5\n'n',0.5,1.5\n"))
    assert [data.classes[i] for i in data.y] == ["#1", "#1", "'tis", "'n'"]


@pytest.mark.parametrize("pattern", ["{2},{0},{1}", "{0},{1},{2}"])
def test_a_label_without_a_heading(saved, pattern):
    path = saved("width,mass\n" + each_line(pattern, BODY))
    data = read_dataset(path)
    assert (data.X.tolist(), data.features) == (X, ("width", "mass"))
    (rows,) = read_rows(path, data.features, data.layout, labelled=True)
    assert rows.labels.tolist() == ["fig", "plum"] * 2


def test_a_very_long_cell(saved):
    limit = csv.field_size_limit()
    path = saved(each_line("{},{},{},remark").replace("fig,remark", "fig," + "a" * 200_000))
    assert read_dataset(path, Selection(drop=("remark",))).X.tolist() == X
    assert csv.field_size_limit() == limit


def test_gzip(saved):
    assert read_dataset(saved(gzip.compress(CLEAN.encode()), "data.csv.gz")).X.tolist() == X


def test_standard_input_is_read_and_left_open(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert read_dataset("-").X.tolist() == X
    assert not sys.stdin.closed


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_must_be_named(saved, encoding):
    path = saved(CLEAN.replace("plum", "pêche").encode(encoding))
    with pytest.raises(InputError, match="--encoding"):
        read_dataset(path)
    assert read_dataset(path, Selection(encoding=encoding)).classes == ("fig", "pêche")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        (b"\0\1\2", "not a table"),
        (CLEAN + "1,2\n", "Line 6 has 2 cells"),
        (CLEAN + "1,2,5,fig\n", "Line 6 has 4 cells"),
        (CLEAN + "\n1,,\n", "Line 7, column 'fruit' has no value.*--drop-missing"),
        (CLEAN + "1,2,\n", "Line 6, column 'fruit' has no value"),
        (CLEAN + "1,inf,fig\n", "Line 6, column 'mass' is infinite"),
        (CLEAN + "1,heavy,fig\n", "Line 6, column 'mass': 'heavy'"),
        (CLEAN + "1,1_0,fig\n", "'1_0' is not a number"),
        (HEADER + "wide,heavy,fig\n" + BODY, "--header 1,3"),
        ("wide,2,fig\n" + BODY, "Line 1, column 1: 'wide'"),
        (CLEAN + '1,2,"fig\n3,4,plum\n', "Line 6 opens a quote"),
        (CLEAN + '1,2,"fig\n3,4,"plum\n', "Line 6 opens a quote"),
        (CLEAN + "6.75,97.25,Total\n", "Line 6.*summary"),
        ("a,b\n" + "0.5,1.5,1\n" * 3, "3 cells, but the header has 2"),
        ("a,a,fruit\n" + BODY, "Columns 1, 2 are all called 'a'"),
    ],
)
def test_faults_are_located(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_dataset(saved(content))


@pytest.mark.parametrize("cell", ["1,234", "1.234,5", "1 234", "(5)", "5-"])
def test_other_notations_are_neither_guessed_nor_skipped(saved, cell):
    path = saved(f"a\tlabel\n7\tx\n{cell}\ty\n2.5\tx\n")
    with pytest.raises(InputError, match=r"Line 3.*not a plain number"):
        read_dataset(path, Selection(drop_missing=True))


def test_drop_missing_counts_rows_and_keeps_line_numbers(saved):
    path = saved(HEADER + "?,1,pear\n\n1,heavy,fig\n1,2,\n" + BODY)
    data = read_dataset(path, Selection(drop_missing=True))
    assert (data.X.tolist(), data.classes) == (X, ("fig", "plum"))
    assert "Skipped 3 rows with missing values." in data.notes
    assert data.place(0) == "line 6"


def test_unreadable_paths(saved, tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path, saved(CLEAN, "plain.csv.gz")):
        with pytest.raises(InputError, match="Cannot read"):
            read_dataset(path)


finite = st.floats(allow_nan=False, allow_infinity=False)
label = st.text('ab ,;".', min_size=1, max_size=5).map(lambda text: f"k{text}k")
remark = st.text('ab ,"\n', max_size=5)


@given(
    rows=st.lists(st.tuples(finite, remark, finite, label), min_size=1, max_size=150),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    block=st.integers(100, 400),
)
def test_what_csv_writes_comes_back_whatever_the_blocks(
    tmp_path_factory, rows, separator, quoting, block
):
    path = tmp_path_factory.mktemp("csv") / "data.csv"
    with path.open("w", newline="") as file:
        writer = csv.writer(file, delimiter=separator, quoting=quoting)
        writer.writerows([("a", "remark", "b", "label"), *rows])
    with mock.patch.object(delimited, "BLOCK_CHARACTERS", block):
        data = read_dataset(path, Selection(features=("a", "b")))
    assert data.X.tolist() == [[a, b] for a, _, b, _ in rows]
    assert [data.classes[i] for i in data.y] == [row[3] for row in rows]
    assert data.place(-1) == f"line {1 + len(rows) + sum(r[1].count(chr(10)) for r in rows[:-1])}"


@given(cell=st.text('0123456789.eE+-_ "nafi\xa0', max_size=6) | finite.map(repr))
def test_the_quick_and_the_careful_reader_agree(tmp_path_factory, cell):
    path = tmp_path_factory.mktemp("cell") / "data.csv"
    path.write_text(f"{CLEAN}1,{cell},fig\n", "utf-8")

    def outcome():
        try:
            return read_dataset(path).X.tobytes()
        except InputError as error:
            return str(error)

    quick = outcome()
    with mock.patch.object(np, "loadtxt", side_effect=ValueError):
        assert outcome() == quick


@given(text=st.text('12.,;\t "\nab#-', max_size=40))
def test_any_text_gives_a_dataset_or_a_message(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("any") / "data.csv"
    path.write_text(text)
    try:
        data = read_dataset(path)
    except InputError:
        return
    assert data.X.shape == (len(data.y), len(data.features))
    assert np.isfinite(data.X).all()
