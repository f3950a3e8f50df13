"""Weka's ARFF files as tables, through SciPy's reader."""

import csv
import re
from collections.abc import Iterator
from io import StringIO

import numpy as np

from smnn_compile.data import limits
from smnn_compile.data.display import counted, printable
from smnn_compile.data.readers import arrays
from smnn_compile.data.table import Table
from smnn_compile.errors import InputError

_DATA = re.compile(r"^[ \t]*@data\b.*\n?", re.I | re.M)
_ATTRIBUTE = re.compile(r"^[ \t]*@attribute\b", re.I | re.M)
_NAME = re.compile(r'^(@attribute\s+)"([^"]*)"', re.I)  # SciPy takes only single quotes here
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")


def arff_table(text: str) -> Table:
    from scipy.io.arff import loadarff

    lines = _Lines(text)
    limit = csv.field_size_limit()  # one setting for the whole process, which SciPy changes
    try:
        records, header = loadarff(lines)
    except InputError:
        raise
    except NotImplementedError:
        raise InputError(
            "ARFF attributes of the type string are not read. Remove them, or save as CSV."
        ) from None
    except (ValueError, IndexError, OSError, csv.Error) as error:
        raise InputError(
            f"Cannot read the ARFF file at line {lines.place}: "
            f"{printable(_unescaped(str(error))[:200])}. Correct it, or save the table as CSV."
        ) from None
    finally:
        csv.field_size_limit(limit)
    names = header.names()
    nominal = [i for i, kind in enumerate(header.types()) if kind == "nominal"]
    vectors = [records[name][1:] for name in names]  # less the row that `_Lines` adds
    for i in nominal:
        words, which = np.unique(vectors[i], return_inverse=True)
        decoded = ["" if word == b"?" else _unescaped(word.decode()) for word in words]
        vectors[i] = np.array(decoded, object)[which]
    return arrays.vector_table([_unescaped(name) for name in names], vectors, nominal)


class _Lines:
    """The lines as SciPy needs them, counted so that an error can say where it is."""

    def __init__(self, text: str) -> None:
        self.place = 0
        # SciPy keeps nominal values as ASCII.
        self._lines = self._checked(text.encode("ascii", "xmlcharrefreplace").decode())

    def read(self) -> str:
        """SciPy knows a file by this method."""
        return "".join(self)

    def __iter__(self) -> Iterator[str]:
        return self._lines

    def __next__(self) -> str:
        return next(self._lines)

    def _checked(self, text: str) -> Iterator[str]:
        if not (mark := _DATA.search(text)):
            raise InputError("The ARFF file has no @data line. If it is CSV, name it .csv.")
        head, body = text[: mark.end()], text[mark.end() :]
        width = len(_ATTRIBUTE.findall(head))
        limits.check_size(body.count("\n"), width - 1)
        for line in StringIO(head):
            self.place += 1
            yield _NAME.sub(r"\1'\2'", line.lstrip(" \t"))
        # SciPy learns the quoting from the first row alone, so that row shows it.
        quote = re.search(r"^[^%'\"\n]*(['\"])", body, re.M)
        yield ", ".join(["{0}?{0}".format(quote[1] if quote else "'")] * width)
        for line in map(str.strip, StringIO(body)):
            self.place += 1
            if line.startswith("{"):
                raise InputError("Sparse ARFF is not read. Save it as plain ARFF or as LIBSVM.")
            if line and not line.startswith("%"):
                if (cells := _QUOTED.sub("", line).rstrip(",").count(",") + 1) > width:
                    raise self._ragged(cells, width)
                if line.count(",") + 1 < width:
                    raise self._ragged(cells, width)
                yield line

    def _ragged(self, cells: int, width: int) -> InputError:
        return InputError(
            f"Line {self.place} has {counted(cells, 'cell')} where the ARFF file has "
            f"{counted(width, 'attribute')}. Correct or delete it."
        )


def _unescaped(text: str) -> str:
    return re.sub(r"&#(\d{3,6});", lambda found: chr(int(found[1])), text)
