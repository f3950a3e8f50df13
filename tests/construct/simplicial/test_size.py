from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smnn_compile.construct.simplicial.fit import descend
from smnn_compile.construct.simplicial.fit.ladder import Ladder, Rung
from smnn_compile.construct.simplicial.fit.margins import LabelledVertices, TrainingBand
from smnn_compile.construct.simplicial.fit.thinning import thinned
from smnn_compile.construct.training.rows import Batches

ROWS = 2000


def size_for(scores):
    rows = np.arange(ROWS)
    ladder = Ladder(SimpleNamespace(weights=np.ones(ROWS), held=rows, states=rows), list(scores))
    ladder.rungs = [Rung(n, [], np.full(ROWS, score), np.ones(ROWS)) for n, score in scores.items()]
    return ladder.size()


@pytest.mark.parametrize(
    ("scores", "least", "most"),
    [
        ({3: 0.9, 9: 0.9, 27: 0.9}, 3, 4),
        ({10: 0.8, 30: 0.85, 90: 0.9, 270: 0.89}, 85, 95),
        ({10: 0.8, 30: 0.9, 90: 0.906, 270: 0.9}, 45, 65),
        ({7: 0.8, 20: 0.9, 60: 0.89}, 16, 16),
        ({20: 0.9, 60: 0.89}, 20, 20),
        ({30: 0.5}, 30, 30),
    ],
)
def test_the_size_is_where_more_vertices_stop_paying(scores, least, most):
    assert least <= size_for(scores) <= most


def test_a_little_luck_moves_the_size_a_little():
    sizes = [size_for({30: 0.9, 90: score, 270: 0.9}) for score in np.arange(0.895, 0.92, 0.001)]
    assert sizes[0] < 35 < 85 < sizes[-1]
    assert np.abs(np.diff(np.log(sizes))).max() < np.log(1.2)


def thin(points, labels, count, Z, y):
    vertices = LabelledVertices(np.array(points, float), np.array(labels))
    batches = Batches(Z, y, np.random.default_rng(0))
    return thinned(vertices, count, batches, TrainingBand(np.full(Z.shape[1], 0.05), 2), 0.3)


def test_thinning_takes_a_misplaced_vertex_and_only_one_of_twins():
    x = np.linspace(0, 4, 400, endpoint=False)
    points = [[0.5], [0.501], [2.5], [0.1], [1.5], [3.5], [3.499]]
    left = thin(points, [0, 0, 0, 1, 1, 1, 1], 4, x[:, None], x.astype(int) % 2)
    assert left.points.round(1).ravel().tolist() == [0.5, 2.5, 1.5, 3.5]


@given(st.lists(st.integers(1, 12), min_size=2, max_size=4), st.integers(0, 30))
def test_thinning_leaves_the_count_and_every_class(counts, more):
    rng, k = np.random.default_rng(more), len(counts)
    labels = np.repeat(np.arange(k), counts)
    points, Z = rng.normal(size=(len(labels), 2)), rng.normal(size=(40, 2))
    left = thin(points, labels, k + more, Z, np.arange(40) % k)
    assert len(left.labels) == min(k + more, len(labels))
    assert set(left.labels) == set(labels)


@pytest.mark.parametrize(("rows", "least", "most"), [(10_000, 0.6, 0.8), (100, 0.08, 0.13)])
def test_a_descent_draws_the_rows_that_pull_unless_the_table_is_small(rows, least, most):
    rng, pulls = np.random.default_rng(0), np.arange(rows) % 10 == 0
    batches = Batches(rng.normal(size=(rows, 1)), np.zeros(rows, int), rng)
    assert least < pulls[descend._focused(batches, 0.25 * pulls).pick(2000)].mean() < most
