"""What a generator of C gives, and how it refuses a graph."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from smnn_compile.errors import InputError
from smnn_compile.ir import ops
from smnn_compile.ir.graph import NoRuleError
from smnn_compile.rounding.floats import to_grid


class Steps(NamedTuple):
    """By column: an integer cell is (value − offset)/step, rounded to the nearest."""

    offset: np.ndarray
    step: np.ndarray
    whole: np.ndarray  # the cell is the value itself, and a fraction is a bad cell
    low: np.ndarray  # a value outside these ends is a bad cell
    high: np.ndarray
    used: np.ndarray  # any other column's cell is a gap, unless it is outside its range
    bits: int  # of a cell: 16 or 32

    @property
    def kind(self) -> str:
        return f"int{self.bits}_t"

    @property
    def bad(self) -> int:
        """The greatest cell is no reading, and always gives unknown."""
        return (1 << self.bits - 1) - 1

    @property
    def gap(self) -> int:
        return -self.bad - 1

    def codes(self, X: np.ndarray, dtype: str) -> np.ndarray:
        """Raw rows → cells, as the header converts them."""
        with np.errstate(over="ignore", invalid="ignore"):
            codes = np.rint((np.asarray(X, float) - self.offset) / self.step)
            stored = to_grid(X, dtype)
        in_range = (self.low <= stored) & (stored <= self.high)
        good = (np.abs(codes) < self.bad) & ((codes == X) | ~self.whole) & in_range
        ignored = np.isnan(X) | (~self.used & in_range)
        cells = np.where(ignored, self.gap, np.where(good, codes, self.bad))
        return cells.astype(f"int{self.bits}")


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
    declarations: str = ""  # more C for the header
    notes: tuple[str, ...] = ()  # paragraphs of plain text for the header's comment
    input_type: str = "float"  # or the steps' kind
    margin_type: str = "float"  # or an integer type of <stdint.h>
    margin_step: float = 1.0  # what a margin of 1 is, in the promise's units
    steps: Steps | None = None  # for integers
    # From rows of cells to labels, for the self-test of code that may differ from the ONNX file.
    labels_of: Callable[[np.ndarray], np.ndarray] | None = None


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
