"""A table's features as one matrix, in which NaN marks the gaps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cdlearn._types import Array
from cdlearn.datasets.categories import indicator_names, indicators
from cdlearn.datasets.readers.limits import check_cells
from cdlearn.datasets.readers.table import FileTable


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
