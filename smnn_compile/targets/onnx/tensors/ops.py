"""Plain tensor ops: a name, a shape rule and a NumPy meaning for each. A schedule uses these."""

from collections.abc import Callable

import numpy as np

from smnn_compile.targets.onnx.tensors import shapes
from smnn_compile.targets.onnx.tensors.node import Op


def _along(function: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    return lambda x, axis, keep=False: function(x, axis=axis, keepdims=keep)


def _normalize(x: np.ndarray) -> np.ndarray:
    return x / x.sum(axis=1, keepdims=True)


def _merge(x: np.ndarray, axis: int) -> np.ndarray:
    return x.reshape(*x.shape[:axis], x.shape[axis] * x.shape[axis + 1], *x.shape[axis + 2 :])


def _put(x: np.ndarray, index: np.ndarray, values: np.ndarray, axis: int) -> np.ndarray:
    result = x.copy()
    np.put_along_axis(result, index, values, axis)
    return result


add = Op("add", shapes.elementwise, np.add)
sub = Op("sub", shapes.elementwise, np.subtract)
mul = Op("mul", shapes.elementwise, np.multiply)
div = Op("div", shapes.elementwise, np.divide)
maximum = Op("maximum", shapes.elementwise, np.maximum)
absolute = Op("absolute", shapes.elementwise, np.abs)
sqrt = Op("sqrt", shapes.elementwise, np.sqrt)
relu = Op("relu", shapes.elementwise, lambda x: np.maximum(x, 0))
clip = Op("clip", shapes.elementwise, lambda x, limit: np.clip(x, -limit, limit))

greater = Op("greater", shapes.comparison, np.greater)
at_most = Op("at_most", shapes.comparison, np.less_equal)
both = Op("both", shapes.elementwise, np.logical_and)
either = Op("either", shapes.elementwise, np.logical_or)
where = Op("where", shapes.selection, np.where)
cast = Op("cast", shapes.conversion, lambda x, dtype: x.astype(dtype))
# 1 where the operands are equal and 0 elsewhere, in the given type.
equality_mask = Op("equality_mask", shapes.conversion, lambda a, b, dtype: (a == b).astype(dtype))

matmul = Op("matmul", shapes.product, np.matmul)
affine = Op("affine", shapes.affine, lambda a, b, bias: a @ b + bias)
# Each row divided by its sum.
normalize = Op("normalize", shapes.rowwise, _normalize)
softmax = Op("softmax", shapes.rowwise, lambda x: _normalize(np.exp(x - x.max(1, keepdims=True))))

reduce_sum = Op("reduce_sum", shapes.reduction, _along(np.sum))
reduce_min = Op("reduce_min", shapes.reduction, _along(np.min))
reduce_max = Op("reduce_max", shapes.reduction, _along(np.max))
# Both take the first of a tie.
argmin = Op("argmin", shapes.arg_reduction, _along(np.argmin))
argmax = Op("argmax", shapes.arg_reduction, _along(np.argmax))

# `gather` takes whole slices of a table; `pick` takes one element for each index.
gather = Op("gather", shapes.gathering, lambda table, index, axis=0: table.take(index, axis))
pick = Op("pick", shapes.picking, np.take_along_axis)
# A copy, with values in place of the elements that `pick` would take.
put = Op("put", shapes.putting, _put)
# `shape` is what follows the first axis, which stays.
reshape = Op("reshape", shapes.reshaping, lambda x, shape: x.reshape(len(x), *shape))
# Joins an axis with the next.
merge = Op("merge", shapes.merging, _merge)
transpose = Op("transpose", shapes.transposition, lambda x, order=(1, 0): x.transpose(order))
concat = Op("concat", shapes.concatenation, lambda *xs, axis: np.concatenate(xs, axis))
cut = Op("cut", shapes.slicing, lambda x, axis, start, stop: x.take(range(start, stop), axis))

ALL = tuple(value for value in vars().values() if isinstance(value, Op))
