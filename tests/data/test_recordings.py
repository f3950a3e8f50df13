"""Several files as one table, and the groups that rows belong to."""

from pathlib import Path

import numpy as np
import pytest

from smnn_compile.data import Selection, data_files, read_dataset, read_rows
from smnn_compile.errors import InputError

BY_FILE = Selection(label_by="file")
ROWS = "a,b\n1.5,2.5\n0.5,3.5\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Write files, given by name, into the current folder."""
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        return list(files)

    return write


def test_each_file_is_read_in_its_own_dialect(folder):
    dataset = read_dataset(folder({"Up.1.csv": ROWS, "down.txt": "log\nA;B\n7,5;8,5\n"}), BY_FILE)
    assert dataset.X.tolist() == [[1.5, 2.5], [0.5, 3.5], [7.5, 8.5]]
    assert [dataset.classes[c] for c in dataset.y] == ["Up", "Up", "down"]
    assert dataset.take(np.array([2])).place(0) == "line 3 of down.txt"


def test_a_folder_names_the_class_and_only_its_data_is_read(folder):
    others = [".git/x", "up/.DS_Store", "up/~$1.xlsx", "m.onnx", "m.smnn.npz", "m.png", "m.c"]
    folder(dict.fromkeys(["up/1.csv", "down/1.csv", "out/vectors.h", "out/x.csv", *others], ROWS))
    assert data_files(".") == [Path("down/1.csv"), Path("up/1.csv")]
    assert read_dataset(".", Selection(label_by="folder")).classes == ("down", "up")


def test_arrays_bring_their_own_labels(folder):
    for name in "pq":
        np.savez(name, X=np.eye(2), y=[name, "r"])
    dataset = read_dataset(".")
    assert [dataset.classes[c] for c in dataset.y] == ["p", "r", "q", "r"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,c\n1.5,2\n", "q.csv: It has column 'c' where p.csv has column 'b'"),
        ("b,a\n1.5,2\n", "q.csv: It has column 'b' where p.csv has column 'a'"),
        ("a,b,c\n1.5,2,3\n", "q.csv: It has 3 columns where p.csv has 2"),
        ("a,b\n1,2\n3,4\n5,oops\n", "q.csv: Line 4, column 'b'"),
        ("a,b\n1,2\n3,inf\n", "q.csv: Line 3, column 'b' is infinite"),
        ("", "q.csv: "),
    ],
)
def test_an_error_names_its_file(folder, text, message):
    with pytest.raises(InputError, match=f"^{message}"):
        read_dataset(folder({"p.csv": ROWS, "q.csv": text}), BY_FILE)


def test_a_file_counts_once(folder):
    folder({"d/p.csv": ROWS})
    with pytest.raises(InputError, match="given twice"):
        read_dataset(["d", "d/../d/p.csv"], BY_FILE)


@pytest.mark.parametrize("column", ["label\n0,1.5,2\n", "gait\nup,1.5,2\n"])
def test_a_second_label_is_no_feature(folder, column):
    heading, row = column.split("\n", 1)
    with pytest.raises(InputError, match=f"--drop {heading}"):
        read_dataset(folder({"up.csv": f"{heading},a,b\n{row * 3}"}), BY_FILE)


def test_a_clock_that_starts_again_in_each_file_is_noticed(folder):
    text = "t,a\n" + "".join(f"{i / 8},{i * 7 % 5}.5\n" for i in range(30))
    with pytest.raises(InputError, match="--drop t"):
        read_dataset(folder({"p.csv": text, "q.csv": text}), BY_FILE)


@pytest.mark.parametrize(("each", "grouped"), [(2, False), (3, True)])
def test_files_are_groups_if_every_class_has_enough(folder, each, grouped):
    folder({f"{name}.{i}.csv": ROWS for name, n in [("p", 5), ("q", each)] for i in range(n)})
    assert bool(read_dataset(".", BY_FILE).groups) == grouped


def test_a_group_spans_files_and_is_no_feature(folder):
    text = "who,a\nann,1.5\nbo,2.5\n,3.5\n"
    files = folder({"p.csv": text, "q.csv": text})
    with pytest.raises(InputError, match="Line 4, column 'who' has no value"):
        read_dataset(files, Selection(label_by="file", group="who"))
    chosen = Selection(label_by="file", group="who", features=("*",), drop_missing=True)
    dataset = read_dataset(files, chosen)
    assert dataset.features == ("a",)
    assert [dataset.groups.names[i] for i in dataset.groups.of_row] == ["ann", "bo"] * 2


@pytest.mark.parametrize(
    "chosen", [Selection(label="who"), Selection(label_by="file", group="who")]
)
def test_a_total_at_the_end_of_any_file_is_refused(folder, chosen):
    text = "who,a\nann,1.5\nbo,2.5\n"
    with pytest.raises(InputError, match=r"^p\.csv: Line 4, 'Total', looks like a summary"):
        read_dataset(folder({"p.csv": f"{text}Total,4\n", "q.csv": text}), chosen)


def test_a_later_file_is_opened_only_when_its_rows_are_wanted(folder):
    blocks = read_rows([*folder({"p.csv": ROWS}), "absent.csv"], ["b"], {})
    assert next(blocks).X.tolist() == [[2.5], [3.5]]
    with pytest.raises(InputError, match="absent"):
        next(blocks)
