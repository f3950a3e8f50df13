"""Make and save figures. The only module that imports matplotlib."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from smnn_compile.errors import InputError
from smnn_compile.storage import files

FORMATS = (".png", ".svg", ".pdf")
# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#B8A900")
FONT = "DejaVu Sans"  # it comes with matplotlib
# Users' names are never read as formulas.
STYLE = {"text.parse_math": False, "text.usetex": False, "font.size": 10}


def check_can_draw(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"Cannot draw {path}: its name must end in {', '.join(FORMATS)}.")
    files.check_outputs([path])
    _matplotlib()


@contextmanager
def drawing(path: Path, size: tuple[float, float], words: Iterable[str] = ()) -> Iterator[Any]:
    """A figure that is saved when the block ends, with fonts for the scripts of `words`."""
    check_can_draw(path)
    matplotlib, content = _matplotlib(), io.BytesIO()
    fonts = {_font_for(character) for character in set("".join(words))} - {None, FONT}
    with matplotlib.rc_context(STYLE | {"font.family": [FONT, *sorted(map(str, fonts))]}):
        figure = matplotlib.figure.Figure(figsize=size, dpi=120)
        yield figure
        figure.savefig(content, format=path.suffix[1:].lower(), bbox_inches="tight")
    files.write_together({path: content.getvalue()})


def legible(text: str) -> str:
    """The text, with an escape such as `\\u732b` for each character that no installed font has."""
    return "".join(c if _font_for(c) else ascii(c)[1:-1] for c in text)


@cache
def _font_for(character: str) -> str | None:
    fonts = _matplotlib().font_manager
    upright = (f for f in fonts.fontManager.ttflist if f.style == "normal" and f.weight == 400)
    # The font of last resort has a box for every character.
    others = {f.name for f in upright if "LastResort" not in f.name.replace(" ", "")}
    for name in [FONT, *sorted(others)]:
        with suppress(OSError, RuntimeError, ValueError):  # a font that cannot be opened
            font = fonts.get_font(fonts.findfont(fonts.FontProperties(family=[name])))
            if font.get_char_index(ord(character)):
                return name
    return None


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
        import matplotlib.font_manager
    except ImportError as error:
        raise InputError("Plots need matplotlib. Run: pip install 'smnn-compile[plot]'") from error
    return matplotlib
