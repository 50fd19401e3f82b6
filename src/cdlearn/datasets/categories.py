"""Columns of categories, as one feature of 0 or 1 for each level."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cdlearn._types import Array
from cdlearn.datasets.readers.table import FileTable, cell_text, value_key
from cdlearn.errors import InputError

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
