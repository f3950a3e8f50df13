"""C from Jinja2 templates. In a template, `m` is the model's name and `M` is that in capitals."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from smnn_compile.targets.c import text

if TYPE_CHECKING:
    from jinja2 import Environment

_BYTES = {"uint8_t": 1, "int16_t": 2, "uint16_t": 2}  # any other type has 4


def render(template: str, /, **values: object) -> str:
    """Values are written as they are, so users' text must go through a filter of `text`."""
    return _environment().get_template(f"{template}.j2").render(values)


class Source:
    """Renders templates for one model, and counts their tables' bytes and their work."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.constant_bytes = 0
        self.work = 0  # as in Program. Whoever renders a kernel adds its worst case.

    def render(self, template: str, /, **values: object) -> str:
        names = {"m": self.name, "M": self.name.upper()}
        return render(template, table=self._table, by_feature=self._by_feature, **names, **values)

    def _table(self, key: str, values: ArrayLike, kind: str | None = None) -> str:
        """Unless a C type is given: floats, or whole numbers in the narrowest unsigned type."""
        array = np.asarray(values)
        if kind is None and array.dtype.kind == "f":
            kind = "float"
        elif kind is None:
            kind = f"{np.min_scalar_type(int(array.max()))}_t"
        is_struct = array.dtype.names is not None
        self.constant_bytes += array.nbytes if is_struct else array.size * _BYTES.get(kind, 4)
        return text.table(array, kind, f"{self.name}_{key}", self.name)

    def _by_feature(self, key: str, values: np.ndarray) -> str:
        literals = {text.literal(value) for value in values}
        return self.render("templates/by_feature.c", key=key, values=values, literals=literals)


@cache
def _environment() -> "Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "c_string": text.string,
        "constant": jinja2.pass_context(lambda context, code: text.constant(code, context["m"])),
        "continued_numbers": text.continued_numbers,
        "continued_strings": text.continued_strings,
        "double": text.double,
        "literal": text.literal,
        "table": text.table,
    }
    return environment
