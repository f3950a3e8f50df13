"""Make and save figures. The only module that imports matplotlib."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from smnn_compile.errors import InputError
from smnn_compile.storage import files

FORMATS = (".png", ".svg", ".pdf")
# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#B8A900")
# Users' names are never read as formulas.
STYLE = {"text.parse_math": False, "text.usetex": False, "font.size": 10}


def check_can_draw(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"Cannot draw {path}: its name must end in {', '.join(FORMATS)}.")
    files.check_outputs([path])
    _matplotlib()


@contextmanager
def drawing(path: Path, size: tuple[float, float]) -> Iterator[Any]:
    """A figure that is saved when the block ends."""
    check_can_draw(path)
    matplotlib, content = _matplotlib(), io.BytesIO()
    with matplotlib.rc_context(STYLE):
        figure = matplotlib.figure.Figure(figsize=size, dpi=120)
        yield figure
        figure.savefig(content, format=path.suffix[1:].lower(), bbox_inches="tight")
    files.write_together({path: content.getvalue()})


def colours(count: int) -> Any:
    """[count, 3]"""
    matplotlib = _matplotlib()
    if count <= len(PALETTE):
        return matplotlib.colors.to_rgba_array(PALETTE[:count])[:, :3]
    # Steps of the golden ratio keep neighbouring classes far apart in hue.
    shades = [(i * 0.618 % 1, 0.85, 0.85 - 0.25 * (i % 2)) for i in range(count)]
    return matplotlib.colors.hsv_to_rgb(shades)


def _matplotlib() -> Any:
    try:
        import matplotlib.colors
        import matplotlib.figure
    except ImportError as error:
        raise InputError("Plots need matplotlib. Run: pip install 'smnn-compile[plot]'") from error
    return matplotlib
