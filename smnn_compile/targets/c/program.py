"""What a generator of C reads from a graph, and what it gives."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from smnn_compile.errors import InputError
from smnn_compile.geometry.space import Space
from smnn_compile.ir import Graph, Node
from smnn_compile.ir import mathematical as maths
from smnn_compile.ir.node import Op

# The two values of int16_t that are no reading. The second always gives unknown.
GAP_CELL, BAD_CELL = -32768, 32767


class Steps(NamedTuple):
    """By column: an integer cell is (value − offset)/step, rounded to the nearest."""

    offset: np.ndarray
    step: np.ndarray
    whole: np.ndarray  # the cell is the value itself, and a fraction is a bad cell
    low: np.ndarray  # a value outside these ends is a bad cell
    high: np.ndarray


class Program(NamedTuple):
    """The body defines these two functions, which both return the label:

    int NAME_predict(const INPUT *x);
    int NAME_explain(const INPUT *x, int *guess, MARGIN *margin);

    It may use <stdint.h> and the header's NAME_COLUMNS, NAME_CLASSES, NAME_UNKNOWN and NAME_GAP.
    """

    name: str
    body: str
    constant_bytes: int
    ram_bytes: int  # all of it on the stack
    declarations: str = ""  # more C for the header
    notes: tuple[str, ...] = ()  # paragraphs of plain text for the header's comment
    input_type: str = "float"  # or "int16_t"
    margin_type: str = "float"  # or an integer type of <stdint.h>
    margin_step: float = 1.0  # what a margin of 1 is, in the promise's units
    steps: Steps | None = None  # for integers
    # From rows of cells to labels, for the self-test of code that may differ from the ONNX file.
    labels_of: Callable[[np.ndarray], np.ndarray] | None = None


class Witness(NamedTuple):
    space: Space
    vertices: np.ndarray  # [n, d] raw features, as float64
    labels: np.ndarray  # [n]; k marks a point whose labels tied
    k: int
    retested: int  # how many rivals may fail the band, if each passes it once narrowed


def find(graph: Graph, op: Op) -> Node | None:
    return next((node for node in graph.nodes if node.op is op), None)


def read_witness(graph: Graph) -> Witness:
    minima = find(graph, maths.class_minima)
    if minima is None:
        raise InputError(
            "Only the witness complex has integer C. Leave out --integer, or build the model "
            "with --complex witness."
        )
    squares, labels = minima.inputs
    retest, k = find(graph, maths.clears_on_retest), graph.outputs["probabilities"].shape[1] - 1
    vertices = squares.inputs[1].array.astype(float)
    retested = retest.attrs["most"] if retest else 0
    return Witness(squares.attrs["space"], vertices, labels.array, k, retested)
