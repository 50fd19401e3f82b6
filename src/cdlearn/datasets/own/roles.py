"""Give each column its role, as id, group, background, label or feature, and join tables by id."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cdlearn._utils.arrays import Array
from cdlearn._utils.spelling import option
from cdlearn.datasets.own.labels import Labels, trailing_distribution
from cdlearn.errors import InputError, counted, listing
from cdlearn.features.columns import find_levels, how_to_encode
from cdlearn.features.schema import RawColumn
from cdlearn.io.table import DATA_FRAME, FileTable, cell_text, name_key, value_key, variable_key
from cdlearn.notes import Note


@dataclass(frozen=True)
class Ids:
    """The columns that name the items. It may take several, such as a substance and its dose."""

    columns: Mapping[str, list[str]]

    @property
    def name(self) -> str:
        """The names of the id's columns, joined by commas."""
        return ",".join(self.columns)

    @property
    def values(self) -> list[str]:
        """Each item's id as one text."""
        return list(map(" / ".join, zip(*self.columns.values(), strict=True)))


def id_names(id: str | None) -> list[str]:
    """Split an id such as "substance,dose" into the names of its columns."""
    return [name.strip() for name in (id or "").split(",") if name.strip()]


def id_columns(table: FileTable, id: str) -> list[int]:
    """Find the id's columns. A column whose own name holds a comma is not split."""
    return [
        table.column(name)
        for name in ([id] if table.find(id) is not None else id_names(id) or [id])
    ]


class Roles:
    """Hands out a table's columns, each once.

    A column of the id may be the group, a category or a text too.
    """

    def __init__(self, table: FileTable, ignore: Sequence[str] = ()) -> None:
        self.table = table
        self.free = list(range(len(table.names)))
        self.ids: Ids | None = None
        self._id_columns: list[int] = []
        self.take([column for name in ignore for column in self._ignorable(name)])

    def can_ignore(self, name: str) -> bool:
        """Tell whether there is such a column to leave out.

        Files of arrays drop theirs as they are read.
        """
        return bool(self._ignorable(name)) or self.table.path.suffix.lower() in (".mat", ".npz")

    def has(self, name: str) -> bool:
        """Tell whether the table has this column, or both ends of this run."""
        return name == ":" or bool(self._ignorable(name))

    def take(self, columns: Sequence[int]) -> None:
        """Mark these columns as used, and refuse one that is already."""
        taken = set(columns)
        if twice := taken.difference(self.free):
            raise InputError(
                f"{self.table.path}: column '{self.table.names[min(twice)]}' was given two roles."
            )
        self.free = [column for column in self.free if column not in taken]

    def take_ids(self, name: str | None, others: Sequence[str] = ("group",)) -> None:
        """Take the named columns as the id, or guess one.

        `others` have another role, so they are not guessed.
        """
        table = self.table
        unnamed = table.find("")
        columns = self._find_ids(name, unnamed, others)
        if name is None and columns and columns != [unnamed]:
            table.notes.append(
                Note(
                    "id",
                    f"Column '{listing(table.names[column] for column in columns)}' was taken as "
                    "the id.",
                    option="id",
                )
            )
        if unnamed is not None:
            table.notes.append(Note("unnamed-index", "The unnamed index column is not a feature."))
        self.take(columns)
        self.free = [column for column in self.free if column != unnamed]
        if columns:
            self._id_columns = columns
            self.ids = Ids({table.names[column] or "id": table.texts(column) for column in columns})

    def refuse_repeated_ids(self, advice: str | None = None) -> None:
        """Raise if two rows have the same id. The usual advice is for a table of ratings."""
        values = pd.Index(self.ids.values if self.ids else [])
        if not values.has_duplicates:
            return
        row = int(values.duplicated().argmax())
        first_row = self.table.row_numbers[list(values).index(values[row])]
        advice = advice or (
            "If there is a row for each item and rater, name the raters' column with "
            f"{option('rater')}, or without one give {option('repeats', 'average')}. If there is "
            f"one for each answer, see {option('long')}, and for each vote {option('votes')}."
        )
        where = self.table.where(row, self._id_columns[0])
        raise InputError(
            f"{where}: the id '{values[row]}' is a duplicate of row {first_row}. {advice}"
        )

    def take_labels(self, names: Sequence[str], percent: float = 0.01) -> Labels:
        """Take the named columns as labels, or those that the file's format marks.

        `percent` is the value of 1%.
        """
        own = self.table.label_columns
        whole_variable = [variable_key(name) for name in names] in ([], [self.table.label_variable])
        columns = own if own and whole_variable else self.table.select(names)
        if len(set(columns)) < len(columns):
            raise InputError(
                f"{self.table.path}: a label column is named twice in {listing(names)}."
            )
        self.take(columns)
        self.free = [column for column in self.free if column not in (own or ())]
        return Labels(self.table, columns, self.table.numbers(columns, percent))

    def guess_labels(self, all_of_them: bool, percent: float = 0.01) -> Labels:
        """Take as labels all numeric columns left, or the last ones that form a distribution."""
        numeric = [
            column
            for column in self.free
            if not (self.table.is_text(column) or self._is_empty(column))
        ]
        count: int | None = len(numeric)
        if numeric and not all_of_them:
            count = trailing_distribution(self.table.numbers(numeric))
        names = [self.table.names[column] for column in numeric]
        if not count:
            raise InputError(
                f"{self.table.path}: read {len(self.table)} rows x {len(numeric)} numeric columns "
                f"({listing(names, 8)}). Name the label columns with "
                f"{option('labels', like='A,B')} or {option('labels', 'FIRST:LAST')}. If they are "
                f"all labels, the file has no features: give {option('text')}, {option('image')} "
                f"or {option('features')}."
            )
        self.table.notes.append(
            Note(
                "labels",
                f"No labels were named, so {listing(names[-count:])} were taken.",
                option="labels",
            )
        )
        return self.take_labels(names[-count:], percent)

    def take_background(self, name: str | None, most: float) -> Array | None:
        """Take the column of known backgrounds, if there is one. None may exceed `most`."""
        column = self._take_named(name, "background", required=True)
        if column is None:
            return None
        values = self.table.numbers([column])[:, 0]
        if (outside := (values < 0) | (values > min(1, most + 0.01))).any():
            raise InputError(
                f"{self.table.where(int(outside.argmax()), column)}: a background lies between 0 "
                f"and {most:.3g}{' on this scale' if most < 1 else ''}; got "
                f"{values[outside][0]:g}."
            )
        return values

    def take_numbers(self, name: str) -> Array:
        """Take one column as numbers."""
        self.take([self.table.column(name)])
        return self.table.numbers([self.table.column(name)])[:, 0]

    def take_texts(self, name: str | None, role: str, required: bool) -> Array | None:
        """Take the named column as texts or, with no name, the one called after the role."""
        column = self._take_named(name, role, required)
        return None if column is None else np.array(self.table.texts(column))

    def take_categories(self, names: Sequence[str]) -> dict[int, list[str]]:
        """The levels of those of the named columns that this table has."""
        columns = [column for column in map(self.table.find, names) if column is not None]
        self.take([column for column in columns if column not in self._id_columns])
        return {column: find_levels(self.table, column) for column in columns}

    def take_raw(self, columns: Sequence[RawColumn]) -> list[RawColumn]:
        """Take those of these columns of texts or pictures that this table has."""
        found = [column for column in columns if self.table.find(column.name) is not None]
        places = [self.table.column(column.name) for column in found]
        self.take([place for place in places if place not in self._id_columns])
        return found

    def take_numeric(self, names: Sequence[str] = (":",)) -> list[int]:
        """Take the named columns as numbers. A run gives those that have no role and no text."""
        table = self.table
        single = [table.column(name) for name in names if table.find(name) is not None]
        in_runs = set(table.select(names)).intersection(self.free).difference(single)
        words = [column for column in sorted(in_runs) if table.is_text(column)]
        empty = [column for column in sorted(in_runs) if self._is_empty(column)]
        self.note_left_out(empty, "they are empty")
        self.note_left_out(words, "they hold text")
        self.take([column for column in single if column not in self._id_columns])
        self.take(list(in_runs))
        return sorted(in_runs.difference(words, empty).union(single))

    def why_no_features(self) -> str:
        """Complete "there are", by saying how a table that gives no features could get some."""
        table = self.table
        texts = [column for column in range(len(table.names)) if table.is_text(column)]
        words = [column for column in texts if column not in self._id_columns]
        ways = [
            "no features to predict the labels from.",
            how_to_encode(table, words or texts),
            f"Columns of categories are named with {option('categorical')}." if words else "",
            f"A second file can supply features: {option('features', like='FILE')}.",
        ]
        return " ".join(filter(None, ways))

    def note_left_out(self, columns: Sequence[int], reason: str) -> None:
        """Note that these columns were not used, and why."""
        if columns:
            self.table.notes.append(
                Note(
                    "columns-left-out",
                    f"Left out, as {reason}: {listing(self.table.names[c] for c in columns)}.",
                )
            )

    def _is_empty(self, column: int) -> bool:
        return len(self.table) > 1 and bool(self.table.gaps(column).all())

    def _ignorable(self, name: str) -> list[int]:
        present = self.table.find(name) is not None or all(
            self.table.find(end) is not None for end in name.split(":")
        )
        return self.table.select([name]) if present else []

    def _take_named(self, name: str | None, role: str, required: bool) -> int | None:
        """The named column or, if none is named, one that is called after the role."""
        column = self.table.column(name) if name and required else self.table.find(name or role)
        if column is None or (name is None and (column not in self.free or self._is_empty(column))):
            return None
        if not (role == "group" and column in self._id_columns):
            self.take([column])
        if name is None:
            self.table.notes.append(
                Note(
                    role,
                    f"Column '{self.table.names[column]}' was taken as the {role}.",
                    option=role,
                )
            )
        return column

    def _find_ids(self, name: str | None, unnamed: int | None, others: Sequence[str]) -> list[int]:
        table = self.table
        if name is not None:
            is_absent = all(table.find(part) is None for part in [name, *id_names(name)])
            if is_absent and unnamed is not None:
                return [unnamed]
            return id_columns(table, name)
        available = set(self.free).difference(map(table.find, others))
        if unnamed is not None and _repeats_row_numbers(table, unnamed):
            available.discard(unnamed)
        for guess in ([table.find("id")], list(map(table.find, table.index)), [unnamed]):
            if columns := [column for column in guess if column in available]:
                return columns
        first = table.columns[0]
        if 0 in available and table.is_text(0) and len(set(first) - {""}) == len(first):
            return [0]
        return []


def _repeats_row_numbers(table: FileTable, index: int) -> bool:
    """Tell whether an unnamed index is what `pandas.concat` leaves behind, which names no item."""
    is_from_pandas = table.path == DATA_FRAME or not table.is_text(index)
    return is_from_pandas and pd.Index(table.columns[index]).has_duplicates


# Pair the rows of a file of labels with those of a file of features.


def shared_id(ids: Ids | None, id: str | None, other: FileTable) -> str | None:
    """What the id is called in the file of features.

    That may hold only some of its columns, or rename it.
    """
    if ids is None or id is None:
        return id
    if present := [name for name in ids.columns if other.find(name) is not None]:
        return ",".join(present)
    if other.names[0] and not other.gaps(0).any():
        first = set(other.texts(0))
        for name, values in ids.columns.items():
            if len(first) == len(other) and 2 * len(first & set(values)) > len(set(values)):
                other.notes.append(
                    Note(
                        "id-of-features",
                        f"Column '{other.names[0]}' of {other.path.name} was matched with "
                        f"'{name}'.",
                    )
                )
                return other.names[0]
    return id


def join(main: Roles, other: Roles, drop: bool) -> Array:
    """Return the row of features for each row of labels. With `drop`, -1 stands for none."""
    if main.ids is None or other.ids is None:
        return _pair_in_order(main.table, other.table)
    wanted = _counterpart(main.ids, other.ids).values
    offered = other.ids.values
    partners = match_ids(wanted, offered)
    unmatched = np.flatnonzero(partners < 0)
    some_match = unmatched.size < len(partners)
    if unmatched.size and not (drop and some_match):
        advice = f" Give {option('missing', 'drop')} to leave them out." if some_match else ""
        raise InputError(
            f"{main.table.where(unmatched[0])}, column '{main.ids.name}': the id "
            f"'{wanted[unmatched[0]]}' is not in {other.table.path}. In all, {unmatched.size:,} "
            f"of {len(partners):,} rows have no features.{advice}"
        )
    if unmatched.size:
        main.table.notes.append(
            Note(
                "unmatched-ids",
                f"Left out {counted(unmatched.size, 'row')} whose id is not in "
                f"{other.table.path.name}.",
                rows=main.table.row_numbers[unmatched],
                option="missing",
            )
        )
    if n_spare := len(offered) - len(np.unique(partners[partners >= 0])):
        main.table.notes.append(
            Note(
                "no-labels",
                f"Left out {counted(n_spare, 'row')} of {other.table.path.name} with no labels.",
            )
        )
    return partners


def _pair_in_order(labels: FileTable, features: FileTable) -> Array:
    if len(labels) != len(features):
        raise InputError(
            f"{labels.path} has {len(labels)} rows but {features.path} has {len(features)}. "
            f"Name a column that both have with {option('id')}."
        )
    for name in filter(None, labels.names):
        theirs = features.find(name)
        if theirs is None or re.fullmatch(r"column\d+", name):
            continue
        ours = labels.columns[labels.column(name)]
        if list(map(cell_text, ours)) != list(map(cell_text, features.columns[theirs])):
            raise InputError(
                f"{labels.path} and {features.path} both have a column '{name}', whose rows "
                "differ, so they cannot be paired in order. To join on it, give "
                f"{option('id', name)}."
            )
    labels.notes.append(
        Note(
            "paired-in-order",
            "The files have no id in common, so their rows were paired in order.",
            option="id",
        )
    )
    return np.arange(len(labels))


def match_ids(wanted: list[str], offered: list[str]) -> Array:
    """Find each id as it is spelt, or else in any letter case where that is unambiguous."""
    row_of = {value_key(id): row for row, id in enumerate(offered)}
    if len(row_of) < len(offered):
        row_of = {}
    row_of |= {id: row for row, id in enumerate(offered)}
    return np.array([row_of.get(id, row_of.get(value_key(id), -1)) for id in wanted])


def _counterpart(ours: Ids, theirs: Ids) -> Ids:
    """Pair each of their columns with ours: by name, or else by most values in common."""

    def best(name: str) -> str:
        offered = set(theirs.columns[name])
        return max(
            ours.columns,
            key=lambda own: (
                name_key(own) == name_key(name),
                len(offered & set(ours.columns[own])),
            ),
        )

    return Ids({own: ours.columns[own] for own in map(best, theirs.columns)})
