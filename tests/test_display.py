import csv
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from smnn_compile.display import csv_cell, printable


def test_printable():
    assert printable("pêche\x1b[2J\u202e\n") == "pêche\\x1b[2J\\u202e\\n"


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("fig", "fig"),
        ("-1", "-1"),
        ("+2.5e3", "+2.5e3"),
        ("=1+1", "'=1+1"),
        ("'=1+1", "''=1+1"),
        ("'tis a\\b", "'tis a\\b"),
        ("-1+1", "'-1+1"),
        (" @A1", "' @A1"),
        ("a;=1", '"a;=1"'),
        ('a "b"', '"a ""b"""'),
        ("\t=1", "\\t=1"),
    ],
)
def test_csv_cell(text, cell):
    assert csv_cell(text) == cell


@given(st.text())
def test_a_cell_is_one_field_that_keeps_its_text(text):
    ((field,),) = csv.reader([csv_cell(text)])
    if "\\" not in text:
        assert field in (printable(text), "'" + printable(text))
    assert not field.startswith(("=", "@"))


def test_no_two_texts_give_one_cell():
    pieces = ["'", "=", "-", "1", " ", '"', "\\", "t", "\t", "x1b", "\x1b"]
    texts = {"".join(parts) for parts in product(["", *pieces], repeat=4)}
    assert len(set(map(csv_cell, texts))) == len(texts)
