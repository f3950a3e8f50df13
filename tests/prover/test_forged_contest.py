"""Small straight nets, labelled by one contest, that are made to get a false proof."""

import numpy as np
import pytest

from tests.prover.test_soundness import Net, is_proved, labels

OUT = 2.0**60
# The columns are for a row that is outside, for each vertex as p, and for each as a rival.
OUTSIDE, LOW, HIGH, LOW_RIVAL, HIGH_RIVAL = range(5)
Z, ONE, SQUARE, EXCESS = range(4)


class Contest(Net):
    """Vertices at −1 and 1 on a line, with a band from −0.075 to 0.075."""

    def __init__(self):
        super().__init__()
        self.weights = np.array(
            [[0, 2, -2, 2, -2], [0, 1, 1, 1, 1], [0, 1e-14, 1e-14, 0, 0], [-(2.0**79), 0, 0, 0, 0]]
        )
        self.table = np.array([[0, 0, OUT, OUT, -0.3], [0, OUT, 0, -0.3, OUT]])
        self.classes = np.array([2, 0, 1, 2, 2])

    def content(self):
        op = self.op
        sane = op("LessOrEqual", op("Abs", "X"), 8.0)
        z = op("Gemm", op("Where", sane, "X", 8.0), [[1.0, 0.0]], [0.0, 1.0])
        square = op("MatMul", op("Mul", z, z), [[1.0], [0.0]])
        excess = op("Gemm", op("Gemm", z, [[0.0], [2.0]], [-1.0]), [[-4.0]], square)
        p = op("ArgMin", op("MatMul", z, self.planes()), axis=1, keepdims=0)
        terms = op("Concat", z, square, excess, axis=1)
        totals = op("Gemm", terms, self.weights, op("Gather", self.table, p))
        return self.finished(op("Gather", self.classes, op("ArgMin", totals, axis=1, keepdims=0)))


def test_the_honest_net_is_proved_up_to_its_band():
    assert list(labels(Contest().content(), -3, -0.08, 0, 0.08, 3)) == [2, 0, 2, 1, 2]
    assert is_proved(Contest().content(), radius=0.149)
    assert not is_proved(Contest().content(), radius=0.151)


@pytest.mark.parametrize(
    ("part", "place", "value", "close"),
    [
        ("classes", HIGH_RIVAL, 1, (-0.08, -0.07)),
        ("classes", OUTSIDE, 0, (1.99, 2.01)),
        ("table", (0, HIGH), -1, (-0.3, -0.24)),
        ("table", (0, HIGH), 0.1, None),
        ("table", (0, LOW), 5, None),
        ("table", (0, HIGH_RIVAL), 0, (-0.001, 0.08)),
        ("table", (0, OUTSIDE), 1e30, None),
        ("weights", (Z, HIGH_RIVAL), -20, None),
        ("weights", (SQUARE, HIGH_RIVAL), 1, None),
        ("weights", (SQUARE, LOW), 0, None),
        ("weights", (EXCESS, LOW), 1, (-0.001, 0.08)),
        ("weights", (EXCESS, HIGH_RIVAL), -1, (-0.001, 0.08)),
        ("weights", (ONE, OUTSIDE), 1e30, None),
        ("weights", (ONE, slice(1, None)), -1, None),
        ("weights", (EXCESS, OUTSIDE), -1, None),
        ("weights", (EXCESS, OUTSIDE), -1e300, None),
    ],
)
def test_a_changed_contest_is_not_proved(part, place, value, close):
    """Some changes give two close inputs two classes. The rest only void a step of the proof."""
    net = Contest()
    getattr(net, part)[place] = value
    content = net.content()
    assert not is_proved(content)
    if close:
        assert set(labels(content, *close)) == {0, 1}
