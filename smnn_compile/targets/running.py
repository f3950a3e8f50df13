"""What running any target takes and gives."""

from collections.abc import Callable

import numpy as np

from smnn_compile.errors import InputError
from smnn_compile.rounding.errstate import default_errstate

Outputs = dict[str, np.ndarray]  # by name, in the file's order
Runner = Callable[[np.ndarray], Outputs]

# Rows go through a graph in batches whose largest value stays in the processor's cache. Products
# want a few hundred rows, though, so a wide graph may take more memory than that.
BATCH_BYTES, PRODUCT_ROWS, MOST_BATCH_BYTES = 1 << 21, 256, 1 << 26


class RunError(InputError):
    """A runtime opened a file, but could not run it."""


def batched(runner: Runner, row_bytes: int, dtype: str) -> Runner:
    """A runner that takes any number of rows, of any float type, in bounded memory."""
    size = max(BATCH_BYTES // row_bytes, min(PRODUCT_ROWS, MOST_BATCH_BYTES // row_bytes), 1)

    def run_batch(X: np.ndarray) -> Outputs:
        if X.dtype != dtype:
            # Too large for the file's type is infinite, and so unknown.
            with np.errstate(over="ignore"):
                X = X.astype(dtype)
        try:
            return runner(np.ascontiguousarray(X))
        except MemoryError:
            raise
        except Exception as error:  # each runtime has its own types
            reason = " ".join(str(error).split())[:200]
            raise RunError(f"The file does not run, and may be damaged: {reason}") from error

    @default_errstate
    def run(X: np.ndarray) -> Outputs:
        if len(X) <= size:
            return run_batch(X)
        parts = [run_batch(X[start : start + size]) for start in range(0, len(X), size)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    return run
