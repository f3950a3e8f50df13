"""What a generator of C gives, and how it refuses a graph."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from smnn_compile.errors import InputError
from smnn_compile.ir import ops
from smnn_compile.ir.graph import NoRuleError
from smnn_compile.targets.c.readings import Readings


class Program(NamedTuple):
    """The body defines these two functions, which both return the label:

    int NAME_predict(const INPUT *x);
    int NAME_explain(const INPUT *x, int *guess, MARGIN *margin);

    It may use <stdint.h> and the header's NAME_COLUMNS, NAME_CLASSES, NAME_UNKNOWN and NAME_GAP.
    """

    name: str
    k: int
    body: str
    constant_bytes: int
    ram_bytes: int  # all of it on the stack
    work: int  # the most passes through loops, at every depth, in NAME_classify or NAME_predict
    declarations: str = ""  # more C for the header
    notes: tuple[str, ...] = ()  # paragraphs of plain text for the header's comment
    margin_step: float = 1.0  # what a margin of 1 is, in the promise's units
    readings: Readings | None = None  # integer code defines NAME_convert and NAME_classify too
    # From rows of cells to labels, for the self-test of code that may differ from the ONNX file.
    labels_of: Callable[[np.ndarray], np.ndarray] | None = None

    @property
    def input_type(self) -> str:
        return self.readings.steps.kind if self.readings else "float"

    @property
    def margin_type(self) -> str:
        return "uint32_t" if self.readings else "float"


def require(honoured: object, what: str) -> None:
    """A rule refuses operands that its kernel would not compute as the op says."""
    if not honoured:
        raise NoRuleError(f"The C target has no rule for {what}.")


def require_a_class(labels: np.ndarray, k: int) -> None:
    require(0 <= labels.min() <= labels.max() <= k, "labels that are not classes")
    if (labels == k).all():
        raise InputError("The model never gives a class. Build it from rows that differ.")


def require_ascending(labels: np.ndarray, k: int) -> None:
    require(np.array_equal(np.unique(labels), np.arange(k)), "a class with no plane")
    require((np.diff(labels) >= 0).all(), "planes that are not in the order of their classes")


def require_nearest_leads(op: ops.Softmin | ops.WitnessShares) -> None:
    """C computes no shares. It gives the nearest vertex's class for their leader."""
    falling = op.sharpness > 0 if isinstance(op, ops.Softmin) else op.tau > 1
    require(falling, "shares that do not fall with distance")
