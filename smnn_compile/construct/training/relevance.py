"""Which columns a fitted net should use. Each idle one blurs its distances.

A column stays if any test finds that it matters: by itself, beside the others in a linear fit, or
in a vote of neighbours, which also sees columns that only interact.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri

from smnn_compile.construct.problem import Examples, Problem
from smnn_compile.construct.training.adam import Adam
from smnn_compile.construct.training.rows import sample_by_class
from smnn_compile.construct.training.workers import without_blas_threads
from smnn_compile.geometry.space import Space

LEAST_ROWS = 50  # independent ones; with fewer, finding nothing in a column means little
MOST_ROWS, MOST_CELLS = 20_000, 4_000_000
FALSE_SHARE = 0.01  # of the columns that a test keeps, about this share may be idle
MOST_DEVIATIONS = 4.0
STEPS, RATE, PENALTY = 200, 0.1, 0.003
ASKED, VOTERS = 128, 768  # the rows in a step
JUDGED, JUDGES = 1000, 1500  # and in a comparison
FAINT = 0.02  # of the greatest weight
MOST_TRIED = 24  # columns that only the vote speaks for
FEW_COLUMNS = 12
GREAT_GAIN = 0.05  # in the mean score
DOUBT = 0.02  # added to each vote's share, so that one mislabelled row costs little


@without_blas_threads()
def useful_columns(problem: Problem) -> np.ndarray:
    """[inputs]: whether to use each column. All stay, unless leaving some out is a gain."""
    source, everything = problem.space.source, problem.space.used
    rng = np.random.default_rng(problem.options.seed)
    rows = _independent(problem.examples, rng)
    if len(rows.y) < LEAST_ROWS or len(everything) == 1 or problem.k == 1:
        return everything
    alone = _by_column(_chance_alone(rows.X, rows.y), source)
    linear = _by_column(_chance_in_a_linear_fit(_standardized(rows.X), rows.y), source)
    used = _discoveries(alone) | _discoveries(linear)
    neighbours = _Neighbours(rows._replace(X=_as_read(rows.X, problem.space, rng)), source, rng)
    # Finding a column that only interacts takes longer than weighing those already found.
    weights = neighbours.learn_weights(STEPS // 2 if used.all() else STEPS)
    jury = neighbours.vote(JUDGED, JUDGES)
    used |= _missed(jury, weights, ~used)
    scores = jury.best_even(everything)
    if used.any() and jury.certainty((fewer := jury.best_even(used)) - scores) > 1:
        scores = fewer
    else:
        used = everything
    # Where a few columns say nearly all, even the others that matter may do harm.
    heavy = used & (weights > FAINT * weights.max())
    if 0 < heavy.sum() <= FEW_COLUMNS and _is_a_great_gain(jury, jury.best_even(heavy) - scores):
        return np.asarray(heavy)
    return np.asarray(used)


def _is_a_great_gain(jury: "_Vote", gains: np.ndarray) -> bool:
    """Large, beyond chance, and at no class's expense."""
    by_class = np.bincount(jury.truth, gains) / np.maximum(np.bincount(jury.truth), 1)
    large = jury.say @ gains > GREAT_GAIN and by_class.min() > -GREAT_GAIN
    return bool(large and jury.certainty(gains) > 3)


def _as_read(X: np.ndarray, space: Space, rng: np.random.Generator) -> np.ndarray:
    """Rows for a vote. A difference that an allowed move can undo is of no use, so it is blurred.

    An indicator keeps its size, or a rare category would be far from everything.
    """
    blurred = _standardized(X + space.moves.half_at(X) * rng.standard_normal(X.shape))
    return np.where(space.indicators, X * 2**0.5, blurred).astype(np.float32)


def _independent(examples: Examples, rng: np.random.Generator) -> Examples:
    """A sample with one row for each state and label, which weighs as much as they all do."""
    keys = examples.states * (examples.y.max() + 1) + examples.y
    _, first, state = np.unique(keys, return_index=True, return_inverse=True)
    most = min(MOST_ROWS, max(MOST_CELLS // examples.X.shape[1], JUDGES))
    some = sample_by_class(examples.y[first], most, rng)
    rows = Examples(*(part[first[some]] for part in examples))
    return rows._replace(weights=np.bincount(state, examples.weights)[some])


def _standardized(X: np.ndarray) -> np.ndarray:
    """With wild values drawn in, so that they do not flatten the rest."""
    for _ in range(2):
        X = X - X.mean(axis=0)
        X /= np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)
        X = np.clip(X, -MOST_DEVIATIONS, MOST_DEVIATIONS)
    return X


def _contrasts(y: np.ndarray) -> np.ndarray:
    """[n, classes]: each class against the rest, with mean 0 and length 1."""
    members = y[:, None] == np.unique(y)
    centred = members - members.mean(axis=0)
    return np.asarray(centred / np.linalg.norm(centred, axis=0))


def _chance_alone(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """[d]: the chance that an idle feature would set some class apart so clearly.

    This is Neyman's smooth test, on three powers of the ranks. A rare class has its own say.
    """
    contrasts, chances = _contrasts(y), np.ones(X.shape[1])
    for j, feature in enumerate(X.T):
        _, value, counts = np.unique(feature, return_inverse=True, return_counts=True)
        if degree := min(3, len(counts) - 1):
            ranks = (np.cumsum(counts) - counts / 2) / len(y)
            roots = np.sqrt(counts / len(y))[:, None]
            basis = np.linalg.qr(roots * np.vander(ranks, degree + 1, increasing=True))[0] / roots
            squares = ((basis[value, 1:].T @ contrasts) ** 2).sum(axis=0)
            chances[j] = chdtrc(degree, squares.max()) * (len(squares) - 1)
    return chances


def _chance_in_a_linear_fit(Z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """[d]: the same for its slope. A feature may matter only as a correction to another."""
    (n, d), contrasts = Z.shape, _contrasts(y)
    if n < 2 * d:
        return np.ones(d)
    Z = Z - Z.mean(axis=0)
    inverse = np.linalg.inv(Z.T @ Z + 1e-6 * n * np.eye(d))
    slopes = inverse @ (Z.T @ contrasts)
    noise = ((contrasts - Z @ slopes) ** 2).sum(axis=0) / (n - d - 1) + 1e-9 / n
    squares = slopes**2 / np.outer(inverse.diagonal(), noise)
    return np.asarray(chdtrc(1, squares.max(axis=1)) * (len(noise) - 1))


def _by_column(chances: np.ndarray, source: np.ndarray) -> np.ndarray:
    """A column's features stand or fall together."""
    first = np.unique(source, return_index=True)[1]
    return np.asarray(np.minimum.reduceat(chances, first) * np.bincount(source))


def _discoveries(chances: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's rule: the more columns matter, the less each needs to show."""
    ordered = np.sort(chances)
    passed = ordered <= FALSE_SHARE * np.arange(1, len(ordered) + 1) / len(ordered)
    return np.asarray(chances <= ordered[passed].max(initial=-1))


class _Vote(NamedTuple):
    """Rows are asked for their class, and rows of other groups vote by their nearness."""

    asked: np.ndarray  # [m, d]
    voters: np.ndarray  # [n, d]
    source: np.ndarray  # [d]
    truth: np.ndarray  # [m] the asked rows' classes
    agree: np.ndarray  # [m, n] whether the two have one class
    barred: np.ndarray  # [m, n] whether they are in one group
    say: np.ndarray  # [m] how much each asked row counts; they sum to 1

    def shares(self, weights: np.ndarray) -> np.ndarray:
        """[m, n]: the softmin of the squared distances, with these weights on the columns."""
        weighted = self.voters * weights[self.source].astype(np.float32)
        votes = (2 * self.asked) @ weighted.T
        votes -= np.einsum("ij,ij->i", weighted, self.voters)
        votes[self.barred] = -1e30
        votes -= votes.max(axis=1, keepdims=True)
        # The floor keeps the numbers normal, and so fast.
        np.exp(np.maximum(votes, -30, out=votes), out=votes)
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))

    def scores(self, weights: np.ndarray) -> np.ndarray:
        """[m]: the logarithm of each row's share of right votes."""
        return np.asarray(np.log(DOUBT + (self.shares(weights) * self.agree).sum(axis=1)))

    def gradient(self, weights: np.ndarray) -> np.ndarray:
        """Of the mean score, by each column's weight."""
        shares = self.shares(weights)
        right = (shares * self.agree).sum(axis=1, keepdims=True)
        pulls = shares * (right - self.agree) * (self.say[:, None] / (DOUBT + right))
        # Each row's pulls sum to 0, so the asked rows' own squares drop out.
        across = np.einsum("ij,ij->j", self.asked, pulls @ self.voters)
        return np.bincount(self.source, pulls.sum(axis=0) @ self.voters**2 - 2 * across)

    def best_even(self, used: np.ndarray) -> np.ndarray:
        """The scores with one weight on all these columns, the best of a few."""
        tried = (self.scores(used * total / used.sum()) for total in (4, 16, 64))
        return max(tried, key=lambda scores: float(self.say @ scores))

    def certainty(self, gains: np.ndarray) -> float:
        """The mean of these gains, in standard errors."""
        mean = self.say @ gains
        return float(mean / (np.linalg.norm(self.say * (gains - mean)) + 1e-4))


class _Neighbours:
    def __init__(self, rows: Examples, source: np.ndarray, rng: np.random.Generator) -> None:
        self.rows, self.source, self.rng = rows, source, rng
        # A rare class is drawn more often than its share, so that its columns are noticed.
        self.rarity = np.bincount(rows.y)[rows.y] ** -0.5

    def _draw(self, count: int) -> np.ndarray:
        keys = self.rng.exponential(size=len(self.rarity)) / self.rarity
        return np.argpartition(keys, min(count, len(keys)) - 1)[:count]

    def vote(self, asked: int, voters: int) -> _Vote:
        Z, y, weights, groups, _ = self.rows
        a, b = self._draw(asked), self._draw(voters)
        say = (weights[a] / weights[a].sum()).astype(np.float32)
        agree, barred = y[a, None] == y[b], groups[a, None] == groups[b]
        return _Vote(Z[a], Z[b], self.source, y[a], agree, barred, say)

    def learn_weights(self, steps: int) -> np.ndarray:
        """Neighbourhood components (Goldberger and others, 2004), with one weight a column."""
        count = int(self.source[-1]) + 1
        roots = np.full(count, min(1.0, (6 / count) ** 0.5))
        adam = Adam([roots], RATE, steps)
        for _ in range(steps):
            adam.step([2 * roots * (PENALTY - self.vote(ASKED, VOTERS).gradient(roots**2))])
        return roots**2


def _missed(jury: _Vote, weights: np.ndarray, doubtful: np.ndarray) -> np.ndarray:
    """The doubtful columns without which the vote is clearly worse. They leave lightest first, so
    that the last of several copies stays."""
    order = np.flatnonzero(doubtful & (weights > FAINT * weights.max()))
    order = order[np.argsort(weights[order])][-MOST_TRIED:]
    kept, clear = ~doubtful, -ndtri(FALSE_SHARE / len(weights))
    kept[order] = True
    scores = jury.scores(weights * kept)
    for j in order:
        kept[j] = False
        without = jury.scores(weights * kept)
        if jury.certainty(scores - without) > clear:
            kept[j] = True
        else:
            scores = without
    return np.asarray(kept & doubtful)
