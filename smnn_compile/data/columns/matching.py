"""Finding a model's features, and its label, among the columns of another table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from smnn_compile.data.cells import LABEL_NAME
from smnn_compile.data.columns.classes import class_kind
from smnn_compile.data.columns.features import identifiers
from smnn_compile.data.columns.plan import default_names
from smnn_compile.data.columns.selection import Finder, Selection
from smnn_compile.data.table import Column, Table
from smnn_compile.display import counted, listing, quoted
from smnn_compile.errors import InputError


def match_features(
    table: Table, names: Sequence[str], layout: Mapping[str, Any], selection: Selection
) -> list[Column]:
    """The columns that hold the features, in the model's order."""
    finder = Finder(table.columns)
    listed = finder.listed(selection)
    if table.named:
        found = {name: finder.named(name) for name in names}
        columns = [column for column in found.values() if column]
        # Features called x and X must not both be read from one column.
        shared = len(set(columns)) < len(columns)
        missing = [name for name, c in found.items() if not c or (shared and c.name != name)]
        if not missing:
            return columns
        nameless = not layout.get("named", tuple(names) != default_names(len(names)))
        numbered = table.bare and table.columns[0].heading == "0"  # by pandas, for lack of names
        if not listed and (columns or not (nameless or numbered)):
            raise InputError(
                f"The data lacks {counted(len(missing), 'column')} that the model needs: "
                f"{listing(map(quoted, missing))}. Add or rename columns to match."
            )
    return _by_position(table, len(names), layout, selection, finder, listed)


def _by_position(
    table: Table,
    count: int,
    layout: Mapping[str, Any],
    selection: Selection,
    finder: Finder,
    listed: list[Column],
) -> list[Column]:
    unwanted = set(filter(None, [*finder.dropped(selection), finder.group(selection)]))
    if selection.label is not None and not table.label:
        unwanted.add(finder.chosen(selection.label, "--label"))
    if table.named:
        unwanted.update(identifiers(table, table.columns))
        unwanted.update(c for c in table.columns if LABEL_NAME.fullmatch(c.heading))
    if not listed and _laid_out_alike(table, layout):
        columns = [table.columns[position] for position in layout["features"]]
        if unwanted.isdisjoint(columns):
            _refuse_other_layout(table, layout, unwanted)
            return columns
    rest = listed or [column for column in table.columns if column not in unwanted]
    trimmed = [column for column in rest if column.position < table.width]
    numeric = [column for column in trimmed if column.kind not in ("text", "dates")]
    for columns in (rest, trimmed, numeric):
        if len(columns) == count:
            return columns
    raise InputError(
        f"The model takes {counted(count, 'feature')}, but the data has "
        f"{counted(len(trimmed), 'column')} and no names to match them by. "
        "Add a header with the features' names, or choose with --label, --drop or --features."
    )


def _refuse_other_layout(table: Table, layout: Mapping[str, Any], unwanted: set[Column]) -> None:
    """An id and the features make as many columns as the features and a label do."""
    if layout["label_position"] is None:
        return
    column = table.columns[layout["label_position"]]
    if column in unwanted or column.kind != "numbers":
        return
    found, known = class_kind(column.sample, column.comma), layout.get("label_kind")
    varied = len(np.unique(column.values)) > 1  # one number throughout stands in for the labels
    if (found == "decimals" and known != found) or (known == "text" and varied):
        raise InputError(
            f"The model's label was in {column}, but here that holds {found}. If another column "
            f"is no feature, name it with --drop; if this is the label, give --label "
            f"{column.position + 1}."
        )


def match_label(
    table: Table, features: Sequence[Column], layout: Mapping[str, Any], selection: Selection
) -> Column:
    if table.label:
        return table.label
    finder = Finder(table.columns)
    used = set(features)
    others = [column for column in table.columns if column not in used and not column.blank]
    if selection.label is not None:
        found = [finder.chosen(selection.label, "--label")]
    elif column := finder.named(layout.get("label", "")):
        found = [column]
    else:
        found = [column for column in others if LABEL_NAME.fullmatch(column.heading)]
        # A column under another name may be anything; one without a name is known by its place.
        if not found:
            alike = _laid_out_alike(table, layout) and layout["label_position"] is not None
            found = [table.columns[layout["label_position"]]] if alike else others
            if table.named and layout.get("named"):
                found = [c for c in found if not c.heading and not layout["label"]]
    if len(found) != 1 or found[0] not in others:
        wanted = f" {quoted(layout['label'])}" if layout.get("label") else ""
        raise InputError(
            f"The data has no label column{wanted} beside the features. Name it with --label, "
            "or give --label-by."
        )
    return found[0]


def _laid_out_alike(table: Table, layout: Mapping[str, Any]) -> bool:
    """Whether the table has as many columns as the one that the model was built from."""
    if not layout or (table.label and layout["label_position"] is not None):
        return False
    return layout["width"] in (table.width, len(table.columns))
