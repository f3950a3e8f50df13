import numpy as np
import pytest

from smnn_compile.construct.problem import fewest_unbeaten

ROWS = 10_000


@pytest.mark.parametrize(
    ("counts", "lead", "chosen"),
    [((20, 40), 25, 1), ((20, 600), 25, 0), ((20, 600), 120, 1), ((10, 20), 15, 0)],
)
def test_a_larger_size_needs_a_lead_that_grows_with_its_cost(counts, lead, chosen):
    wins = [np.arange(ROWS) < 9000, np.arange(ROWS) < 9000 + lead]
    assert fewest_unbeaten(counts, wins, np.ones(ROWS), np.arange(ROWS)) == chosen
