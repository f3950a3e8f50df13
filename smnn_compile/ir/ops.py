"""The ops. Each docstring is its meaning in real numbers, and `inspect --ir` prints it.

A class's base is the type of its result. k is the number of classes, and the label for unknown.
"""

from dataclasses import dataclass

import numpy as np

from smnn_compile.geometry.curves import Curves
from smnn_compile.geometry.meshes.mesh import Mesh
from smnn_compile.geometry.space import Space
from smnn_compile.ir.graph import NoRuleError, Op
from smnn_compile.nets.lines.net import LineNet


class Shares(Op):
    """[N, k], or [N, k+1] with a share for unknown. Each row sums to 1."""

    value = "shares"


class Label(Op):
    """[N]: a class, or k. It is k for every row outside the domain."""

    value = "class"


class Margin(Op):
    """[N]: a distance in the promise's units. It is 0 for every row outside the domain."""

    value = "to_rival"


@dataclass(frozen=True, eq=False)
class ReadColumns(Op):
    """Each row's features, how far each may move, and whether the row is in the domain."""

    space: Space
    value = "x"


@dataclass(frozen=True, eq=False)
class SquaredDistances(Op):
    """‖x − q‖² for each vertex q."""

    features: ReadColumns
    vertices: np.ndarray  # [n, d]
    labels: np.ndarray  # [n]; k marks a point whose labels tied
    k: int
    by_product: bool  # allows the form ‖q‖² − 2x·q + ‖x‖², which rounds more
    nearby_only: bool = False  # only a band reads them, so far vertices may be left out
    value = "squares"

    @property
    def space(self) -> Space:
        return self.features.space

    @property
    def classes(self) -> int:
        """With unknown, if some vertex has that label."""
        return max(self.k, int(self.labels.max()) + 1)


@dataclass(frozen=True, eq=False)
class Bend(Op):
    """f = φ(x), with a rising curve φ for each feature. The true f is in the box from φ(x − t) to
    φ(x + t), where t is half of an allowed move."""

    features: ReadColumns
    curves: Curves
    untied: bool = False  # the box must also hold the f of each row within t, as it rounds
    value = "f"

    @property
    def space(self) -> Space:
        return self.features.space


@dataclass(frozen=True, eq=False)
class PlaneScores(Op):
    """planes[q]·f + biases[q] for each vertex q."""

    box: Bend
    planes: np.ndarray  # [n, d]
    biases: np.ndarray  # [n]
    labels: np.ndarray  # [n], with every class
    k: int
    few: bool = True  # allows one product over all the ramps, which rounds more
    value = "scores"


@dataclass(frozen=True, eq=False)
class CentreSoftmax(Shares):
    """The softmax of each class's greatest score at the box's centre."""

    scores: PlaneScores


@dataclass(frozen=True, eq=False)
class Softmin(Shares):
    """softmax(−sharpness·d(c)²), where d(c) is the distance to class c's nearest vertex."""

    squares: SquaredDistances
    sharpness: float


@dataclass(frozen=True, eq=False)
class WitnessShares(Shares):
    """relu(tau − d(c)²/d₁²), normalized, where d(c) is the distance to class c's nearest vertex
    and d₁ the least of these."""

    squares: SquaredDistances
    tau: float


@dataclass(frozen=True, eq=False)
class SimplicialMap(Shares):
    """The barycentric coordinates of x in the simplex that holds it, summed by label."""

    features: ReadColumns
    mesh: Mesh
    k: int
    certified: bool  # the promise rests on the simplex, so a row that is in none is unknown


@dataclass(frozen=True, eq=False)
class DenseMap(Shares):
    """The first hidden layer gives x's barycentric coordinates in every simplex.
    A mask keeps the simplices that hold x.
    The second hidden layer, the 0/1 vertex map, sums them by label. The sums are normalized."""

    features: ReadColumns
    mesh: Mesh
    k: int
    certified: bool


@dataclass(frozen=True, eq=False)
class LineScores(Op):
    """Each line's net maps the features on it to values.
    Each output net maps the values of its lines to an output for each piece.
    A piece's score is the sum of those outputs."""

    features: ReadColumns
    net: LineNet
    value = "scores"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.net.space is not self.features.space:
            raise NoRuleError("A line net's weights belong to the features of its own space.")


@dataclass(frozen=True, eq=False)
class Softmax(Shares):
    """The softmax of each class's greatest score."""

    scores: LineScores


@dataclass(frozen=True, eq=False)
class Evidence(Op):
    """Each class's greatest score, or 0 outside the domain."""

    scores: LineScores
    value = "evidence"


@dataclass(frozen=True, eq=False)
class ClearsBand(Label):
    """The class of the nearest vertex p, if x is in G(p):
    ‖x − q‖² − ‖x − p‖² > span(p − q) + lead, for every vertex q of another class."""

    squares: SquaredDistances
    retested: int = 0  # this many rivals may fail, if each passes once the ranges narrow its span
    lead: float = 0.0
    untied: bool = False  # half of the band must also prove the guess, as it rounds
    value = "in_G"


@dataclass(frozen=True, eq=False)
class WinsBox(Label):
    """The class of a vertex p with score p − score q > lead on the whole box, for every vertex q of
    another class."""

    scores: PlaneScores
    retested: int | None = None  # the most rivals that may fail a cheaper test, by Cauchy–Schwarz
    lead: float = 0.0
    value = "wins"


@dataclass(frozen=True, eq=False)
class ClearsBound(Label):
    """The class of the leading piece i, if
    score i − score j > K(i, j)·width/2 + lead, for every piece j of another class."""

    scores: LineScores
    K: np.ndarray
    width: float
    lead: float = 0.0
    untied: bool = False
    value = "clear"


@dataclass(frozen=True, eq=False)
class Agrees(Label):
    """The label, if it has the first greatest share."""

    label: Label
    shares: Shares
    value = "agreed"


@dataclass(frozen=True, eq=False)
class Answer(Shares):
    """The shares, or all on unknown for a row that is outside, or that the label withholds."""

    shares: Shares
    label: Label | None
    k: int
    value = "probabilities"


@dataclass(frozen=True, eq=False)
class Leader(Label):
    """The first greatest share's class."""

    shares: Shares
    k: int
    value = "leader"


@dataclass(frozen=True, eq=False)
class NearestClass(Label):
    """The class of the nearest vertex."""

    squares: SquaredDistances
    value = "nearest"


@dataclass(frozen=True, eq=False)
class BestPlane(Label):
    """The class of the vertex with the greatest score at φ(x)."""

    scores: PlaneScores
    value = "best"


@dataclass(frozen=True, eq=False)
class Guess(Label):
    """The label where it is a class, and otherwise the leader."""

    label: Label
    leader: Label
    value = "guess"


@dataclass(frozen=True, eq=False)
class BisectorMargin(Margin):
    """The least move that brings a vertex of another class as near as the nearest."""

    squares: SquaredDistances
    # Those of the shares, where the label is their leader. Rounding can then tie more rows.
    tau: float = 0.0
    sharpness: float = 0.0


@dataclass(frozen=True, eq=False)
class PlaneMargin(Margin):
    """The least move in which a rival could reach the best score, at each curve's steepest."""

    scores: PlaneScores


@dataclass(frozen=True, eq=False)
class LeadMargin(Margin):
    """The least (score i − score j)/K(i, j), for the leading piece i and its rivals j."""

    scores: LineScores
    K: np.ndarray


@dataclass(frozen=True, eq=False)
class AtLeast(Margin):
    """The margin, raised to the floor wherever the label is a class."""

    features: ReadColumns
    margin: Margin | None
    label: Label
    floor: float
    value = "margin"
