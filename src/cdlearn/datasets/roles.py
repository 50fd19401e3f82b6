"""Give each column of a table its role: id, group, background, label or feature."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cdlearn._types import Array
from cdlearn.datasets.labels import Labels, trailing_distribution
from cdlearn.datasets.readers.table import FileTable, variable_key
from cdlearn.errors import InputError, listing


@dataclass
class Ids:
    name: str
    values: list[str]


class Roles:
    """Hands out a table's columns, each once."""

    def __init__(self, table: FileTable, id: str | None, ignore: Sequence[str] = (), group: str | None = None) -> None:
        self.table = table
        self.free = list(range(len(table.names)))
        self._take([column for name in ignore if self.ignored(name) for column in self._ignorable(name)])
        self.ids = self._take_ids(id, guess=table.find(group or "group") != 0)

    def ignored(self, name: str) -> bool:
        """Files of arrays drop ignored variables as they are read."""
        return bool(self._ignorable(name)) or self.table.path.suffix.lower() in (".mat", ".npz")

    def take_labels(self, names: Sequence[str]) -> Labels:
        own = self.table.label_columns
        whole_variable = [variable_key(name) for name in names] in ([], [self.table.label_variable])
        columns = own if own and whole_variable else self.table.select(names)
        if len(set(columns)) < len(columns):
            raise InputError(f"{self.table.path}: a label column is named twice in {listing(names)}.")
        if len(columns) < 2:
            raise InputError(f"{self.table.path}: a distribution needs at least two label columns.")
        self._take(columns)
        self.free = [column for column in self.free if column not in (own or ())]
        return Labels(self.table, columns, self.table.numbers(columns))

    def guess_labels(self, all_of_them: bool) -> Labels:
        numeric = [column for column in self.free if not self.table.is_text(column)]
        count = len(numeric) if all_of_them else numeric and trailing_distribution(self.table.numbers(numeric))
        names = [self.table.names[column] for column in numeric]
        if not count:
            raise InputError(
                f"{self.table.path}: read {len(self.table)} rows x {len(numeric)} numeric columns "
                f"({listing(names, 8)}). "
                "Name the label columns with --labels A,B or --labels FIRST:LAST. "
                "If they are all labels, the file has no features: supply some with --features FILE."
            )
        self.table.notes.append(f"No labels were named, so {listing(names[-count:])} were taken.")
        return self.take_labels(names[-count:])

    def take_background(self, name: str | None) -> Array | None:
        column = self._take_named(name, "background", required=True)
        if column is None:
            return None
        values = self.table.numbers([column], allow_missing=True)[:, 0]
        if (outside := (values < 0) | (values > 1)).any():
            row = int(outside.argmax())
            raise InputError(
                f"{self.table.where(row, column)}: a background lies between 0 and 1; got {values[row]:g}."
            )
        return values

    def take_texts(self, name: str | None, role: str, required: bool) -> Array | None:
        column = self._take_named(name, role, required)
        return None if column is None else np.array(self.table.texts(column))

    def take_features(self) -> tuple[Array, tuple[str, ...]]:
        words = [column for column in self.free if self.table.is_text(column)]
        self.note_left_out(words, "they hold text")
        columns = [column for column in self.free if column not in words]
        if not columns:
            raise InputError(
                f"{self.table.path}: read {len(self.table)} rows x "
                f"{len(self.table.names) - len(words) - bool(self.ids)} "
                "columns of labels, but there are no features to predict them from. Supply some with --features FILE."
            )
        return self.table.numbers(columns), tuple(self.table.names[column] for column in columns)

    def note_left_out(self, columns: Sequence[int], reason: str) -> None:
        if columns:
            self.table.notes.append(f"Left out, as {reason}: {listing(self.table.names[c] for c in columns)}.")

    def _ignorable(self, name: str) -> list[int]:
        present = self.table.find(name) is not None or all(self.table.find(end) is not None for end in name.split(":"))
        return self.table.select([name]) if present else []

    def _take(self, columns: Sequence[int]) -> None:
        taken = set(columns)
        if twice := taken.difference(self.free):
            raise InputError(f"{self.table.path}: column '{self.table.names[min(twice)]}' was given two roles.")
        self.free = [column for column in self.free if column not in taken]

    def _take_named(self, name: str | None, role: str, required: bool) -> int | None:
        """The named column or, if none is named, one that is called after the role."""
        column = self.table.column(name) if name and required else self.table.find(name or role)
        if column is None or (name is None and column not in self.free):
            return None
        self._take([column])
        if name is None:
            self.table.notes.append(f"Column '{self.table.names[column]}' was taken as the {role}.")
        return column

    def _take_ids(self, name: str | None, guess: bool) -> Ids | None:
        index = self.table.find("")
        column = self._take_named(name, "id", required=index is None)
        if index is not None:
            self._take([index])
            self.table.notes.append("The unnamed index column is not a feature.")
            column = index if column is None else column
        if column is None:
            first = self.table.columns[0]
            if not guess or self.free[:1] != [0] or not self.table.is_text(0) or len(set(first) - {""}) < len(first):
                return None
            column = self._take_named(self.table.names[0], "id", required=True) or 0
            self.table.notes.append(f"Column '{self.table.names[0]}' was taken as the id.")
        values, seen = self.table.texts(column), dict[str, int]()
        for row, value in enumerate(values):
            if seen.setdefault(value, row) != row:
                earlier = self.table.row_numbers[seen[value]]
                raise InputError(f"{self.table.where(row, column)}: the id '{value}' is a duplicate of row {earlier}.")
        return Ids(self.table.names[column] or "id", values)


def join(main: Roles, other: Roles) -> Array:
    """For each row of the labels, its row of features."""
    if main.ids is None or other.ids is None:
        if len(main.table) != len(other.table):
            raise InputError(
                f"{main.table.path} has {len(main.table)} rows but {other.table.path} has {len(other.table)}. "
                "Name a column that both have with --id."
            )
        main.table.notes.append("The files have no id in common, so their rows were paired in order.")
        return np.arange(len(main.table))
    for here, ids, there, others in ((main, main.ids, other, other.ids), (other, other.ids, main, main.ids)):
        present = set(others.values)
        if lonely := [row for row, value in enumerate(ids.values) if value not in present]:
            raise InputError(
                f"{here.table.where(lonely[0])}, column '{ids.name}': the id '{ids.values[lonely[0]]}' is not in "
                f"{there.table.path} ({len(lonely)} such rows; the files have {len(here.table)} and "
                f"{len(there.table)})."
            )
    rows = {value: row for row, value in enumerate(other.ids.values)}
    return np.array([rows[value] for value in main.ids.values])
