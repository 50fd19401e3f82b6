"""A table's numbers and categories as one matrix, in which NaN marks the gaps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from cdlearn._utils.spelling import option
from cdlearn._utils.types import Array
from cdlearn.errors import InputError
from cdlearn.features.schema import indicator_names
from cdlearn.io.file_table import FileTable, cell_text, value_key
from cdlearn.io.limits import check_cells
from cdlearn.io.numbers import MISSING, parse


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
