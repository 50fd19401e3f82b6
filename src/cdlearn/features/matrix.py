"""A table's features as one matrix, in which NaN marks the gaps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cdlearn._utils.types import Array
from cdlearn.errors import InputError
from cdlearn.io.file_table import FileTable, cell_text, value_key
from cdlearn.io.limits import check_cells


@dataclass(frozen=True)
class Features:
    """The numeric columns, and then one feature for each level of each column of categories."""

    table: FileTable
    numeric: Sequence[int]
    levels: Mapping[int, Sequence[str]] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        coded = (indicator_names(self.table.names[column], levels) for column, levels in self.levels.items())
        return [*(self.table.names[column] for column in self.numeric), *(name for names in coded for name in names)]

    @property
    def columns(self) -> list[int]:
        """The table's column behind each feature."""
        return [*self.numeric, *(column for column, levels in self.levels.items() for _ in levels)]

    def values(self) -> Array:
        check_cells(self.table.path, len(self.table) * len(self.columns))
        numbers = self.table.numbers(self.numeric)
        coded = [indicators(self.table, column, levels)[0] for column, levels in self.levels.items()]
        return np.hstack([numbers, *coded]) if coded else numbers


_MOST_LEVELS = 1000
_GAPS = {"", "na", "n/a", "#n/a", "nan", "?"}  # "none" and "-" may be real levels


def find_levels(table: FileTable, column: int) -> list[str]:
    """Each as it is first spelt."""
    spellings: dict[str, str] = {}
    for text in map(cell_text, pd.unique(table.columns[column])):
        spellings.setdefault(value_key(text), text)
    levels = [spellings[key] for key in sorted(spellings.keys() - _GAPS)]
    if not 0 < len(levels) <= _MOST_LEVELS:
        raise InputError(
            f"{table.path}: column '{table.names[column]}' has {len(levels):,} different values, "
            f"but --categorical takes 1 to {_MOST_LEVELS:,}."
        )
    return levels


def indicator_names(name: str, levels: Sequence[str]) -> list[str]:
    return [f"{name}={level}" for level in levels]


def indicators(table: FileTable, column: int, levels: Sequence[str]) -> tuple[Array, Array]:
    """(rows, levels), with NaN where the cell is empty or is none of the levels; and marks for the latter."""
    keys = pd.Index([value_key(cell_text(cell)) for cell in table.columns[column]])
    places = pd.Index(map(value_key, levels)).get_indexer(keys)
    values = np.where(places[:, None] < 0, np.nan, places[:, None] == np.arange(len(levels)))
    return values, (places < 0) & ~keys.isin(_GAPS)
