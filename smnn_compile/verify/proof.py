"""Put a promise to the prover, and report what an auditor needs."""

import math
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context, Decimal
from pathlib import Path
from typing import Any

from smnn_compile import prover
from smnn_compile.contract import promise
from smnn_compile.contract.options import Options
from smnn_compile.data.columns.stated import tolerances
from smnn_compile.errors import InputError
from smnn_compile.prover.graph import MOST_BYTES
from smnn_compile.rounding.errstate import default_errstate
from smnn_compile.storage.files import digest
from smnn_compile.version import VERSION

DOWNWARDS = Context(prec=6, rounding=ROUND_FLOOR)


@dataclass(frozen=True)
class Verdict:
    """What `prove` found. It is true if the promise is proved."""

    proved: bool
    reason: str  # why not
    promise: dict[str, Any]
    # The largest radius, or multiple of the tolerance, that is proved. None if the proof stopped.
    largest: float | None
    sha256: str
    version: str
    counterexample: dict[str, Any] | None

    def __bool__(self) -> bool:
        return self.proved

    def as_dict(self) -> dict[str, Any]:
        # JSON has no infinity.
        return vars(self) | ({"largest": "inf"} if self.largest == math.inf else {})


@default_errstate
def prove(
    model: str | Path | bytes, *, radius: float | None = None, tolerance: Any = None
) -> Verdict:
    """Prove from an ONNX file alone that its label keeps its promise, or the one given."""
    Options.given(radius=radius, tolerance=tolerance)
    name = "these bytes" if isinstance(model, bytes) else model
    try:
        content = model if isinstance(model, bytes) else _read(Path(model))
        metadata, described = _asked(prover.metadata_of(content), radius, tolerance)
        proof = prover.prove(content, metadata)
    except OSError as error:
        raise InputError(f"Cannot open {name}: {error.strerror}.") from error
    except prover.BadFileError as error:
        raise InputError(f"Cannot prove {name}: {error}.") from error
    pair = None
    if falls_short(proof):
        # Only now are SciPy and onnxruntime needed.
        from smnn_compile.verify.counterexample import counterexample

        pair = counterexample(content, metadata, proof.weakest)
    largest, why = _largest(proof, metadata), reason(proof)
    return Verdict(proof.proved, why, described, largest, digest(content), VERSION, pair)


def attempt(content: bytes, metadata: Mapping[str, Any]) -> prover.Proof:
    """For a file that is known to be a model, though it may be past the prover's limits."""
    try:
        return prover.prove(content, metadata)
    except prover.BadFileError as error:
        return prover.Proof(None, str(error))


def falls_short(proof: prover.Proof) -> bool:
    """Whether the proof went through, but for less than the promise."""
    return proof.multiple is not None and not proof.proved


def reason(proof: prover.Proof) -> str:
    if falls_short(proof):
        return "the band is too narrow for this promise"
    # A node's name, which may be of any length, stands near the start.
    why = proof.reason
    return why if len(why) <= 300 else f"{why[:60]}...{why[-200:]}"


def _read(path: Path) -> bytes:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise prover.BadFileError("it is not a plain file")
    if status.st_size > MOST_BYTES:
        raise prover.BadFileError(f"it is past the limit of {MOST_BYTES // 10**6} MB")
    return path.read_bytes()


def _asked(
    metadata: dict[str, Any], radius: float | None, tolerance: Any
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The metadata of a file that makes the promise asked for, and that promise described."""
    if radius is not None and "tolerance" in metadata:
        raise InputError("This file's promise is by tolerance. Ask about another with --tolerance.")
    try:
        if radius is not None:
            metadata["radius"] = float(radius)
        if tolerance is not None:
            given = tolerances(tolerance, metadata["features"], metadata.get("categories", ()))
            metadata |= {"tolerance": given, "radius": 2, "norm": "inf", "scale": "none"}
        described = promise.describe(metadata)
        list(promise.by_column(described))  # whatever cannot be printed fails here
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, OverflowError, AttributeError) as error:
        raise prover.BadFileError("its metadata states no promise of smnn-compile's") from error
    return metadata, described


def _largest(proof: prover.Proof, metadata: Mapping[str, Any]) -> float | None:
    if proof.multiple is None:
        return None
    asked = 1.0 if "tolerance" in metadata else float(metadata["radius"])
    rounded = float(DOWNWARDS.multiply(Decimal(float(proof.multiple)), Decimal(asked)))
    return max(asked if proof.proved else 0.0, rounded)
