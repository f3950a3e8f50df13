"""Text from a user's file, made safe to show."""

import re
from collections.abc import Iterable

# Control codes, line separators, the marks that reorder text, and lone surrogates.
_HIDDEN = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_LIKE_AN_ESCAPE = re.compile(rf"\\+(?=[tnr]|x[0-9a-f]{{2}}|u[0-9a-f]{{4}}|{_HIDDEN.pattern})")
_FORMULA = re.compile(r"['\s]*[=+\-@]")  # also one that looks as if it had been escaped
_SIGNED_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def printable(text: str) -> str:
    """The text with whatever a terminal would obey written as an escape, such as `\\x1b`."""
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)


def csv_cell(text: str) -> str:
    """A finished CSV field that neither a spreadsheet nor a terminal will run. One-to-one."""
    text = printable(_LIKE_AN_ESCAPE.sub(lambda found: 2 * found[0], text))
    if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text):
        text = "'" + text
    # Spreadsheets in many countries split at semicolons, which could start a new formula.
    if not text or re.search('[",;]', text):
        return '"' + text.replace('"', '""') + '"'
    return text


def quoted(text: str) -> str:
    """A cell or a name, short enough for a message."""
    return f"'{shortened(text)}'"


def shortened(text: str, most: int = 40) -> str:
    return printable(text if len(text) <= most else text[: most - 3] + "...")


def listing(items: Iterable[str], most: int | None = 8) -> str:
    items = list(items)
    rest = f" and {len(items) - most:,} more" if most and len(items) > most else ""
    return ", ".join(items[:most]) + rest


def capitalized(text: str) -> str:
    """Unlike `str.capitalize`, this leaves a file's name in the text as it is."""
    return text[:1].upper() + text[1:]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
