"""The line net in float64, straight from its definition. It shares no code with the lowering."""

import numpy as np

from smnn_compile.nets.lines.net import LineNet
from smnn_compile.nets.lines.stack import Stack

ROWS_AT_ONCE = 512


def evidence(net: LineNet, Z: np.ndarray) -> np.ndarray:
    return np.asarray(scores(net, Z).reshape(len(Z), net.k, net.pieces).max(axis=2))


def scores(net: LineNet, Z: np.ndarray) -> np.ndarray:
    blocks = np.array_split(Z, len(Z) // ROWS_AT_ONCE + 1)
    return np.concatenate([_scores(net, block) for block in blocks])


def _scores(net: LineNet, Z: np.ndarray) -> np.ndarray:
    P = net.order
    grid = np.where(net.placement >= 0, Z[:, net.placement], 0).T.reshape(P, P, len(Z))
    xs = np.arange(P)
    on_lines = [grid[xs, (m * xs + c) % P] for m in range(P) for c in range(P)] + list(grid)
    values = [_small_net(net.lines, b, inputs) for b, inputs in enumerate(on_lines)]

    total = net.offset[:, None].astype(float)
    if net.points:
        for x, y in np.ndindex(P, P):
            through = [values[m * P + (y - m * x) % P] for m in range(P)] + [values[P * P + x]]
            total = total + _small_net(net.points, x * P + y, np.vstack(through))
    if net.families:
        for m in range(P + 1):
            total = total + _small_net(net.families, m, np.vstack(values[m * P : (m + 1) * P]))
    return np.asarray(total.T)


def _small_net(stack: Stack, b: int, inputs: np.ndarray) -> np.ndarray:
    hidden = stack.inner[b] @ inputs + stack.bias[b]
    half = len(hidden) // 2
    return np.asarray(stack.outer[b] @ np.vstack([np.abs(hidden[:half]), hidden[half:]]))


def band_margins(
    scores: np.ndarray, pieces: int, lipschitz: np.ndarray, r: float, room: np.ndarray | float = 0.0
) -> np.ndarray:
    """[N, pieces]: for each piece p of the leading class, the least of
    score p − score q − K(p, q)·r/2 over the pieces q of other classes, less the `room` of both.
    """
    leader, rows = scores.argmax(axis=1) // pieces, np.arange(len(scores))
    classes = np.arange(scores.shape[1]) // pieces
    rivals = np.where(classes == leader[:, None], -np.inf, scores + room)
    own, lowered = (leader * pieces + i for i in range(pieces)), scores - room
    return np.column_stack(
        [lowered[rows, p] - (rivals + lipschitz[p] * r / 2).max(axis=1) for p in own]
    )
