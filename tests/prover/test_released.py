"""Files that 0.5.0 wrote from generated rows, in graphs that the compiler no longer writes."""

from pathlib import Path

import pytest

from tests.prover.models import proof_of


@pytest.mark.parametrize(
    "name", ["curved-masked", "curved-retested", "every-pair-wide", "every-rival-retested"]
)
def test_a_file_that_was_proved_stays_proved(name):
    content = (Path(__file__).parent / "released" / f"{name}.onnx").read_bytes()
    assert proof_of(content).proved
