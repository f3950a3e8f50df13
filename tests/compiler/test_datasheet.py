import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import smnn_compile
from smnn_compile import InputError
from smnn_compile.contract.promise import tolerance_parts
from smnn_compile.data.columns.stated import ranges, tolerances

FEATURES = ("Temp C", "rh", "a=b")
FINITE = st.floats(allow_nan=False, allow_infinity=False)
PAIRS = st.tuples(FINITE, FINITE).map(sorted)
RANGES = PAIRS.flatmap(lambda p: st.tuples(*(st.sampled_from([end, None]) for end in p)))
ROWS = {"temp": [0, 0.1, 10, 10.1], "rh": [0.1, 0.7, 0.3, 0.5]}


@given(FINITE.map(abs), st.dictionaries(st.sampled_from(FEATURES), FINITE.map(abs)))
def test_tolerances_as_text_are_those_of_the_dictionary(rest, named):
    text = ",".join([repr(rest), *(f"{name}={t!r}" for name, t in named.items())])
    expected = dict.fromkeys(FEATURES, rest) | named
    assert tolerances(text, FEATURES) == tolerances(expected, FEATURES) == expected


@given(FINITE.map(abs), st.floats(0, 100, exclude_max=True).map(abs))
def test_a_percent_keeps_every_digit(fixed, percent):
    found = tolerances(f"{fixed!r} + {percent!r} %", FEATURES)
    assert tolerance_parts(found["rh"]) == (fixed, percent)
    assert isinstance(found["rh"], str) == (percent > 0)
    assert tolerances(found, FEATURES) == found


@given(st.dictionaries(st.sampled_from(FEATURES), RANGES, min_size=1))
def test_ranges_as_text_are_those_of_the_dictionary(named):
    text = ",".join(f"{name}={low}:{high}" for name, (low, high) in named.items())
    expected = {name: ends for name, ends in named.items() if ends != (None, None)}
    assert ranges(text.replace("None", ""), FEATURES) == ranges(named, FEATURES) == expected


@given(st.lists(st.sampled_from([*",=:-+%. 012²e\n", "rh", "nan", "inf"])).map("".join))
def test_any_text_gives_sound_values_or_one_line(text):
    for read, sound in [
        (tolerances, lambda t: all(0 <= part < np.inf for part in tolerance_parts(t))),
        (ranges, lambda ends: None in ends or -np.inf < ends[0] <= ends[1] < np.inf),
    ]:
        try:
            found, message = read(text, FEATURES), "--"
        except InputError as error:
            found, message = {}, str(error)
        assert all(map(sound, found.values()))
        assert message.startswith("--")
        assert "\n" not in message


def test_columns_are_named_loosely_or_by_number():
    expected = {"Temp C": 0.5, "rh": 2, "a=b": 0}
    assert tolerances(" 0 , temp_c = .5,2=2", FEATURES) == expected
    assert tolerances({"TEMP C": 0.5, 2: np.float32(2), 3: 0}, FEATURES) == expected
    assert tolerances(pd.Series(expected), FEATURES) == expected
    assert ranges("0:,rh=:,1=-40:125", FEATURES) == {"Temp C": (-40, 125), "a=b": (0, None)}


@pytest.mark.parametrize(
    ("read", "value", "words"),
    [
        (tolerances, "1,wind=2", "no feature 'wind'"),
        (tolerances, "1,rh=-2", "for 'rh' must be a finite number, 0 or more, not '-2'"),
        (tolerances, "100%", "a percent below 100, not '100%'"),
        (tolerances, "1,rh=3%+50", "for 'rh' must be like 3% or 50"),
        (tolerances, "-1+3%", "nothing negative"),
        (tolerances, np.nan, "not 'nan'"),
        (tolerances, True, "not 'True'"),
        (tolerances, [1, 2, 3], "must be a finite number"),
        (tolerances, "1,rh=1,2=1", "names 'rh' twice"),
        (tolerances, {"rh": 1}, "leaves out 'Temp C', 'a=b'"),
        (tolerances, "rh=0,5", "'5' names no column"),
        (ranges, "rh=5:1", "for 'rh' is reversed: 5:1"),
        (ranges, {"rh": (0, np.inf)}, "for 'rh' must be two finite numbers"),
        (ranges, "0-5", "not '0-5'"),
        (ranges, 5, "not '5'"),
    ],
)
def test_a_mistake_is_named(read, value, words):
    with pytest.raises(InputError, match=words):
        read(value, FEATURES)


def test_a_model_keeps_its_datasheet_and_its_promise(tmp_path):
    sheet = {"tolerance": {"temp": 2, "rh": 0.01}, "range": {"rh": (0.1, 0.7)}}
    smnn_compile.build(ROWS, list("aabb"), vertices="all", **sheet).save(tmp_path / "m.onnx")
    model = smnn_compile.load(tmp_path / "m.onnx")
    assert (model.tolerance, model.range) == tuple(sheet.values())
    assert (model.radius, model.norm) == (2, np.inf)
    # Neither end of the range is a float32, and rows lie on both.
    assert model.predict(ROWS).tolist() == list("aabb")
    assert model.predict([[0, 0.0999], [0, 0.7001]]).tolist() == ["unknown"] * 2
    temps = np.linspace(0, 10, 1001)
    labels = model.predict(np.column_stack([temps, np.full(1001, 0.4)]))
    assert not (np.abs(temps[labels == "a"][:, None] - temps[labels == "b"]) <= 4).any()


def test_a_row_outside_its_range_is_named():
    with pytest.raises(InputError, match=r"Row 4: 'temp' is 10\.1, outside its --range :10\."):
        smnn_compile.build(ROWS, list("aabb"), radius=1, range=(None, 10))
