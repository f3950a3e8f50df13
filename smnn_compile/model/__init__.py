"""A compiled model: its two files, and its answers counted and explained."""

from smnn_compile.model.compiled import Model, load
from smnn_compile.model.outputs import Outputs

__all__ = ["Model", "Outputs", "load"]
