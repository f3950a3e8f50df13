"""What a model's file gives for some rows."""

from dataclasses import dataclass

import numpy as np

from smnn_compile.errors import InputError
from smnn_compile.nets.lines.verdicts import verdicts
from smnn_compile.targets import running


@dataclass(frozen=True, eq=False)
class Outputs:
    label: np.ndarray  # int64 [N], indices into `Model.classes`
    probabilities: np.ndarray  # [N, k+1]
    evidence: np.ndarray | None = None  # [N, k], from a line net
    guess: np.ndarray | None = None  # int64 [N], the class before the band, with `explain`
    margin: np.ndarray | None = None  # [N], with `explain`

    @classmethod
    def of(cls, named: running.Outputs) -> "Outputs":
        optional = map(named.get, ("evidence", "guess", "margin"))
        return cls(named["label"], named["probabilities"], *optional)

    @property
    def verdict(self) -> np.ndarray:
        """For each row of a line net: "convincing", "imagined" or "undecided"."""
        if self.evidence is None:
            raise InputError("Only a line net gives verdicts. Build one with --net lines.")
        return verdicts(self.label, self.evidence)
