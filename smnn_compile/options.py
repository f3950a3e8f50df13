"""What a user can ask of a build, checked before any work starts."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from smnn_compile.errors import InputError

CHOICES = {
    "scale": ("none", "standard", "minmax"),
    "norm": ("1", "2", "inf"),
    "dtype": ("float32", "float64"),
    "net": ("simplicial", "lines"),
    "complex": ("auto", "delaunay", "witness", "subdivided"),
    "form": ("auto", "dense"),
}
RUNTIMES = ("onnxruntime", "onnx.reference", "tract", "openvino")
_OF_ONE_NET = {
    "simplicial": ("complex", "vertices", "form", "subdivisions"),
    "lines": ("width", "parallels", "epochs"),
}


@dataclass(frozen=True)
class Options:
    radius: float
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
    effort: float = 1.0  # scales the default amount of fitting or training

    def __post_init__(self) -> None:
        if not (isinstance(self.radius, Real) and 0 <= float(self.radius) < math.inf):
            raise InputError(f"--radius must be a finite number, 0 or more, not {self.radius!r}.")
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
        if self.subdivisions is not None and self.radius == 0:
            raise InputError(
                "--subdivisions needs a radius above 0: at 0 the net is the plain one."
            )
        if self.form == "dense" and self.complex == "witness":
            raise InputError(
                "--form dense needs a triangulation, which --complex witness does not have. "
                "Leave out one of the two."
            )


def _is_count(value: object, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least
