"""Patterns of column names, in every option that takes several."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from smnn_compile import InputError, data
from smnn_compile.data.columns.stated import ranges, tolerances

FEATURES = ("gas1", "Gas 2", "gas_kind", "temp [C]")
TABLE = {
    "gas1": [0.5, 0.1, 0.7, 0.2],
    "gas2": [1.5, 0.3, 0.2, 0.9],
    "temp": [2.5, 1.1, 3.2, 0.4],
    "gas_class": list("abab"),
}
NAMES = st.lists(st.text("ab*?[]!-\\", min_size=1, max_size=4), min_size=1, max_size=6, unique=True)


def features(**options):
    selection, _ = data.split_selection(options)
    return list(data.as_dataset(TABLE, "gas_class", selection).features)


@given(NAMES, st.text("ab*?[]!-\\", max_size=2), st.text("ab*?[]!-\\", max_size=2))
def test_only_the_star_is_special_and_a_column_of_that_name_wins(names, before, after):
    pattern = f"{before}*{after}"
    rule = ".*".join(map(re.escape, pattern.split("*")))
    expected = [pattern] if pattern in names else [n for n in names if re.fullmatch(rule, n)]
    if expected:
        assert list(ranges(f"{pattern}=0:1", names)) == expected
    else:
        with pytest.raises(InputError, match="matches none of"):
            ranges(f"{pattern}=0:1", names)


@given(st.permutations(["gas*=50+3%", "gas1=2", "g*1=7", "*[c]=0.5", "*2=50.0+3%"]))
def test_a_name_wins_over_patterns_in_any_order_and_categories_are_skipped(items):
    found = tolerances(",".join(items), FEATURES, ["gas_kind"])
    assert found == {"gas1": 2, "Gas 2": "50+3%", "temp [C]": 0.5}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1,gas*=1,*2=3", r"'gas\*' and '\*2' disagree about 'Gas 2'"),
        ("1,*kind=1", "matches only columns of categories"),
        ("1,gas*=-1", r"for 'gas\*' must be"),
    ],
)
def test_a_mistake_in_a_pattern_is_named(text, words):
    with pytest.raises(InputError, match=words):
        tolerances(text, FEATURES, ["gas_kind"])


def test_features_and_drop_pass_over_what_another_option_names():
    assert features(features="gas*") == ["gas1", "gas2"]
    assert features(drop=["GAS*"]) == ["temp"]
    assert features(features="*", drop="gas2") == ["gas1", "temp"]
    with pytest.raises(InputError, match="--features and --drop both name column 'gas2'"):
        features(features="gas*", drop="*2")
    with pytest.raises(InputError, match="matches only what other options name"):
        features(features="*class")
    with pytest.raises(InputError, match=r"--drop: 'wind\*' matches none of 'gas1'"):
        features(drop="wind*")


def test_axes_take_a_pattern():
    assert data.feature_numbers(FEATURES, "gas *", "--axes") == [1, 2]


def test_one_column_needs_no_list():
    assert features(drop=1) == features(drop=[1]) == ["gas2", "temp"]


def test_a_name_that_fits_two_features_is_refused():
    assert tolerances("1,a_b=2", ["a b", "a_b"]) == {"a b": 1, "a_b": 2}
    with pytest.raises(InputError, match="all called 'A B'"):
        tolerances("1,A B=2", ["a b", "a_b"])
