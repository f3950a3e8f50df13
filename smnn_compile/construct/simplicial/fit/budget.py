"""How many steps of descent a fit gets. They depend on sizes alone, so builds repeat exactly."""

from typing import NamedTuple

from smnn_compile.construct.simplicial.fit.descend import BATCH
from smnn_compile.construct.simplicial.fit.margins import TrainingBand

# The multiply-adds to spend: a few seconds' worth on a small table, and more for each further row.
BASE_WORK, SMALL_TABLE_ROWS, WORK_PER_ROW, MOST_WORK = 1.6e11, 20_000, 2e6, 8e12
# Wide rows take more steps to learn from, so a cell's share grows with the width.
WORK_PER_CELL = 300
# A step costs (vertices + STEP_VERTICES) × (features + PASS_FEATURES) for each row. Finding each
# pair's worst move, where the band is not plain, costs up to as much as MOVE_VERTICES more.
PASS_FEATURES, STEP_VERTICES, MOVE_VERTICES = 150, 200, 2000
# More steps than these gain little: some for any net and more for each vertex, if there are rows.
SETTLING_STEPS, STEPS_PER_VERTEX = 1000, 4
WIDE = 150  # with more features than this, those steps grow in proportion
LEAST_STEPS, LONG_TRIAL_STEPS = 50, 2000
TRIAL_SHARE, REHEARSAL_SHARE = 0.18, 0.3  # of a full fit's steps


class Budget(NamedTuple):
    rows: int
    features: int
    effort: float

    def steps(self, count: int, band: TrainingBand, share: float) -> int:
        """For this share of a fit of `count` vertices, in the band's own coordinates."""
        d = len(band.axes)
        moves = 0 if band.is_plain else MOVE_VERTICES * d / (d + PASS_FEATURES)
        affordable = self._work / (BATCH * (count + STEP_VERTICES + moves) * (d + PASS_FEATURES))
        settling = (SETTLING_STEPS + STEPS_PER_VERTEX * count) * max(1, self.features / WIDE)
        useful = min(self.rows / 2 + 200, settling)
        least = min(LEAST_STEPS, 30 + self.rows / 5) * min(1, self.effort) ** 0.5 + 10
        steps = int(max(least, min(affordable, useful) * self.effort * share))
        if share <= TRIAL_SHARE and steps > LONG_TRIAL_STEPS:
            # A cap would give every size the same steps, and so favour the large ones.
            return max(LONG_TRIAL_STEPS, steps // 2)
        return steps

    @property
    def _work(self) -> float:
        more_rows = WORK_PER_ROW * max(0, self.rows - SMALL_TABLE_ROWS)
        return min(BASE_WORK + more_rows + WORK_PER_CELL * self.rows * self.features**2, MOST_WORK)
