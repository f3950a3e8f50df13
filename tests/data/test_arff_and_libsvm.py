import gzip
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from smnn_compile.data import read_dataset, read_rows
from smnn_compile.errors import InputError

ARFF = """% It's a remark, with commas
@RELATION orchard
@attribute 'net mass' real
@attribute soil {clay,'wet, dark',lœss}
@attribute zone {1,2}
@attribute class {fig,plum}
@data
1.5,clay,2,fig
% between rows
?, 'wet, dark', 1, plum
2.5,lœss,?,fig
%
"""
LIBSVM = "-1 2:1.5 3:4 # a remark\n+1 1:3 3:5\n-1 1:0.5\n"


def rows(path, data):
    options = {"labelled": True, "categories": data.categories}
    (block,) = read_rows(path, data.features, data.layout, **options)
    return block


@pytest.mark.parametrize("text", [ARFF, ARFF.replace("'", '"').replace("\n", "\r\n")])
def test_arff(saved, text):
    path = saved(text, "a.arff")
    data = read_dataset(path)
    assert (data.features, data.classes) == (("net mass", "soil", "zone"), ("fig", "plum"))
    assert data.categories == {"soil": ("clay", "lœss", "wet, dark"), "zone": ("1", "2")}
    assert_array_equal(data.X, [[1.5, 0, 1], [np.nan, 2, 0], [2.5, 1, np.nan]])
    assert_array_equal(rows(path, data).X, data.X)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ARFF + "1,clay,1,?\n", "Row 4, column 'class' has no value"),
        (ARFF + "1,peat,1,fig\n", "line 13: .*peat"),
        (ARFF + "1,clay,1,fig,7\n", "Line 13 has 5 cells"),
        (ARFF + "1,clay\n", "Line 13 has 2 cells"),
        (ARFF + "{0 1}\n", "Sparse"),
        (ARFF.replace("real", "string"), "type string"),
        (ARFF.replace("real", "unreal"), "Cannot read"),
        (ARFF.partition("1.5")[0], "no rows"),
        ("1,2,fig\n", "no @data"),
    ],
)
def test_bad_arff(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_dataset(saved(text, "a.arff"))


def test_libsvm(saved):
    data = read_dataset(saved(gzip.compress(LIBSVM.encode()), "a.libsvm.gz"))
    assert (data.features, data.classes) == (("x1", "x2", "x3"), ("-1", "1"))
    assert data.X.tolist() == [[0, 1.5, 4], [3, 0, 5], [0.5, 0, 0]]
    block = rows(saved("+1 2:7\n", "b.svm"), data)
    assert (block.X.tolist(), block.labels.tolist()) == ([[0, 7, 0]], ["1"])
    with pytest.raises(InputError, match="from 0"):
        rows(saved("1 0:7\n", "b.svm"), data)


def test_indices_from_zero_do_not_shift_where_the_first_is_absent(saved):
    data = read_dataset(saved("0 0:1 1:2\n1 2:3\n", "a.svm"))
    assert rows(saved("1 1:7\n", "b.svm"), data).X.tolist() == [[0, 7, 0]]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (LIBSVM, "a.txt", r"ends in \.libsvm"),
        (LIBSVM, "a", r"ends in \.libsvm"),
        ("fig 1:2\n", "a.svm", "numeric label"),
        ("1 2:1 1:1\n", "a.svm", "rising order"),
        ("1 999999999:1\n", "a.svm", "past the limit"),
        ("", "a.svm", "no rows"),
    ],
)
def test_bad_libsvm(saved, text, name, message):
    with pytest.raises(InputError, match=message):
        read_dataset(saved(text, name))


def test_libsvm_names_its_extra(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.datasets", None)
    with pytest.raises(InputError, match=r"smnn-compile\[sklearn\]"):
        read_dataset(saved(LIBSVM, "a.libsvm"))
