"""A line net's forward and backward passes, in tiles small enough to stay in cache."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from smnn_compile.nets.lines import plane
from smnn_compile.nets.lines.stack import Stack

# A few hundred rows of this many values stay in the processor's cache.
TILE_VALUES = 2048

Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
Update = Callable[["Tile", list[np.ndarray]], None]


class Tile:
    """Some nets of a stack, with views of their weights. Values are [nets, units, rows]."""

    def __init__(self, stack: Stack, reads: np.ndarray, first: int, is_head: bool) -> None:
        self.stack, self.reads, self.is_head = stack, reads, is_head
        self.span = slice(first, first + (reads.size if is_head else len(reads)))

    def forward(self, source: np.ndarray) -> np.ndarray:
        """The lines' values, or the sum of the output nets' outputs."""
        half = self.stack.folded
        self.hidden = self.stack.inner @ self._inputs(source)
        self.hidden += self.stack.bias
        self.signs = np.copysign(1, self.hidden[:, :half])
        self.hidden[:, :half] *= self.signs
        if self.is_head:
            return np.tensordot(self.stack.outer, self.hidden, ([0, 2], [0, 1]))
        return np.asarray(self.stack.outer @ self.hidden)

    def backward(
        self, source: np.ndarray, slope: np.ndarray, out: np.ndarray | None
    ) -> list[np.ndarray]:
        """The weights' gradients, from the outputs'. The inputs' gradient goes to `out`."""
        stack = self.stack
        at_hidden = stack.outer.mT @ slope
        at_hidden[:, : stack.folded] *= self.signs
        if out is not None:
            np.matmul(stack.inner.mT, at_hidden, out=out.reshape(len(at_hidden), -1, out.shape[-1]))
        return [
            at_hidden @ self._inputs(source).mT,
            at_hidden.sum(axis=2, keepdims=True),
            slope @ self.hidden.mT,
        ]

    def _inputs(self, source: np.ndarray) -> np.ndarray:
        return source.take(self.reads, axis=0).reshape(len(self.reads), -1, source.shape[-1])


class Network:
    """`each` maps a function over tiles, in any number of threads. Sums keep a fixed order."""

    def __init__(self, placement: np.ndarray, lines: Stack, heads: dict[str, Stack]) -> None:
        self.each: Map = map
        self.width = lines.outer.shape[1]
        self.lines = _tiles(lines, plane.features_on_lines(placement), 0, is_head=False)
        self.heads: list[Tile] = []
        for head, stack in heads.items():
            reads = plane.lines_read_by(head, lines.inner.shape[2])
            first = self.heads[-1].span.stop if self.heads else 0
            self.heads += _tiles(stack, reads, first, is_head=True)
        read = np.concatenate([tile.reads.ravel() for tile in self.heads])
        ones = np.ones(len(read), lines.inner.dtype)
        readers = sparse.csr_array((ones, (read, np.arange(len(read)))))
        self.readers = {tile: readers[tile.span] for tile in self.lines}
        self.at_inputs = np.empty((len(read), self.width, 0), lines.inner.dtype)

    def forward(self, Z: np.ndarray) -> np.ndarray:
        """[rows, d] → the summed outputs, [rows, k]."""
        # The last row, of zeros, is what a point with no feature reads.
        self.features = np.vstack([Z.T, np.zeros(len(Z), Z.dtype)])
        values = self.each(lambda tile: tile.forward(self.features), self.lines)
        self.values = np.concatenate(list(values))
        return np.asarray(sum(self.each(lambda tile: tile.forward(self.values), self.heads))).T

    def backward(self, slope: np.ndarray, update: Update) -> None:
        """Hand each tile's gradients to `update`, which may change its weights at once."""
        rows, at_outputs = len(slope), np.ascontiguousarray(slope.T)
        if self.at_inputs.shape[2] != rows:
            self.at_inputs = np.empty((*self.at_inputs.shape[:2], rows), self.at_inputs.dtype)

        def through_head(tile: Tile) -> None:
            update(tile, tile.backward(self.values, at_outputs, self.at_inputs[tile.span]))

        def through_lines(tile: Tile) -> None:
            at_values = self.readers[tile] @ self.at_inputs.reshape(len(self.at_inputs), -1)
            at_values = at_values.reshape(-1, self.width, rows)
            update(tile, tile.backward(self.features, at_values, None))

        list(self.each(through_head, self.heads))
        list(self.each(through_lines, self.lines))


def _tiles(stack: Stack, reads: np.ndarray, first: int, is_head: bool) -> list[Tile]:
    each_takes = reads.shape[1] if is_head else 1
    return [
        Tile(stack.part(g), reads[g], first + g.start * each_takes, is_head)
        for g in stack.tiles(TILE_VALUES)
    ]
