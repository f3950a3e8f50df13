"""A compiled model: its two files, and its answers counted and explained."""

from smnn_compile.model.compiled import Model, Outputs, load

__all__ = ["Model", "Outputs", "load"]
