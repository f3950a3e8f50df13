"""What each column of a table is for: the label, a feature, or nothing."""

from dataclasses import dataclass, replace

from smnn_compile.data.cells import LABEL_NAME
from smnn_compile.data.columns.features import identifiers, refuse_free_text
from smnn_compile.data.columns.label import Label, guess_label
from smnn_compile.data.columns.selection import Finder, Selection, as_argument
from smnn_compile.data.table import Column, Table
from smnn_compile.display import listing
from smnn_compile.errors import InputError


@dataclass(frozen=True)
class Plan:
    table: Table
    label: Label
    group: Column | None
    features: list[Column]
    dropped: list[Column]  # by the user
    notes: list[str]

    @property
    def names(self) -> tuple[str, ...]:
        if self.table.named:
            return tuple(column.name for column in self.features)
        return default_names(len(self.features))

    def without(self, empty: list[Column]) -> "Plan":
        """The plan less the features that have no value."""
        kept = [column for column in self.features if column not in empty]
        note = f"Left out {listing(map(str, empty))}, with no value in any row."
        return replace(self, features=kept, notes=[*self.notes, note])


def default_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{i + 1}" for i in range(count))


def make_plan(table: Table, selection: Selection) -> Plan:
    finder = Finder(table.columns)
    listed = finder.listed(selection)
    dropped = finder.dropped(selection)
    given = _given_label(table, selection, finder)
    group = finder.group(selection)
    _refuse_contradictions(given, group, listed, dropped)

    taken = {given, group, *listed, *dropped}
    # Without a header, a column that starts empty may have values further down.
    end = len(table.columns) if table.bare else 0 if table.named else table.width
    free = [c for c in table.columns if c not in taken and (not c.blank or c.position < end)]
    left_out = identifiers(table, free)
    if table.label:  # as in build(frame, frame["kind"])
        twin = (table.label.heading, table.label.sample)
        left_out |= {c: "the labels" for c in free if (c.heading, c.sample) == twin}
    free = [column for column in free if column not in left_out]
    label = Label(given) if given else guess_label(free)

    features = sorted(listed or set(free) - {label.column}, key=lambda column: column.position)
    if not features:
        raise InputError(
            "No column is left to be a feature. The table needs values beside the label, "
            "in columns split by commas, semicolons, tabs or spaces; --features can name them."
        )
    if selection.label_by and not listed:
        _refuse_second_label(label.column, features, dropped)
    refuse_free_text(features, dropped, bool(listed))
    notes = [f"Took {label.column} for the label, {label.reason}."] if label.reason else []
    if not listed:
        notes += [f"Left out {column}, which holds {what}." for column, what in left_out.items()]
    for column in features:
        finder.named(column.name)  # refuses a name that two columns share
    return Plan(table, label, group, features, dropped, notes)


def _given_label(table: Table, selection: Selection, finder: Finder) -> Column | None:
    if selection.label is None:
        if table.bare and not table.label:
            raise InputError("There is an X but no y. Give y, or name a column with --label.")
        return table.label
    if table.label and selection.label != table.label.heading:
        raise InputError("The labels are given as y, so --label has no use. Leave it out.")
    return table.label or finder.chosen(selection.label, "--label")


def _refuse_second_label(label: Column, features: list[Column], dropped: list[Column]) -> None:
    """A recording that also states its class would give the answer away."""
    for column in features:
        repeats_it = column.kind == "text" and set(column.sample) == set(label.sample)
        if repeats_it or LABEL_NAME.fullmatch(column.heading):
            raise InputError(
                f"With --label-by, {column} would be a feature, but it looks like the label. Use "
                f"--drop {as_argument([*dropped, column])}, or list the features with --features."
            )


def _refuse_contradictions(
    label: Column | None, group: Column | None, listed: list[Column], dropped: list[Column]
) -> None:
    if group and group in (label, *listed):
        raise InputError(f"--group names {group}, so that cannot be the label or a feature.")
    uses = {label: "--label"}
    for option, columns in (("--features", listed), ("--drop", dropped)):
        for column in columns:
            if uses.setdefault(column, option) != option:
                raise InputError(f"{uses[column]} and {option} both name {column}. Keep one.")
