"""The band, as the fit sees it.

A row's margin is the Euclidean distance from its worst allowed move to a bisector of p, its class's
nearest vertex, and a rival q. The band answers the row correctly if every margin is positive.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import expit

from smnn_compile.geometry import norms
from smnn_compile.geometry.neighbours import distance_keys, row_blocks
from smnn_compile.geometry.space import Box

FAR = 1e27  # a squared distance that rules a vertex out, and still fits in float32
# Even a hopeless row pulls this much, or a rare class would lose all bearing on its vertices.
PERSISTENCE = 0.05
# The numbers of second tests to choose from. Each test costs the file a pass over the features.
RETESTS_OF_RANGES, RETESTS_OF_BOXES = (0, 8, 16), (0, 2, 4, 8, 16, 32, 64, 128, 256)
MOST_STRETCH = 8  # or a rare row with a wide box in a narrow feature would fail every rival
MOST_RIVALS = 4  # for each row of a batch, on average


class LabelledVertices(NamedTuple):
    points: np.ndarray  # [n, d]
    labels: np.ndarray  # [n], ascending

    def copy(self) -> "LabelledVertices":
        return LabelledVertices(self.points.copy(), self.labels)


@dataclass(frozen=True, eq=False)
class TrainingBand:
    """A row must withstand every move in a ball, which is half that of the allowed moves.

    Behind curves, each row has a box of its own instead, and the axes are only typical of those.
    """

    axes: np.ndarray  # [d] the ball's semi-axes
    norm: float
    box: Box | None = None  # ranges that narrow the band, in norms 1 and 2
    half: np.ndarray | None = None  # [N, d] the half-widths of each row's own box

    @classmethod
    def of_boxes(cls, half: np.ndarray) -> "TrainingBand":
        axes = np.sqrt(np.einsum("ij,ij->j", half, half) / len(half))
        return cls(axes, np.inf, half=half if axes.any() else None)

    def at(self, rows: np.ndarray | slice) -> "TrainingBand":
        """For these of its rows."""
        return self if self.half is None else replace(self, half=self.half[rows])

    @property
    def retests(self) -> tuple[int, ...]:
        if self.half is not None:
            return RETESTS_OF_BOXES
        return (0,) if self.box is None else RETESTS_OF_RANGES

    @cached_property
    def stretch(self) -> np.ndarray:
        """[d]: the s for which |v|·h ≤ ‖v/s‖₂·‖h·s‖₂ is tightest, on a typical box and pair."""
        widths = self.axes / (self.axes.max() or 1)
        return np.asarray(np.maximum(widths, MOST_STRETCH**-2) ** -0.5)

    @cached_property
    def is_round(self) -> bool:
        """Whether it is equally wide in every direction, so that the nearest bisector is worst."""
        even = np.ptp(self.axes) <= 1e-4 * self.axes.max()
        return bool(even and (self.norm == 2 or not self.axes.any()))

    @property
    def is_plain(self) -> bool:
        """Whether each pair's worst move is the same length, straight towards its bisector."""
        return self.is_round and self.box is None

    @property
    def jitter(self) -> float:
        """Less where it would take rows off the bounds and the flats that narrow their band."""
        return 1.0 if self.box is None and self.half is None else 0.5

    @property
    def closed(self) -> "TrainingBand":
        """With no width, which leaves the plain distances to the bisectors."""
        return TrainingBand(0 * self.axes, 2)

    @cached_property
    def little_room(self) -> np.ndarray:
        """[d]: a column with less room than this moves to its bound, and leaves the ball free."""
        return norms.inscribed_box(self.axes, self.norm)

    def times(self, share: float) -> "TrainingBand":
        if share == 1:
            return self
        half = None if self.half is None else self.half * share
        return replace(self, axes=self.axes * share, half=half)

    def worst_move(self, v: np.ndarray, Z: np.ndarray | None = None) -> np.ndarray:
        """The move δ that makes v·δ greatest, where the rows Z go to Z − δ."""
        if self.half is not None:
            return np.asarray(np.copysign(self.half, v))
        if self.box is None or Z is None:
            return np.asarray(norms.steepest(v * self.axes, self.norm) * self.axes)
        # Products with masks, since np.where is several times slower on masks with no pattern.
        falls = v > 0
        to_bound = Z - (falls * self.box.low + ~falls * self.box.high)
        pinned = np.abs(to_bound) < self.little_room
        return np.asarray(to_bound * pinned + self.worst_move(v * ~pinned))


def margins(
    vertices: LabelledVertices, Z: np.ndarray, y: np.ndarray, band: TrainingBand, retested: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's least margin, and its p.

    A row that fails against at most `retested` rivals is tested again, with the narrowed band or
    its own box. The first test of a box is that of the ball around it, once it is stretched.
    """
    P = vertices.points
    least, own = np.empty(len(Z), P.dtype), np.empty(len(Z), np.int64)
    # Half the span of each pair of vertices. A row of it is filled when its p is first met.
    table = None if band.is_round or band.half is not None else np.empty((len(P), len(P)), P.dtype)
    filled = np.zeros(len(P), bool)
    order = np.argsort(y)
    for block in (
        order[b] for b in row_blocks(len(Z), 4 * len(P) + min(retested, len(P)) * Z.shape[1])
    ):
        p, nearest, found = _squares(vertices, Z[block], y[block])
        lengths = _distances(P[p], P)
        found -= nearest[:, None]
        found /= 2 * lengths
        if band.half is not None:
            shrunk = P / band.stretch
            radii = norms.length(band.half[block] * band.stretch, 2)
            found -= radii[:, None] * _distances(shrunk[p], shrunk) / lengths
        elif table is None:
            found -= band.axes[0]
        else:
            new = np.unique(p[~filled[p]])
            metric = norms.SCIPY_METRIC[norms.DUAL[band.norm]]
            table[new] = cdist(P[new] * band.axes, P * band.axes, metric)
            filled[new] = True
            found -= table[p] / lengths
        if retested:
            failing = found <= 0
            failing &= (np.count_nonzero(failing, axis=1) <= retested)[:, None]
            row, q = np.nonzero(failing)
            narrowed = pair_margins(P[p[row]], P[q], Z[block[row]], band.at(block[row]))[0]
            found[row, q] = np.maximum(found[row, q], narrowed)
        own[block], least[block] = p, found.min(axis=1)
    return least, own


def _distances(some: np.ndarray, P: np.ndarray) -> np.ndarray:
    squares = distance_keys(some, P)
    # Raised by its rounding bound, so that no square comes out negative.
    raised = 1 + 4 * (P.shape[1] + 2) * np.finfo(P.dtype).eps
    squares += np.einsum("ij,ij->i", some, some)[:, None] * raised + 1e-16
    return np.asarray(np.sqrt(squares, out=squares))


class Objective(NamedTuple):
    """A row's loss falls with its margin, which is a soft minimum over the nearest few bisectors.

    With `bounded` at 0 the loss is logistic, and pulls on every row. At 1 it is nearly a sigmoid:
    rows that cannot be won are almost let go.
    """

    band: TrainingBand
    temperature: float
    softness: float
    bounded: float = 1.0

    def gradient(
        self, vertices: LabelledVertices, Z: np.ndarray, y: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The gradient of the summed loss, and how nearly each row is won. y ascends."""
        P = vertices.points
        own, nearest, squares = _squares(vertices, Z, y)
        row, q = self._near_rivals(P, own, nearest, squares)
        p = own[row]
        band = self.band.at(row)
        margin, feet, length = pair_margins(P.take(p, 0), P.take(q, 0), Z.take(row, 0), band)

        starts = np.searchsorted(row, np.arange(len(Z)))
        least = np.minimum.reduceat(margin, starts)
        # Both are clipped clear of subnormal numbers, on which arithmetic crawls.
        share = np.exp(np.maximum((least[row] - margin) / self.softness, -20))
        won = expit(np.clip(least / self.temperature, -30, 30))
        pull = self.slope(won) / (self.temperature * np.add.reduceat(share, starts))
        weight = share * pull[row] / length

        # ∂margin/∂p = (foot − p)/length, and ∂margin/∂q = (q − foot)/length.
        # The sparse matrix has a column for each pair, with entries at its q and its p.
        ends = np.array([q, p], np.int32).T.ravel()
        signed = np.array([weight, -weight]).T.ravel()
        columns = np.arange(0, len(ends) + 1, 2, dtype=np.int32)
        gradient = sparse.csc_array((signed, ends, columns), (len(P), len(row))) @ feet
        gradient -= np.bincount(ends, signed, len(P)).astype(P.dtype)[:, None] * P
        return gradient, won

    def slope(self, won: np.ndarray) -> np.ndarray:
        """How steeply the loss falls with margin/temperature, for rows that are so nearly won."""
        return np.asarray((won**self.bounded + PERSISTENCE) * (1 - won))

    def _near_rivals(
        self, P: np.ndarray, p: np.ndarray, nearest: np.ndarray, squares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """(row, vertex) pairs: each row's nearest rival, and others that may be worse."""
        q = squares.argmin(axis=1)
        least = squares[np.arange(len(q)), q]
        # A rival farther from p has a nearer bisector, and one in another direction a wider band.
        reach = 3 * self.softness
        if not self.band.is_round:
            reach += norms.longest(self.band.axes, self.band.norm) / 2
        v = P.take(p, 0) - P.take(q, 0)
        length = np.sqrt(np.einsum("ij,ij->i", v, v))
        window = 2 * reach * length + np.abs(least - nearest) / 2 + 1e-20
        pairs = np.flatnonzero(squares <= (least + window)[:, None])
        row = pairs // len(P)
        if len(pairs) > (most := MOST_RIVALS * len(q)):
            depth = (squares.take(pairs) - least[row]) / window[row]
            kept = (depth < np.partition(depth, most)[most]) | (pairs - row * len(P) == q[row])
            pairs, row = pairs[kept], row[kept]
        return row, pairs - row * len(P)


def pair_margins(
    p: np.ndarray, q: np.ndarray, Z: np.ndarray, band: TrainingBand
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each margin; the foot, on the bisector, of the row's worst move; and ‖p − q‖."""
    v = p - q
    length = np.sqrt(np.einsum("ij,ij->i", v, v)) + 1e-12
    # A move along v has the same foot as no move.
    moved = Z if band.is_plain else Z - band.worst_move(v, Z)
    distance = np.einsum("ij,ij->i", v, moved - q) / length - length / 2
    v *= (distance / length)[:, None]
    margin = distance - band.axes[0] if band.is_plain else distance
    return margin, moved - v, length


def _squares(vertices: LabelledVertices, Z: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each row's p; ‖x−p‖² − ‖x‖²; and the same for each q, but `FAR` in its class. y ascends."""
    P, labels = vertices
    lifted = np.empty((len(P), P.shape[1] + 1), P.dtype)
    np.multiply(P, -2, out=lifted[:, :-1])
    np.einsum("ij,ij->i", P, P, out=lifted[:, -1])
    squares = np.concatenate([Z, np.ones((len(Z), 1), P.dtype)], axis=1) @ lifted.T
    classes = np.arange(labels[-1] + 2)
    rows, columns = y.searchsorted(classes), labels.searchsorted(classes)
    spans = zip(pairwise(rows.tolist()), pairwise(columns.tolist()), strict=True)
    own = [
        squares[top:bottom, left:right] for (top, bottom), (left, right) in spans if top < bottom
    ]
    p = np.concatenate([block.argmin(axis=1) for block in own]) + columns[y]
    nearest = squares[np.arange(len(Z)), p]
    for block in own:
        block.fill(FAR)
    return p, nearest, squares
