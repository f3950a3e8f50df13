"""Read a line net's weights from the graph of its scores.

Those tensors have the rows on their last axis, and each rule here checks that they stay there.
"""

from typing import NamedTuple

import numpy as np

from smnn_compile.prover.graph import ROWS, Node, operands, require, unlike
from smnn_compile.prover.known import STEP_PASSES, Known
from smnn_compile.prover.rows import Row


class Layer(NamedTuple):
    """Block b gives weights[b]·source[reads[b]] + bias[b]."""

    source: Node
    reads: np.ndarray  # [blocks, inputs]
    weights: np.ndarray  # [blocks, units, inputs]
    bias: np.ndarray  # [blocks, units]


class Net(NamedTuple):
    """The scores are offset + shortcut·v + Σ outer·|head(v)|, for the lines' values v.

    Line b has the values mixing[b]·max(lines(z, 1)[b], floors[b]).
    """

    lines: Layer
    floors: np.ndarray  # [lines, units]
    mixing: np.ndarray  # [lines, width, units]
    heads: list[Layer]
    outers: list[np.ndarray]  # for each head, [pieces, all its units]
    shortcut: np.ndarray  # [pieces, all the values]
    offset: np.ndarray  # [pieces]
    depth: int  # the most roundings that a term of the last sum goes through


def net_of(scores: Node, row: Row, known: Known) -> Net:
    turned, offset = operands(scores, "Add", 2, "the sum of the nets and an offset")
    if turned.op != "Transpose" or turned.inputs[0].shape != (scores.size, ROWS):
        raise unlike(turned, "the sum of the nets")
    terms, depth = _sum(turned.inputs[0], known)
    known.arithmetic.hold(2 * scores.size * sum(term.source.size for term in terms))
    outers = {term.source: _spread(term) for term in terms}
    linear = [source for source in outers if source.op != "Abs"]
    if len(outers) != len(terms) or len(linear) != 1 or len(terms) < 2:
        raise unlike(turned, "one shortcut, and some output nets")
    values, shortcut = linear[0], outers.pop(linear[0])
    heads, last = _heads(outers, known)
    if any(head.source is not values for head in heads):
        raise unlike(values, "what every output net reads")
    lines, floors, mixing = _lines(values, known)
    features = lines.source
    is_turned = features.op == "Transpose" and features.shape == (row.d + 1, ROWS)
    if not is_turned or not row.is_lifted(features.inputs[0], known) or lines.bias.any():
        raise unlike(features, "the scaled features and a 1")
    offsets = known.exact(offset, scores.shape)
    return Net(lines, floors, mixing, heads, last, shortcut, offsets, depth + 1)


def _sum(node: Node, known: Known) -> tuple[list[Layer], int]:
    """Layers whose blocks add up to this [pieces, N], and the depth of that sum."""
    if node.op == "Sub" and node.inputs[0].shape == node.inputs[1].shape:
        (added, first), (taken, second) = (_sum(x, known) for x in node.inputs)
        return added + [x._replace(weights=-x.weights) for x in taken], max(first, second) + 1
    is_tiled = node.op == "ReduceSum" and node.axis == 0 and len(node.inputs[0].shape) == 3
    tiles = _layer(node.inputs[0] if is_tiled else node, known)
    require(not tiles.bias.any(), node, "a sum of products")
    return [tiles], sum(tiles.reads.shape)


def _spread(tiles: Layer) -> np.ndarray:
    """[pieces, source]: the same weights, as one matrix."""
    reads, columns = used(tiles.source, tiles.reads.ravel(), np.hstack(list(tiles.weights)))
    matrix = np.zeros((len(columns), tiles.source.size))
    matrix[:, reads] = columns
    return matrix


def used(source: Node, reads: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The reads that have a weight, and those weights. Two for one value could cancel."""
    kept = weights.any(axis=0)
    require(len(np.unique(reads[kept])) == kept.sum(), source, "read at most once by each sum")
    return reads[kept], weights[:, kept]


def _heads(outers: dict[Node, np.ndarray], known: Known) -> tuple[list[Layer], list[np.ndarray]]:
    """Output nets of one shape are one head, however many steps the graph takes for them."""
    steps = {folded: _layer(folded.inputs[0], known) for folded in outers}
    by_shape: dict[tuple[int, ...], list[Node]] = {}
    for folded, layer in steps.items():
        by_shape.setdefault(layer.weights.shape[1:], []).append(folded)
    heads = [_joined([steps[x] for x in group], known) for group in by_shape.values()]
    return heads, [np.hstack([outers[x] for x in group]) for group in by_shape.values()]


def _lines(values: Node, known: Known) -> tuple[Layer, np.ndarray, np.ndarray]:
    inner, floors, mixing = [], [], []
    for step in _parts(values):
        outer = _layer(step, known)
        units = outer.source
        in_order = np.array_equal(outer.reads, _elements(units))
        if units.op != "Max" or len(units.inputs) != 2 or not in_order or outer.bias.any():
            raise unlike(step, "a product with rectified units")
        require(units.inputs[0].shape == units.shape, units, "a floor under each unit")
        inner.append(_layer(units.inputs[0], known))
        floors.append(_for_each_unit(units.inputs[1], units, known))
        mixing.append(outer.weights)
    return _joined(inner, known), np.concatenate(floors), np.concatenate(mixing)


def _layer(node: Node, known: Known) -> Layer:
    known.arithmetic.spend(50 * STEP_PASSES)
    if len(node.shape) not in (2, 3) or node.shape[-1] != ROWS:
        raise unlike(node, "an op that keeps the rows apart")
    if len(parts := _parts(node)) > 1:
        return _joined([_layer(part, known) for part in parts], known)
    if node.op == "Add" and node.inputs[0].shape == node.shape:
        layer = _layer(node.inputs[0], known)
        require(not layer.bias.any(), node, "a layer with one bias")
        return layer._replace(bias=_for_each_unit(node.inputs[1], node, known))
    if node.op != "Affine" or node.inputs[0].shape[:-2] != node.inputs[1].shape[:-2]:
        raise unlike(node, "a layer of small nets")
    matrices, inputs, *bias = node.inputs
    source, reads = _copied(inputs, known)
    weights = known.exact(matrices).reshape(-1, *matrices.shape[-2:])
    known.arithmetic.hold(weights.size)
    biases = _for_each_unit(bias[0], node, known) if bias else np.zeros(weights.shape[:2])
    return Layer(source, reads.reshape(len(weights), -1), weights, biases)


def _parts(node: Node) -> tuple[Node, ...]:
    is_stack = node.op == "Concat" and node.axis == 0 and len(node.shape) == 3
    return node.inputs if is_stack else (node,)


def _joined(layers: list[Layer], known: Known) -> Layer:
    """Blocks with fewer inputs get more, of weight 0."""
    source, most = layers[0].source, max(layer.reads.shape[1] for layer in layers)
    if any(layer.source is not source for layer in layers):
        raise unlike(source, "what every net of its layer reads")
    known.arithmetic.hold(sum(layer.bias.size * (most - layer.reads.shape[1]) for layer in layers))
    reads, weights = [], []
    for layer in layers:
        spare = (0, most - layer.reads.shape[1])
        reads.append(np.pad(layer.reads, [(0, 0), spare]))
        weights.append(np.pad(layer.weights, [(0, 0), (0, 0), spare]))
    bias = np.concatenate([layer.bias for layer in layers])
    return Layer(source, np.concatenate(reads), np.concatenate(weights), bias)


def _copied(node: Node, known: Known) -> tuple[Node, np.ndarray]:
    """The tensor whose elements this one only copies, and which of a row's each element is."""
    require(node.shape[-1] == ROWS, node, "an op that keeps the rows apart")
    known.arithmetic.spend(node.size + STEP_PASSES)
    if node.op not in ("Reshape", "Take"):
        return node, _elements(node)
    source, elements = _copied(node.inputs[0], known)
    if node.op == "Take":
        return source, elements.take(node.value, node.axis)
    return source, elements.reshape(node.shape[:-1])


def _elements(node: Node) -> np.ndarray:
    return np.arange(node.size).reshape(node.shape[:-1])


def _for_each_unit(constant: Node, units: Node, known: Known) -> np.ndarray:
    values = np.broadcast_to(known.exact(constant), (*units.shape[:-1], 1))
    return values.reshape(-1, units.shape[-2])
