"""What training minimizes. Each loss returns its mean over the rows, and its gradients."""

import numpy as np
from scipy.special import log_softmax


def cross_entropy(logits: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    logs, rows = log_softmax(logits, axis=1), np.arange(len(y))
    # A floor keeps the gradient clear of subnormal numbers, on which arithmetic crawls.
    slope = np.exp(np.maximum(logs, -30))
    slope[rows, y] -= 1
    return -float(logs[rows, y].mean()), slope / len(y)


def margin_loss(
    scores: np.ndarray,
    gram: np.ndarray,
    y: np.ndarray,
    pieces: int,
    target: float,
    temperature: float,
    power: float,
) -> tuple[float, np.ndarray, np.ndarray]:
    """A loss on the certified distances (score p − score q)/K(p, q), less the target, from the
    leading piece p of the row's class to each piece q of another.

    K(p, q) = ‖a_p − a_q‖ for vectors with this Gram matrix. With s the softmax of the row's class,
    the loss is (1 − sᵖᵒʷᵉʳ)/power: bounded, so that rows that cannot be won are let go. Also
    returns a matrix M such that the gradient for the vectors a is M·a.
    """
    rows, lengths = np.arange(len(y)), np.diag(gram)
    best = y * pieces + scores.reshape(len(y), -1, pieces)[rows, y].argmax(axis=1)
    squares = lengths + lengths[best, None] - 2 * gram[best]
    K = np.sqrt(np.maximum(squares, 1e-6 * lengths.mean()))
    distances = (scores[rows, best, None] - scores) / K
    others = np.arange(len(gram)) // pieces != y[:, None]
    logits = (target - distances) * others / temperature
    top = logits.max(axis=1, keepdims=True)
    shares = np.exp(np.maximum(logits - top, -20)) * others
    total = shares.sum(axis=1, keepdims=True) + np.exp(-np.minimum(top, 40))
    kept = np.exp(np.maximum(-power * (top + np.log(total)), -20))
    # The gradient for each distance, negated, over K.
    pull = shares * (kept / (total * temperature * len(y))) / K
    own = np.zeros_like(scores)
    own[rows, best] = 1
    pairs = own.T @ (pull * distances / K)
    pairs = pairs + pairs.T
    pull[rows, best] = -pull.sum(axis=1)
    return float((1 - kept).mean() / power), pull, np.diag(pairs.sum(axis=1)) - pairs
