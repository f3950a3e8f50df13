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
    evidence: np.ndarray,
    gram: np.ndarray,
    y: np.ndarray,
    target: float,
    temperature: float,
    power: float,
) -> tuple[float, np.ndarray, np.ndarray]:
    """A loss on the certified distances (evidence y − evidence j)/K(y, j), less the target.

    K(i, j) = ‖aᵢ − aⱼ‖ for vectors with this Gram matrix. With p the softmax of the row's class,
    the loss is (1 − pᵖᵒʷᵉʳ)/power: bounded, so that rows that cannot be won are let go. Also
    returns a matrix M such that the gradient for the vectors a is M·a.
    """
    rows, own = np.arange(len(y)), np.eye(len(gram), dtype=evidence.dtype)[y]
    squares = np.diag(gram) + np.diag(gram)[:, None] - 2 * gram
    K = np.sqrt(np.maximum(squares, 1e-6 * np.trace(gram) / len(gram)))[y]
    distances = (evidence[rows, y, None] - evidence) / K
    logs = log_softmax((1 - own) * (target - distances) / temperature, axis=1)
    kept = np.exp(np.maximum(power * logs[rows, y], -20))
    # The gradient for each distance, negated, over K.
    pull = np.exp(np.maximum(logs, -20)) * (1 - own) * kept[:, None] / (temperature * len(y) * K)
    pairs = own.T @ (pull * distances / K)
    pairs += pairs.T
    loss = float((1 - kept).mean() / power)
    return loss, pull - own * pull.sum(axis=1, keepdims=True), np.diag(pairs.sum(axis=1)) - pairs
