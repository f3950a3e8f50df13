"""The hand-written gradients, against autograd's."""

import autograd
import autograd.numpy as anp
import numpy as np
import pytest

from smnn_compile.construct.lines import backprop, losses, training
from smnn_compile.construct.lines.shape import Shape
from smnn_compile.nets.lines import plane

RNG = np.random.default_rng(0)
Y = np.array([0, 1, 2, 2, 1])


def small_nets(arrays, inputs):
    inner, bias, outer = arrays
    hidden = anp.matmul(inner, inputs) + bias
    half = hidden.shape[1] // 2
    return anp.matmul(outer, anp.concatenate([anp.abs(hidden[:, :half]), hidden[:, half:]], axis=1))


@pytest.mark.parametrize("heads", [("points",), ("families",), ("points", "families")])
def test_the_network(heads, monkeypatch):
    monkeypatch.setattr(backprop, "TILE_VALUES", 16)
    placement, Z, slope = (
        plane.place_features(7, RNG),
        RNG.normal(size=(5, 7)),
        RNG.normal(size=(5, 3)),
    )
    weights = training.initial_weights(Shape(3, 3, 2, 4, 6, heads), placement, RNG)
    lines = weights.lines.astype("float64")
    heads = {head: stack.astype("float64") for head, stack in weights.heads.items()}

    def evidence(stacks):
        features = np.vstack([Z.T, np.zeros(5)])[placement[plane.points_on_lines(3)]]
        values = small_nets(stacks[0], features)
        reads = [plane.lines_read_by(head, 3) for head in heads]
        outputs = (
            small_nets(s, values[r].reshape(len(r), -1, 5))
            for s, r in zip(stacks[1:], reads, strict=True)
        )
        return sum(output.sum(axis=0) for output in outputs).T

    stacks, found = [stack.arrays for stack in (lines, *heads.values())], {}
    network = backprop.Network(placement, lines, heads)
    np.testing.assert_allclose(network.forward(Z), evidence(stacks))
    network.backward(slope, found.__setitem__)
    expected = autograd.grad(lambda s: (evidence(s) * slope).sum())(stacks)
    for i in range(3):
        ours = [found[tile][i].ravel() for tile in network.lines + network.heads]
        theirs = [stack[i].ravel() for stack in expected]
        np.testing.assert_allclose(np.concatenate(ours), np.concatenate(theirs), atol=1e-12)


def own_probability(logits):
    return anp.exp(logits[np.arange(5), Y]) / anp.exp(logits).sum(axis=1)


def test_cross_entropy():
    logits = RNG.normal(size=(5, 3))
    expected = autograd.value_and_grad(lambda x: -anp.log(own_probability(x)).mean())(logits)
    for ours, theirs in zip(losses.cross_entropy(logits, Y), expected, strict=True):
        np.testing.assert_allclose(ours, theirs)


@pytest.mark.parametrize("pieces", [1, 3])
def test_the_margin_loss_and_its_bound(pieces):
    n = 3 * pieces
    scores, vectors = RNG.normal(size=(5, n)), RNG.normal(size=(n, 4))
    others = np.arange(n) // pieces != Y[:, None]
    best = np.where(others, -np.inf, scores).argmax(axis=1)

    def loss(arguments):
        e, a = arguments
        K = anp.sqrt(((a[:, None] - a) ** 2).sum(axis=2) + np.eye(n))[best]
        logits = (0.2 - (e[np.arange(5), best][:, None] - e) / K) / 0.5
        return (1 - (1 + (others * anp.exp(logits)).sum(axis=1)) ** -0.3).mean() / 0.3

    value, (at_scores, at_vectors) = autograd.value_and_grad(loss)((scores, vectors))
    ours, slope, pairs = losses.margin_loss(scores, vectors @ vectors.T, Y, pieces, 0.2, 0.5, 0.3)
    assert ours == pytest.approx(value)
    np.testing.assert_allclose(slope, at_scores, atol=1e-8)
    np.testing.assert_allclose(pairs @ vectors, at_vectors, atol=1e-8)
