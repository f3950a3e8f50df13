import numpy as np
import pytest

import smnn_compile
from tests.support import moons, stripes


def test_the_range_runs_from_nearly_free_to_costly_in_any_units():
    X, y = moons(240, noise=0.15)
    report = smnn_compile.sweep(X * 1000, y, vertices=8)
    results = report["results"]
    assert (report["training_rows"], report["held_out_rows"]) == (180, 60)
    assert [result["radius"] for result in results] == [0, 50, 100, 200, 500, 1000]
    assert all(r["right"] + r["unknown"] + r["wrong"] == 60 and r["bytes"] > 0 for r in results)
    assert results[1]["right"] > 54 > results[-1]["right"]


def test_scaling_is_tried_where_ranges_differ_widely():
    X, y = stripes(200, 2, noise=0)
    results = smnn_compile.sweep(X * [1, 1e4], y, vertices="all")["results"]
    best = {
        s: np.max([r["right"] for r in results if r["scale"] == s]) for s in ("none", "standard")
    }
    assert best["standard"] > best["none"] + 15


def test_more_vertices_cost_bytes_and_gain_accuracy():
    report = smnn_compile.sweep(
        *moons(240, noise=0.1), radius=0.02, range=(-9, 9), complex="witness"
    )
    first, *_, last = report["results"]
    assert (report["varied"], first["vertices"]) == ("vertices", 2)
    assert all(first[key] < last[key] for key in ("vertices", "bytes", "c_bytes", "right"))


def test_the_radii_are_those_of_the_numeric_columns():
    X, y = moons(120, noise=0.1)
    table = {"kind": ["oak", "elm"] * 60, "a": X[:, 0] / 1000, "b": X[:, 1] / 1000}
    table["a"][::7] = np.nan
    results = smnn_compile.sweep(table, y, vertices="all", range={"b": (-1, 1)})["results"]
    assert 0 < results[-1]["radius"] < 0.005
    with pytest.raises(smnn_compile.InputError, match="No column is numeric"):
        smnn_compile.sweep({"kind": table["kind"]}, y)
