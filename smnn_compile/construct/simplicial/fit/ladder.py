"""Short fits with ever more vertices, and the size that their held-out rows speak for."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from smnn_compile.construct.problem import FEW_VERTICES, WORTHWHILE, standard_error
from smnn_compile.construct.simplicial.fit.descend import WHOLE_BAND
from smnn_compile.construct.simplicial.fit.fitter import Fitter, Trial
from smnn_compile.construct.training.workers import ahead

HOPELESS = 0.01  # a fall this far below the best ends the climb
# From this many vertices on, stop at the first size that gains nothing. It takes more if the fits
# are still nearer the constant's score than a perfect one, as on a chequerboard.
COSTLY, COSTLY_WHILE_POOR = 30, 250
LUCK = 0.25  # in standard errors of the best score
DOUBT = 0.7  # a rung that lags by this much of the price has 1/e of the say
NEARLY_FEW = 24  # up to here, FEW_VERTICES do nearly as well, and are much faster behind curves


class Rung(NamedTuple):
    """The trials of one size, and how they do on each held-out row."""

    size: int
    trials: list[Trial]
    wins: np.ndarray
    worths: np.ndarray


class Ladder:
    def __init__(self, fitter: Fitter, counts: list[int]) -> None:
        self.fitter, self.counts = fitter, counts
        self.shares = fitter.weights[fitter.held] / fitter.weights[fitter.held].sum()
        self.states = fitter.states[fitter.held]
        self.rungs: list[Rung] = []  # of consecutive counts

    def tried(self, count: int, band_share: float = WHOLE_BAND) -> Rung:
        fitter = self.fitter
        trials = fitter.trials(count, band_share)
        tests = zip(trials, fitter.splits, strict=True)
        worths = np.concatenate([fitter.worths(t.vertices, rows) for t, (_, rows) in tests])
        return Rung(count, trials, fitter.wins(trials), worths)

    @property
    def scores(self) -> np.ndarray:
        return np.array([self.shares @ rung.wins for rung in self.rungs])

    @property
    def price(self) -> float:
        """What twice the vertices must gain. The best of several fits owes some lead to luck."""
        return WORTHWHILE + LUCK * self.error_of(self.scores.max())

    def error_of(self, share: float) -> float:
        """The standard error of this share of the held-out rows."""
        # The shares may sum to a rounding more than 1.
        return float(standard_error(self.shares, self.states) * max(share * (1 - share), 0) ** 0.5)

    def climb(self, most_rungs: int, bar: float = 0.0) -> list[Rung]:
        done = self.rungs[-1].size if self.rungs else 0
        counts = [count for count in self.counts[:most_rungs] if count > done]
        with ahead([partial(self.tried, count) for count in counts]) as rungs:
            for _ in counts:
                if self.rungs and (self._settled() or self.cannot_reach(bar)):
                    break
                self.rungs.append(next(rungs))
        return self.rungs

    def cannot_reach(self, bar: float) -> bool:
        """Whether this share right would be missed if the last rung's gain came twice more."""
        if not bar or len(self.rungs) < 3:
            return False
        rights = [self.shares @ (rung.worths == 1) for rung in self.rungs]
        return bool(max(rights) + 2 * max(rights[-1] - rights[-2], 0) < bar)

    def size(self) -> int:
        """A mean of the rungs' sizes, so that luck in a near tie moves it less."""
        # A ladder behind curves starts part of the way up.
        for count in reversed(self.counts[: self.counts.index(self.rungs[0].size)]):
            if self._says().argmax() > 0:
                break
            self.rungs.insert(0, self.tried(count))
        size = round(2 ** (self._says() @ np.log2([rung.size for rung in self.rungs])))
        return FEW_VERTICES if self.counts[0] <= FEW_VERTICES < size <= NEARLY_FEW else size

    def nearest(self, size: float) -> Rung:
        return min(self.rungs, key=lambda rung: abs(np.log(rung.size / size)))

    def _says(self) -> np.ndarray:
        """Each rung's weight, by its score less the price of its vertices."""
        doublings = np.log2([rung.size for rung in self.rungs])
        return np.asarray(softmax((self.scores / self.price - doublings) / DOUBT))

    def _settled(self) -> bool:
        """Whether more vertices than the last rung has promise nothing."""
        scores = self.scores
        if scores.max() > 1 - WORTHWHILE:
            return True
        count = self.rungs[-1].size
        if len(scores) == 1 or self.counts.index(count) < 2:
            return False
        best = scores[:-1].max()
        if scores[-1] < best - HOPELESS - 0.3 * standard_error(self.shares, self.states):
            return True
        constant = np.bincount(self.fitter.y[self.fitter.held], self.shares).max()
        costly = COSTLY if best > (1 + constant) / 2 else COSTLY_WHILE_POOR
        return bool(count >= costly and scores[-1] < best + self.price)
