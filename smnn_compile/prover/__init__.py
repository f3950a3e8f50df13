"""Prove from an ONNX file's nodes and constants that its label keeps its promise.

This folder imports nothing else of smnn-compile's. docs/proof.md says what it proves and assumes.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from smnn_compile.prover import graph, promise
from smnn_compile.prover.answer import NO_BAND, answer_of, has_one_class
from smnn_compile.prover.band import Band
from smnn_compile.prover.boxes import curved_proof
from smnn_compile.prover.graph import BadFileError, Node, NotProvedError
from smnn_compile.prover.known import Arithmetic
from smnn_compile.prover.lines import Lead, is_lead
from smnn_compile.prover.pairs import straight_pairs
from smnn_compile.prover.rivals import is_band
from smnn_compile.prover.rows import STILL, row_of

__all__ = ["BadFileError", "Proof", "metadata_of", "prove"]


class Proof(NamedTuple):
    # The largest multiple of the promise's moves that is proved. None if the proof stopped early.
    multiple: float | None
    reason: str = ""  # why it stopped
    # [2, columns]: two rows on either side of where the band is narrowest. NaN means any value.
    weakest: np.ndarray | None = None

    @property
    def proved(self) -> bool:
        return self.multiple is not None and self.multiple >= 1


def metadata_of(content: bytes) -> dict[str, Any]:
    return promise.decoded(graph.properties(content))


def prove(content: bytes, metadata: Mapping[str, Any]) -> Proof:
    """The promise is the one that this metadata states, which need not be the file's own."""
    try:
        # Whatever is not finite fails a test further on.
        with np.errstate(all="ignore"):
            return _prove(graph.label_of(content), promise.stated(metadata))
    except NotProvedError as error:
        return Proof(None, str(error))
    except BadFileError:
        raise
    except (RecursionError, IndexError, ValueError, ArithmeticError, MemoryError):
        return Proof(None, "the graph's shapes or depth are not those of any net that it covers")


def _prove(label: Node, promised: promise.Promise) -> Proof:
    if has_one_class(label, promised.unknown):
        if np.isfinite([promised.low, promised.high]).any():
            raise NotProvedError("the prover does not cover the ranges of a net with one class")
        return Proof(np.inf)
    X = graph.upstream(label, lambda node: node.op == "Input")
    if X.dtype.name not in ("float32", "float64"):
        raise NotProvedError("the input is neither float32 nor float64")
    answer = answer_of(label, promised.unknown, Arithmetic(X.dtype))
    row = row_of(answer.conditions, answer.known, promised)
    found = straight_pairs(row, answer, promised) or curved_proof(row, answer, promised.unknown)
    if found is None and (test := next(filter(is_band, answer.conditions), None)):
        found = Band(test, row, answer, promised).weakest()
    if found is not None:
        multiple, points = found
        weakest = np.full((2, X.size), np.nan)
        weakest[:, row.source[row.source != STILL]] = points[:, row.source != STILL]
        return Proof(multiple, weakest=weakest)
    for test in filter(is_lead, answer.conditions):
        return Proof(Lead(test, row, answer, promised).multiple())
    raise NotProvedError(NO_BAND)
