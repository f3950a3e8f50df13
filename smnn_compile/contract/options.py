"""What a user can ask of a build, checked before any work starts."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from smnn_compile.errors import InputError

CHOICES = {
    "scale": ("none", "standard", "minmax"),
    "norm": ("1", "2", "inf"),
    "dtype": ("float32", "float64"),
    "net": ("simplicial", "lines"),
    "complex": ("auto", "delaunay", "witness", "subdivided"),
    "form": ("auto", "dense"),
}
C_RUNTIMES = ("c", "c-integer")
RUNTIMES = ("onnxruntime", "onnx.reference", "tract", "openvino", *C_RUNTIMES)
_OF_A_RADIUS = ("radius", "norm", "scale")
_OF_ONE_NET = {
    "simplicial": ("complex", "vertices", "form", "subdivisions"),
    "lines": ("width", "parallels", "epochs"),
}


@dataclass(frozen=True)
class Options:
    radius: float | None = None
    # `datasheet` checks these two, once the columns are known.
    tolerance: Any = None
    range: Any = None
    scale: str = "none"
    norm: float | str = 2
    dtype: str = "float32"
    seed: int = 0
    net: str = "simplicial"
    complex: str = "auto"
    vertices: int | str = "auto"
    form: str = "auto"
    subdivisions: int | None = None
    width: int | None = None
    parallels: bool = False
    epochs: int | None = None
    balance: bool = False
    explain: bool = False
    effort: float = 1.0  # scales the default amount of fitting or training

    @classmethod
    def given(cls, **given: Any) -> "Options":
        """As a user gave them, with None for a radius, norm or scale that was left out."""
        for name in _OF_A_RADIUS:
            if given.get(name) is None:
                given.pop(name, None)
            elif given.get("tolerance") is not None:
                raise InputError(
                    f"--tolerance excludes --{name}: it already says how far each column may be "
                    "off. Leave out one of the two."
                )
        return cls(**given)

    @property
    def has_promise(self) -> bool:
        return self.radius is not None or self.tolerance is not None

    @property
    def triangulated(self) -> bool:
        return self.complex in ("delaunay", "subdivided") or self.form == "dense"

    def __post_init__(self) -> None:
        radius = 0 if self.radius is None else self.radius
        if not (isinstance(radius, Real) and 0 <= float(radius) < math.inf):
            raise InputError(f"--radius must be a finite number, 0 or more, not {radius!r}.")
        for name, choices in CHOICES.items():
            value = getattr(self, name)
            if (f"{value:g}" if isinstance(value, Real) else value) not in choices:
                raise InputError(f"--{name} must be one of {', '.join(choices)}, not {value!r}.")
        for name, least in (("seed", 0), ("subdivisions", 0), ("width", 1), ("epochs", 1)):
            value = getattr(self, name)
            if (value is not None or name == "seed") and not _is_count(value, least):
                raise InputError(
                    f"--{name} must be a whole number, {least} or more, not {value!r}."
                )
        if self.vertices not in ("auto", "all", "fit") and not _is_count(self.vertices, 1):
            raise InputError(
                f"--vertices must be auto, all, fit or a positive number, not {self.vertices!r}."
            )
        if not (isinstance(self.effort, Real) and 0 < float(self.effort) < math.inf):
            raise InputError(f"effort must be a number above 0, not {self.effort!r}.")
        self._refuse_contradictions()

    def _refuse_contradictions(self) -> None:
        for net, names in _OF_ONE_NET.items():
            for name in names:
                if net != self.net and getattr(self, name) != getattr(Options, name):
                    raise InputError(f"--{name} is for --net {net}. Leave out one of the two.")
        if self.subdivisions is not None and self.complex != "subdivided":
            raise InputError("--subdivisions needs --complex subdivided.")
        if self.form == "dense" and self.complex == "witness":
            raise InputError(
                "--form dense needs a triangulation, which --complex witness does not have. "
                "Leave out one of the two."
            )


def _is_count(value: object, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least
