import pytest

from smnn_compile.data import Selection, read_dataset
from smnn_compile.errors import InputError

N = 30
SIZE = [i * 7 % N * 0.37 for i in range(N)]
MASS = [i * 7 % 11 + 0.5 for i in range(N)]
CLOCK = [i * 17.5 + i * i % 7 for i in range(N)]
KIND = ["fig", "plum", "pear"] * 10
NAMES = [f"farm {i}" for i in range(N)]
GRADE = [0, 1, 2] * 10


@pytest.fixture
def read(saved):
    def read(columns, header=True, **options):
        rows = [list(columns)] * header + list(zip(*columns.values(), strict=True))
        text = "".join(",".join(map(str, row)) + "\n" for row in rows)
        return read_dataset(saved(text), Selection(**options))

    return read


@pytest.mark.parametrize(
    ("columns", "label", "reason"),
    [
        ({"Target": GRADE, "size": SIZE, "legs": GRADE}, "Target", "name"),
        ({"kind": KIND, "size": SIZE}, "kind", "only text column"),
        ({"ripe": [True, False] * 15, "size": SIZE}, "ripe", "true and false"),
        ({"size": SIZE, "grade": GRADE}, "grade", "last column"),
    ],
)
def test_a_plain_label_is_taken_and_explained(read, columns, label, reason):
    data = read(columns)
    assert data.label == label
    assert reason in data.notes[0]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"kind": KIND, "farm": KIND, "size": SIZE}, "--label kind, --label farm"),
        ({"class": KIND, "target": GRADE, "size": SIZE}, "--label class, --label target"),
        ({"legs": GRADE, "size": SIZE, "grade": GRADE}, "--label grade, --label legs"),
        ({"grade": GRADE, "size": SIZE}, "--label grade"),
        ({"size": SIZE, "when": [2001, 2002] * 15}, "No column looks like classes"),
        ({"size": SIZE, "mass": MASS}, "No column looks like classes"),
        ({"size": SIZE, "label": MASS}, "measurements"),
        ({"size": SIZE, "label": [i * i for i in range(N)]}, "measurements"),
        ({"size": SIZE, "farm name": NAMES, "label": GRADE}, "text.*--drop 'farm name'"),
        ({"net": [f"{i // 2} kg" for i in range(N)], "label": GRADE}, "text.*--drop net"),
        ({"farm_id": KIND, "size": SIZE, "label": GRADE}, "ids.*--drop farm_id"),
        ({"size": SIZE, "day": ["2020-01-31"] * N, "kind": KIND}, "dates.*--drop day"),
        ({"n": range(1, N + 1), "size": SIZE, "kind": KIND}, "ids.*--drop n"),
        ({"farm_id": GRADE, "size": SIZE, "kind": KIND}, "ids.*--drop farm_id"),
        ({"farm": KIND, "size": SIZE, "sold": [0, 1] * 15}, "--label farm, --label sold"),
        ({"farm": KIND, "sold": [True, False] * 15, "size": SIZE}, "--label farm, --label sold"),
        ({"when": CLOCK, "mass": MASS, "kind": KIND}, "times.*--drop when"),
        ({"grade": GRADE, "size": SIZE, "state": ["ok"] * N}, "--label state, --label grade"),
        ({"kind": KIND * 3, "size": SIZE * 3, "n": [*range(5, 35)] * 3}, "--label kind, --label n"),
        ({"farm": KIND, "sold": [0, 1] * 15, "size": SIZE, "grade": GRADE}, "--label sold"),
        ({"grower": NAMES[:10] * 3, "size": SIZE, "label": GRADE}, "text.*--drop grower"),
        ({"kind": KIND}, "No column is left"),
    ],
)
def test_doubt_is_put_to_the_user(read, columns, message):
    with pytest.raises(InputError, match=message):
        read(columns)


def test_a_label_sorted_past_the_first_rows(read):
    data = read({"size": SIZE * 50, "grade": [0] * 1400 + [1] * 100})
    assert data.classes == ("0", "1")


@pytest.mark.parametrize("heading", ["id", "PlantId", "Unnamed: 0", ""])
def test_plain_ids_are_left_out_with_a_note(read, heading):
    data = read({heading: range(N), "size": SIZE, "kind": KIND})
    assert data.features == ("size",)
    assert "Left out" in data.notes[1]


def test_a_clock_is_judged_by_its_values(read):
    with pytest.raises(InputError, match=r"times.*--drop 2"):
        read({"a": MASS, "b": CLOCK, "kind": KIND}, header=False)
    assert read({"time": CLOCK, "kind": KIND}).features == ("time",)
    for values in (MASS, sorted(MASS), CLOCK[::2] + CLOCK[1::2]):  # sorted whole, or in parts
        assert read({"time": values, "size": SIZE, "kind": KIND}).features == ("time", "size")


def test_a_nearly_empty_feature_does_not_take_the_rows_with_it(read):
    sparse = [1.5, 2.5, 0.5] + [""] * (N - 3)
    columns = {"farm": KIND, "size": SIZE, "brix": sparse, "label": KIND}
    with pytest.raises(InputError, match=r"3 of 30 rows.*'brix'.*in 27.*--drop farm,brix"):
        read(columns, drop=("farm",), drop_missing=True)
    assert (
        len(read({"size": SIZE, "mass": MASS, "label": KIND[:3] + [""] * 27}, drop_missing=True).y)
        == 3
    )


def test_a_label_column_without_values(read):
    with pytest.raises(InputError, match="Line 1, column 2 has no value"):
        read({"size": SIZE, "label": [""] * N}, header=False, label="2")


def test_serial_numbers_without_a_header(read):
    columns = {"a": [500_000 + 977 * i for i in range(N)], "kind": KIND, "size": SIZE}
    with pytest.raises(InputError, match="--drop 1"):
        read(columns, header=False)
    assert read(columns, header=False, drop=("1",)).X[:, 0].tolist() == SIZE


def test_listed_features_are_taken_as_they_are_in_the_order_of_the_file(read):
    columns = {"id": range(N), "size": SIZE, "farm": KIND, "mass": MASS, "kind": KIND}
    data = read(columns, label="KIND", features=("4", "ID"))
    assert (data.features, data.X[1].tolist()) == (("id", "mass"), [1, MASS[1]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "colour"}, "no column 'colour'.*'size', 'kind'"),
        ({"drop": ("3",)}, "1 to 2"),
        ({"label": "kind", "drop": ("2",)}, "--label and --drop"),
        ({"features": ("size",), "drop": ("size",)}, "--features and --drop"),
        ({"encoding": "runes"}, "unknown"),
    ],
)
def test_bad_options(read, options, message):
    with pytest.raises(InputError, match=message):
        read({"size": SIZE, "kind": KIND}, **options)


@pytest.mark.parametrize(
    ("labels", "classes", "note"),
    [
        (["10", "9", "-1"], ("-1", "9", "10"), "by its name"),
        (["1", "01", "2"], ("01", "1", "2"), "equal as numbers"),
        (["1.000e+00", "1", "-0.0"], ("0", "1"), "are one class"),
        (["2E4", "01.0", "1.50"], ("01.0", "1.50", "2E4"), "by its name"),
        (["fig", "fig.", "ｆｉｇ"], ("fig", "fig.", "ｆｉｇ"), "'fig', 'fig.', 'ｆｉｇ' differ"),
        (["unknown", "None", "NA"], ("NA", "None", "unknown"), "'NA' is a class"),
        (["fig", "Fig", " fig "], ("Fig", "fig"), "letter case"),
        (["p\u00eache", "pe\u0302che", "10"], ("10", "p\u00eache"), "by its name"),
    ],
)
def test_labels_stay_text(read, labels, classes, note):
    data = read({"size": SIZE, "label": labels * 10})
    assert data.classes == classes
    assert any(note in sentence for sentence in data.notes)
