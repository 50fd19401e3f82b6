"""A table's numbers, categories, texts and pictures, and what becomes of their gaps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from cdlearn._utils.arrays import Array
from cdlearn._utils.spelling import option
from cdlearn.errors import InputError, counted, listing
from cdlearn.features.embeddings.embed import check_count
from cdlearn.features.embeddings.pictures import SUFFIXES, picture_faults
from cdlearn.features.schema import NOUNS, RawColumn, indicator_names
from cdlearn.io.numbers import MISSING, parse
from cdlearn.io.table import UNCALCULATED, FileTable, cell_text, check_cells, value_key
from cdlearn.notes import Note

# A table's numbers and categories as one matrix, in which NaN marks the gaps.


@dataclass(frozen=True)
class FeatureColumns:
    """The numeric columns, and then one feature for each level of each column of categories."""

    table: FileTable
    numeric: Sequence[int]
    levels: Mapping[int, Sequence[str]] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """The name of each feature."""
        coded = (
            indicator_names(self.table.names[column], levels)
            for column, levels in self.levels.items()
        )
        return [
            *self.numeric_names,
            *(name for names in coded for name in names),
        ]

    @property
    def numeric_names(self) -> list[str]:
        """The names of the features that are columns of the table as they stand."""
        return [self.table.names[column] for column in self.numeric]

    @property
    def categories(self) -> dict[str, list[str]]:
        """The levels of each column of categories, by its name."""
        return {self.table.names[column]: list(levels) for column, levels in self.levels.items()}

    @property
    def columns(self) -> list[int]:
        """The table's column behind each feature."""
        return [*self.numeric, *(column for column, levels in self.levels.items() for _ in levels)]

    def values(self) -> Array:
        """Return the features, of shape (rows, features)."""
        check_cells(self.table.path, len(self.table) * len(self.columns))
        numbers = self.table.numbers(self.numeric)
        coded = [
            indicators(self.table, column, levels).values for column, levels in self.levels.items()
        ]
        return np.hstack([numbers, *coded]) if coded else numbers


_MOST_LEVELS = 1000
_GAPS = MISSING - {"none", "-", "--", "–", "—"}  # those may be real levels


def find_levels(table: FileTable, column: int) -> list[str]:
    """Return the levels of a column of categories, each as it is first spelt."""
    spellings: dict[str, str] = {}
    for text in map(cell_text, pd.unique(table.columns[column])):
        spellings.setdefault(value_key(text), text)
    levels = [spellings[key] for key in sorted(spellings.keys() - _GAPS)]
    if not 0 < len(levels) <= _MOST_LEVELS:
        raise InputError(
            f"{table.path}: column '{table.names[column]}' has {len(levels):,} different values, "
            f"but {option('categorical')} takes 1 to {_MOST_LEVELS:,}."
        )
    return levels


class Indicators(NamedTuple):
    """A column of categories as features."""

    values: Array  # (rows, levels), with NaN where the cell is empty or is none of the levels
    is_new_level: Array  # marks the latter


def indicators(table: FileTable, column: int, levels: Sequence[str]) -> Indicators:
    """Match each cell of a column with one of the known levels."""
    keys = pd.Index([value_key(cell_text(cell)) for cell in table.columns[column]])
    places = pd.Index(map(value_key, levels)).get_indexer(keys)
    if (places < 0).any():
        # pandas reads TRUE, 007 and 1.50 as numbers, so a DataFrame may spell a level otherwise
        # than its file did.
        numbers = [parse(level, ".") for level in levels]
        place_of = {
            number: numbers.index(number) for number in numbers if numbers.count(number) == 1
        }
        place_of.pop(None, None)
        places[places < 0] = [place_of.get(parse(key, "."), -1) for key in keys[places < 0]]
    values = np.where(places[:, None] < 0, np.nan, places[:, None] == np.arange(len(levels)))
    return Indicators(values, (places < 0) & ~keys.isin(_GAPS))


# What becomes of rows with missing values.


class Gaps(NamedTuple):
    """The missing values among some items, and where in a table each of them is."""

    marks: Array
    table: FileTable
    columns: Sequence[int]
    rows: Array | None = None  # the table's row for each item, if they differ
    can_be_filled: bool = False
    are_labels: bool = False  # these are estimated from the row's others, so it needs one

    def where(self, item: int) -> str:
        """Name the file, row and column of an item's first gap."""
        row = item if self.rows is None else self.rows[item]
        return self.table.where(row, self.columns[self.marks[item].argmax()])

    def n_cells(self) -> int:
        """A column of categories stands behind several values, but has one cell."""
        return int(self.marks.sum(axis=0)[np.unique(self.columns, return_index=True)[1]].sum())


def complete_rows(parts: Sequence[Gaps], missing: str | None) -> Array:
    """Mark the rows to keep, or refuse the gaps if no policy is given.

    The notes go to the first part's table.
    """
    table = parts[0].table
    incomplete = np.array([part.marks.sum(axis=1) > 0 for part in parts])
    any_gap = incomplete.sum(axis=0) > 0
    if not any_gap.any():
        return ~any_gap
    if missing is None:
        item = int(any_gap.argmax())
        first = next(part for part, rows in zip(parts, incomplete, strict=True) if rows[item])
        raise InputError(
            f"{first.where(item)}: the value is missing. In all, {any_gap.sum():,} of "
            f"{len(any_gap):,} rows are incomplete, with "
            f"{counted(sum(part.n_cells() for part in parts), 'gap')}. Give "
            f"{option('missing', 'drop')} to leave those rows out, or "
            f"{option('missing', 'impute')} to fill the gaps."
        )
    lost = np.zeros_like(any_gap)
    for part, rows in zip(parts, incomplete, strict=True):
        lost |= rows & (missing == "drop" or not part.can_be_filled)
        if part.are_labels:
            lost |= part.marks.all(axis=1)
    if lost.all():
        or_impute = f", or give {option('missing', 'impute')}" if missing == "drop" else ""
        raise InputError(
            f"{table.path}: every row has a gap, so none would be left. Leave out the emptiest "
            f"columns with {option('ignore')}{or_impute}."
        )
    if lost.any():
        if missing == "drop":
            why = "gaps"
        else:
            why = "no rating, or with gaps in shares, texts or pictures, which are never filled"
        table.notes.append(
            Note(
                "incomplete-rows",
                f"Left out {counted(lost.sum(), 'row')} with {why}: "
                f"{listing(table.row_numbers[lost])}.",
                rows=table.row_numbers[lost],
                option="missing",
            )
        )
    kept = [part._replace(marks=part.marks[~lost]) for part in parts]
    if n_estimated := sum(part.n_cells() for part in kept if part.are_labels):
        table.notes.append(
            Note(
                "ratings-estimated",
                f"Estimated {counted(n_estimated, 'missing rating')} from the items' other "
                "ratings. They help to train, but scores and intervals use observed ratings only.",
                option="missing",
            )
        )
    if n_filled := sum(part.n_cells() for part in kept if not part.are_labels):
        table.notes.append(
            Note(
                "gaps-filled",
                f"Filled {counted(n_filled, 'gap')} in the features with the training rows' means.",
                option="missing",
            )
        )
    return ~lost


# A table's column of texts, or of the paths of pictures.


def cells_of(table: FileTable, column: int, kind: str) -> list[str]:
    """Return a column's texts or pictures' paths.

    An empty cell stays empty. A picture's path starts from the table's folder, and may be written
    as on Windows.
    """
    cells = ["" if cell == UNCALCULATED else cell_text(cell) for cell in table.columns[column]]
    if kind == "text":
        return cells
    return [cell and str(table.path.parent / Path(cell.replace("\\", "/"))) for cell in cells]


@dataclass(frozen=True)
class RawCells:
    """The texts, or the pictures' paths, of one column."""

    column: RawColumn
    items: Array
    gaps: Gaps  # the items that cannot be encoded

    @classmethod
    def read(
        cls, table: FileTable, column: RawColumn, missing: str | None, rows: Array | None = None
    ) -> Self:
        """Read and check one column.

        `rows` has the table's row for each item, if they differ. Faults are refused unless
        `missing` is given.
        """
        place = table.column(column.name)
        taken = np.arange(len(table)) if rows is None else rows
        check_count(column, len(taken))
        items = np.array(cells_of(table, place, column.kind), dtype=object)[taken]
        faults = picture_faults(items) if column.kind == "image" else {}
        faults |= dict.fromkeys(np.flatnonzero(items == "").tolist(), "the cell is empty")
        if faults and (missing is None or len(faults) == len(items)):
            raise InputError(
                f"{table.where(taken[min(faults)], place)}: {faults[min(faults)]}. In all, "
                f"{counted(len(faults), 'row')} of {len(items):,} cannot be encoded. "
                + _advice(column, is_all=len(faults) == len(items))
            )
        marks = np.isin(np.arange(len(items)), list(faults))[:, None]
        return cls(
            column._replace(name=table.names[place]), items, Gaps(marks, table, [place], rows)
        )

    def take(self, marks: Array) -> Self:
        """Return those of the marked items."""
        rows = np.flatnonzero(marks) if self.gaps.rows is None else self.gaps.rows[marks]
        gaps = self.gaps._replace(marks=self.gaps.marks[marks], rows=rows)
        return type(self)(self.column, self.items[marks], gaps)


def _advice(column: RawColumn, is_all: bool) -> str:
    if not is_all:
        return (
            f"Give {option('missing', 'drop')} to leave out rows with no usable "
            f"{NOUNS[column.kind]}."
        )
    if column.kind == "image":
        return "Paths start from the table's own folder."
    return "Is this the right column?"


def how_to_encode(table: FileTable, columns: list[int]) -> str:
    """Advice for a table whose columns of words were left out."""
    words = {column: [cell_text(cell) for cell in table.columns[column]] for column in columns}
    pictures = [
        column
        for column, cells in words.items()
        if any(cell.lower().endswith(SUFFIXES) for cell in cells)
    ]
    if pictures:
        return (
            f"To learn from the pictures in '{table.names[pictures[0]]}', name that column with "
            f"{option('image')}."
        )
    if words:
        longest = max(words, key=lambda column: sum(map(len, set(words[column]))))
        return (
            f"To learn from the texts in '{table.names[longest]}', name that column with "
            f"{option('text')}."
        )
    return ""
